"""The data of a study: read once, prepared for each kind of model, and split into folds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from svmdsl.data import Dataset, Request, blocks, folds, read
from svmdsl.data.blocks.folds import of_fold
from svmdsl.data.groups import set_aside
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.parts import only_rows
from svmdsl.data.reading import IN_MEMORY, is_source
from svmdsl.errors import SvmError
from svmdsl.fitting.folds import CrossValidation, Splitter
from svmdsl.options import ColumnRef, DataOptions
from svmdsl.problem import Array
from svmdsl.wording import count, quoted, suggest

Source = tuple[str | None, Any, Any]
"""A data set's name, which is None if it is the only one, then its data and its test data."""


@dataclass(frozen=True, eq=False)
class Splits:
    """All the data of the models that make one request. A worker is sent it once."""

    train: Dataset
    test: Dataset | None
    raw: Dataset | None = None
    """The training data before it was filled and scaled, if there are folds."""
    held_out: tuple[Any, ...] = ()
    """For each fold, the positions of its rows, or for data in blocks, its `Holding`."""
    groups: Array | None = None
    """A number for each training row, if rows stay together."""
    name: str | None = None
    """The data set's name, in a study of several."""
    inner: bool = False
    """Whether the folds are for tuning inside a fit, and so are scored with any row weights."""
    unused: tuple[Array, ...] = ()
    """For each fold, the rows that it neither holds out nor fits, if some fold has any."""
    pooled: bool = False
    """Whether each fold holds out one row, so that the folds are scored together."""

    @property
    def leaves_one_out(self) -> bool:
        return self.pooled and not self.unused

    def part(self, fold: int | None) -> Splits:
        """Give the rows to fit and the rows to score: of one fold, or else of the whole."""
        if fold is None:
            return self
        assert self.raw is not None
        if self.raw.blocks:
            raw, train, test = of_fold(self.raw, self.held_out[fold])
            return Splits(train, test, raw, name=self.name, inner=self.inner)
        held = np.zeros(self.raw.arrays[self.raw.features or ""].shape[0], dtype=bool)
        held[self.held_out[fold]] = True
        raw, used = self.raw, np.ones(len(held), dtype=bool)
        if self.unused:
            used[self.unused[fold]] = False
            raw = only_rows(raw, used)
        raw, rest = folds.cut_out(raw, held[used])
        groups = None if self.groups is None else self.groups[used & ~held]
        train, test = folds.prepared(raw, rest)
        return Splits(train, test, raw, (), groups, self.name, self.inner, (), self.pooled)


def read_splits(
    requests: Sequence[Request],
    source: Source,
    options: DataOptions,
    cv: CrossValidation | Splitter | None,
    groups: Any = None,
    tuned: bool = False,
) -> dict[Request, Splits]:
    """Read a data set once, and prepare it for each of the models' requests. Either part of the
    source may be one that was `opened` in blocks."""
    name, data, test = source
    if name and options.arrays:
        raise SvmError("--data NAME=FILE adds an array to one data set, and there are several")
    declared = [wanted.name for each in requests for wanted in each.arrays]
    loaded = data.head if isinstance(data, blocks.Source) else read(data, options)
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
        own = replace(options, drop=(*options.drop, *taken))
        raw = blocks.unscaled(
            data if isinstance(data, blocks.Source) else loaded, request, own, spare=spare
        )
        train = blocks.scaled(raw)
        tested = None if test is None else blocks.transformed(train.schema, test)
        together = groups.of(raw) if groups and train.features else None
        folded = raw if (cv or tuned) and train.features else None
        held, unused = cv.divided(raw, together) if cv and folded else ((), ())
        pooled = isinstance(cv, Splitter) and {*map(len, held)} == {1}
        found[request] = Splits(train, tested, folded, held, together, name, False, unused, pooled)
    return found


def check_declared(given: Sequence[str], declared: Sequence[str], noun: str) -> None:
    """Refuse a name that none of the models declares."""
    for name in given:
        if name not in declared:
            raise SvmError(
                f"none of the models has the {noun} {name}",
                help=suggest(name, dict.fromkeys(declared), f"{noun}s"),
            )


def _columns_of_others(
    request: Request, requests: Sequence[Request], loaded: Loaded, options: DataOptions
) -> list[ColumnRef]:
    """List the columns that other models read as vectors of their own, such as row weights. They
    are not features for this request."""
    if not isinstance(loaded.content, Table) or options.features:
        return []
    columns = {c.name: c.name for c in loaded.content.columns if c.name not in loaded.arrays}
    sources = {**columns, **options.columns}
    vectors = {wanted.name for other in requests for wanted in other.per_row}
    foreign = vectors - {wanted.name for wanted in request.arrays}
    return [column for name, column in sources.items() if name in foreign]


def sources_of(data: Any, test: Any) -> list[Source]:
    """List the data sets. `data` is one source, or a list of sources and of pairs of a name and a
    source."""
    given = list(data) if _is_list(data) else [data]
    tests = list(test) if _is_list(test) else [test] * (len(given) if test is None else 1)
    if len(tests) != len(given):
        raise SvmError(
            f"--test is given {count(len(tests), 'time')} for {count(len(given), 'data set')}",
            help="give one --test for each --data, in the same order",
        )
    names: Sequence[str | None] = _names(given) if len(given) > 1 else [None]
    unnamed = (each[1] if _is_named(each) else each for each in given)
    return list(zip(names, unnamed, tests, strict=True))


def _is_list(given: Any) -> bool:
    several = isinstance(given, list | tuple) and len(given) > 0
    return several and all(is_source(each) or _is_named(each) for each in given)


def _is_named(given: Any) -> bool:
    is_pair = isinstance(given, tuple) and len(given) == 2
    return is_pair and isinstance(given[0], str) and is_source(given[1])


def _names(given: Sequence[Any]) -> list[str]:
    """Give each data set the shortest name that no other could have."""
    options = [list(_possible_names(each, place)) for place, each in enumerate(given, 1)]
    found = []
    for own in options:
        others = {name for each in options if each is not own for name in each}
        found.append(next((name for name in own if name not in others), own[-1]))
    for name in found:
        if found.count(name) > 1:
            raise SvmError(f"the data set {quoted(name)} is given twice", help="keep one")
    return found


def _possible_names(given: Any, place: int) -> Iterable[str]:
    if _is_named(given):
        return [given[0]]
    if isinstance(given, str | os.PathLike):
        return PurePath(given).stem, PurePath(given).name, str(os.fspath(given))
    return [f"data {place}"]
