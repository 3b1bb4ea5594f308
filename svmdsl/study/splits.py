"""The data of a study: read once, prepared for each kind of model, and split into folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data import Dataset, Loaded, Request, folds, read
from svmdsl.data.groups import set_aside
from svmdsl.data.loaded import Table
from svmdsl.data.reading import IN_MEMORY, is_source
from svmdsl.data.schema import scaled, unscaled
from svmdsl.errors import SvmError
from svmdsl.fitting.folds import CrossValidation
from svmdsl.options import ColumnRef, DataOptions
from svmdsl.problem import Array
from svmdsl.study.sources import Source
from svmdsl.wording import suggest


@dataclass(frozen=True, eq=False)
class Splits:
    """All the data of the models that make one request. A worker is sent it once."""

    train: Dataset
    test: Dataset | None
    raw: Dataset | None = None
    """The training data before it was filled and scaled, if there are folds."""
    held_out: tuple[Array, ...] = ()
    """For each fold, the positions of its rows."""
    groups: Array | None = None
    """A number for each training row, if rows stay together."""
    name: str | None = None
    """The data set's name, in a study of several."""
    inner: bool = False
    """Whether its folds are for tuning inside a fit, and so are scored with any row weights."""

    def part(self, fold: int | None) -> Splits:
        """The rows to fit and the rows to score: of one fold, or else of the whole."""
        if fold is None:
            return self
        assert self.raw is not None
        held = np.zeros(self.raw.arrays[self.raw.features or ""].shape[0], dtype=bool)
        held[self.held_out[fold]] = True
        raw, rest = folds.cut_out(self.raw, held)
        groups = None if self.groups is None else self.groups[~held]
        return Splits(*folds.prepared(raw, rest), raw, (), groups, self.name, self.inner)


def read_splits(
    requests: Sequence[Request],
    source: Source,
    options: DataOptions,
    cv: CrossValidation | None,
    groups: Any = None,
    tuned: bool = False,
) -> dict[Request, Splits]:
    name, data, test = source
    if name and options.arrays:
        raise SvmError("--data NAME=FILE adds an array to one data set, and there are several")
    loaded, declared = read(data, options), [w.name for each in requests for w in each.arrays]
    if groups is not None:
        groups, loaded, options = set_aside(groups, loaded, options, declared)
    if name and loaded.name == IN_MEMORY:
        loaded = replace(loaded, name=name)
    given = [each for each in loaded.arrays if each not in loaded.spare] + list(options.columns)
    check_declared(given, declared, "array")
    if is_source(test):
        test = read(test, replace(options, arrays={}))
    found = {}
    for request in dict.fromkeys(requests):
        spare = bool(set(given) - {wanted.name for wanted in request.arrays})
        taken = _columns_of_others(request, requests, loaded, options)
        raw = unscaled(loaded, request, replace(options, drop=(*options.drop, *taken)), spare=spare)
        train = scaled(raw)
        tested = None if test is None else train.schema.transform(test)
        together = groups.of(raw) if groups and train.features else None
        folded = raw if (cv or tuned) and train.features else None
        held_out = cv.held_out(raw, together) if cv and folded else ()
        found[request] = Splits(train, tested, folded, held_out, together, name)
    return found


def check_declared(given: Sequence[str], declared: Sequence[str], noun: str) -> None:
    for name in given:
        if name not in declared:
            raise SvmError(
                f"none of the models has the {noun} {name}",
                help=suggest(name, dict.fromkeys(declared), f"{noun}s"),
            )


def _columns_of_others(
    request: Request, requests: Sequence[Request], loaded: Loaded, options: DataOptions
) -> list[ColumnRef]:
    """A column that one model reads as its own vector, such as weights, is no other's feature."""
    if not isinstance(loaded.content, Table) or options.features:
        return []
    columns = {c.name: c.name for c in loaded.content.columns if c.name not in loaded.arrays}
    sources = {**columns, **options.columns}
    vectors = {wanted.name for other in requests for wanted in other.per_row}
    foreign = vectors - {wanted.name for wanted in request.arrays}
    return [column for name, column in sources.items() if name in foreign]
