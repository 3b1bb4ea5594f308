"""Which columns are the features, which is the label, and which fill a model's other arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from svmdsl.data.cells import find_chosen, find_name, folded
from svmdsl.data.kinds import could_be_classes, has_few_values, holds_sentences, is_identifier
from svmdsl.data.loaded import Column, Table
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import listing

LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Roles:
    """The positions, among a table's `names`, of the columns that a model uses."""

    names: tuple[str, ...]
    has_header: bool
    features: tuple[int, ...]
    label: int | None = None
    vectors: Mapping[str, int] = field(default_factory=dict)

    @property
    def used(self) -> set[int]:
        label = () if self.label is None else (self.label,)
        return {*self.features, *label, *self.vectors.values()}


@dataclass(frozen=True)
class _NumberedNames(Sequence[str]):
    """The names x1, x2 and so on. There may be millions, so each is spelt when it is asked for."""

    positions: Sequence[int]
    base: int

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, at: Any) -> Any:
        return f"x{self.positions[at] + self.base}"


@dataclass(frozen=True)
class MatrixColumns:
    """A training matrix with no column names: its width, first index and the columns kept."""

    width: int
    base: int = 1
    kept: tuple[int, ...] | None = None

    @property
    def used(self) -> Sequence[int]:
        return self.kept or range(self.width)

    def names(self, positions: Sequence[int] | None = None) -> Sequence[str]:
        return _NumberedNames(positions or range(self.width), self.base)

    def mismatch(self, found: str) -> SvmError:
        return SvmError(
            f"{found}, but the training data had {self.width}",
            help="give a row for each example, with the training data's features in their order",
        )


Origin = Roles | MatrixColumns | None
"""Where the training features were found, so that new data is searched alike."""


def choose_features(names: Sequence[str], options: DataOptions, source: str) -> list[int]:
    """List the columns that `--features` and `--drop` leave."""
    asked = [find_chosen(ref, names, "--features", source) for ref in options.features]
    dropped = {find_chosen(ref, names, "--drop", source) for ref in options.drop}
    return [k for k in dict.fromkeys(asked or range(len(names))) if k not in dropped]


def assign_roles(
    table: Table, request: Request, options: DataOptions, source: str, labelled: bool = True
) -> Roles:
    """Choose the roles of training columns. Unless `labelled`, the labels come from elsewhere."""
    names = table.names
    vectors = {}
    for name in (wanted.name for wanted in request.per_row):
        if name in options.columns:
            vectors[name] = find_chosen(options.columns[name], names, "--column", source)
        elif (k := find_name(name, names, source)) is not None:
            vectors[name] = k
    rest = choose_features(names, replace(options, features=()), source)
    free = [k for k in rest if k not in vectors.values() and not is_identifier(table, k)]
    features, label = free, None
    if options.features:
        features = [k for k in choose_features(names, options, source) if k not in vectors.values()]
        free = sorted({*free} - {*features})
    if options.label is not None:
        label = find_chosen(options.label, names, "--label", source)
    elif labelled and (request.label or (request.matrix and not options.features)):
        label = _guess_label({k: table.columns[k] for k in free}, request, source)
    if options.features and label in features:
        raise SvmError(
            f"{table.columns[label].title} cannot be both the label and a feature",
            help="take it out of --features",
        )
    features = [k for k in features if k != label] if request.matrix else []
    if len({names[k] for k in features}) < len(features):
        for k in features:
            find_name(names[k], names, source)
    return Roles(names, table.has_header, tuple(features), label, vectors)


def _label_candidates(free: Mapping[int, Column], request: Request) -> list[int]:
    """List the columns that could be the label: by the file's own word, then by their names, and
    last by their values."""
    if len(outputs := [k for k, column in free.items() if column.is_output]) == 1:
        return outputs
    target = folded(request.target or "y")
    names = {k: folded(column.name) for k, column in free.items() if column.named}
    named = [k for k in names if names[k] in (target, *LABEL_NAMES)]
    if request.label and request.labels == "values":
        # A text or two-valued column is no likelier than any other to be the response.
        return [k for k in named if names[k] == target] or named
    if len(named) > 1 or not request.label:  # In x,y,label the y is a coordinate.
        named = [k for k in named if names[k] != target or has_few_values(free[k])]
    if named:
        return named
    if request.label:
        return [k for k, c in free.items() if could_be_classes(c) and not holds_sentences(c)]
    # With no target, a column of two numbers is as likely to be a feature.
    return [k for k, column in free.items() if column.is_text and could_be_classes(column)]


def _guess_label(free: Mapping[int, Column], request: Request, source: str) -> int | None:
    candidates = _label_candidates(free, request)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates and (request.label is None or request.label.optional):
        return None
    shown = listing(free[k].name for k in candidates or free)
    detail = f"it could be {shown}" if candidates else f"the columns are {shown or 'all in use'}"
    without = "" if request.label else "; if there is none, list the features with --features"
    raise SvmError(
        f"cannot tell which column of {source} is the label: {detail}",
        help=f"name it with --label, by its name or its number from 1{without}",
    )
