"""Which of a table's columns is the label, which are features, and which fill other arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.data.cells import folded
from svmdsl.data.features import could_be_classes, holds_sentences
from svmdsl.data.identifiers import is_identifier, is_index
from svmdsl.data.loaded import Column, Table
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.options import ColumnRef, DataOptions
from svmdsl.wording import listing, quoted, suggest

_LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Roles:
    """Positions among a table's `names`."""

    names: tuple[str, ...]
    has_header: bool
    features: tuple[int, ...]
    label: int | None = None
    vectors: Mapping[str, int] = field(default_factory=dict)

    @property
    def unused(self) -> list[str]:
        used = {*self.features, self.label, *self.vectors.values()}
        return [name for k, name in enumerate(self.names) if k not in used]


def find_column(ref: ColumnRef, names: Sequence[str], option: str, source: str) -> int:
    """A column by its name, in any letter case, or else by its number from 1."""
    found = named_column(ref, names, source) if isinstance(ref, str) else None
    if found is not None:
        return found
    if str(ref).strip().isdecimal() and 1 <= int(ref) <= len(names):
        return int(ref) - 1
    by_number = str(ref).strip().lstrip("-").isdecimal()
    raise SvmError(
        f"{option}: {source} has no column {quoted(ref)}",
        help=f"columns count from 1 to {len(names)}"
        if by_number
        else suggest(ref, names, "columns"),
    )


def named_column(name: str, names: Sequence[str], source: str) -> int | None:
    found = [k for k, other in enumerate(names) if other == name]
    if not found:
        key = folded(name)
        found = [k for k, other in enumerate(names) if folded(other) == key]
    if len(found) > 1:
        raise SvmError(
            f"{source}: columns {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}",
            help="rename one of them",
        )
    return found[0] if found else None


def choose_features(names: Sequence[str], options: DataOptions, source: str) -> list[int]:
    """The columns that `--features` and `--drop` leave."""
    asked = [find_column(ref, names, "--features", source) for ref in options.features]
    dropped = {find_column(ref, names, "--drop", source) for ref in options.drop}
    return [k for k in dict.fromkeys(asked or range(len(names))) if k not in dropped]


def assign_roles(
    table: Table, request: Request, options: DataOptions, source: str, labelled: bool = True
) -> Roles:
    """Roles in training data. Unless `labelled`, the labels come from elsewhere."""
    names = table.names
    vectors = _vector_columns(names, request, options, source)
    features = [k for k in choose_features(names, options, source) if k not in vectors.values()]
    if not options.features:
        features = [k for k in features if not is_identifier(table, k)]
    label = None
    if options.label is not None:
        label = find_column(options.label, names, "--label", source)
    elif labelled and (request.label or (request.matrix and not options.features)):
        rest = choose_features(names, replace(options, features=()), source)
        taken = {*vectors.values(), *(features if options.features else ())}
        free = [k for k in rest if k not in taken and not is_identifier(table, k)]
        label = _guess_label({k: table.columns[k] for k in free}, request, source)
    if options.features and label in features:
        raise SvmError(
            f"{table.columns[label].title} cannot be both the label and a feature",
            help="take it out of --features",
        )
    features = [k for k in features if k != label] if request.matrix else []
    if len({names[k] for k in features}) < len(features):
        for k in features:
            named_column(names[k], names, source)
    return Roles(names, table.has_header, tuple(features), label, vectors)


def roles_by_name(table: Table, target: str | None) -> Roles:
    """The roles that the names alone give: every column is a feature, but for an index and a column
    named as labels are."""
    names = table.names
    keys = [folded(name) for name in names]
    known = {*_LABEL_NAMES, folded(target or "y")} - ({"y"} if "x" in keys else set())
    labels = [k for k, key in enumerate(keys) if key in known]
    label = labels[0] if len(labels) == 1 else None
    features = [k for k in range(len(names)) if k != label and not is_index(table, k)]
    return Roles(names, table.has_header, tuple(features), label)


def _vector_columns(
    names: Sequence[str], request: Request, options: DataOptions, source: str
) -> dict[str, int]:
    found = {}
    for wanted in request.per_row:
        if wanted.name in options.columns:
            found[wanted.name] = find_column(
                options.columns[wanted.name], names, "--column", source
            )
        elif (k := named_column(wanted.name, names, source)) is not None:
            found[wanted.name] = k
    return found


def _guess_label(free: Mapping[int, Column], request: Request, source: str) -> int | None:
    if len(outputs := [k for k, column in free.items() if column.is_output]) == 1:
        return outputs[0]
    target = folded(request.target or "y")
    named = [k for k, c in free.items() if c.named and folded(c.name) in (target, *_LABEL_NAMES)]
    if request.label and request.labels == "values":
        # A text or two-valued column is no likelier than any other to be the response.
        candidates = [k for k in named if folded(free[k].name) == target] or named
    else:
        if len(named) > 1 or not request.label:  # in x,y,label the y is a coordinate
            named = [k for k in named if folded(free[k].name) != target or _has_classes(free[k])]
        # With no target, a column of two numbers is as likely to be a feature.
        candidates = named or [
            k
            for k, c in free.items()
            if (could_be_classes(c) if c.is_text else request.label and _has_few_values(c))
        ]
        if request.label and not named:
            candidates = [k for k in candidates if not holds_sentences(free[k])]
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


def _has_few_values(column: Column) -> bool:
    """Whether a column holds just two numbers, or numbers that were declared to be categories."""
    if column.categorical:
        return True
    head = column.values[:100]
    return len(np.unique(head[head == head])) <= 2 and len(np.unique(column.present())) == 2


def _has_classes(column: Column) -> bool:
    if column.is_text:
        return True
    values = np.unique(column.present())
    few = len(values) <= min(20, len(column.values) / 2)
    return len(values) <= 2 or (few and bool((values == np.round(values)).all()))
