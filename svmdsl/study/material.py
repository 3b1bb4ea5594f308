"""The data of a study: read once, prepared for each kind of model, and dealt into folds."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data import DataOptions, Dataset, Loaded, Request, folds, read
from svmdsl.data.loaded import Table
from svmdsl.data.reading import is_source
from svmdsl.data.request import ColumnRef
from svmdsl.data.schema import scaled, unscaled
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.wording import count, quoted, suggest

ELSEWHERE: Any = None
"""In place of the data in what a worker found, which need not be sent back."""


@dataclass(frozen=True, eq=False)
class Material:
    """All the data of the models that make one request. A worker is sent it once."""

    train: Dataset
    test: Dataset | None
    raw: Dataset | None = None
    """The training data before it was standardized, if there are folds."""
    dealt: Array | None = None
    """Each row's fold, from 0."""
    notes: tuple[str, ...] = ()

    def part(self, fold: int | None) -> tuple[Dataset, Dataset | None]:
        """The rows to fit and the rows to score: of one fold, or else of the whole."""
        if fold is None:
            return self.train, self.test
        assert self.raw is not None and self.dealt is not None
        return folds.split(self.raw, self.dealt == fold, self.train.schema.scaling is not None)


def gather(
    requests: Sequence[Request],
    data: Any,
    test: Any,
    options: DataOptions,
    cv: int | None,
    seed: int,
) -> dict[Request, Material]:
    loaded = read(data, options)
    given = [name for name in loaded.arrays if name not in loaded.spare] + list(options.columns)
    check_declared(given, [w.name for request in requests for w in request.arrays], "array")
    if is_source(test):
        test = read(test, replace(options, arrays={}))
    found = {}
    for request in dict.fromkeys(requests):
        spare = bool(set(given) - {wanted.name for wanted in request.arrays})
        taken = _columns_of_others(request, requests, loaded, options)
        own = replace(options, drop=(*options.drop, *taken))
        raw = unscaled(loaded, request, own, spare=spare)
        train = scaled(raw)
        found[request] = Material(train, None if test is None else train.schema.transform(test))
        if cv is not None and train.features is not None:
            dealt, notes = _deal(raw, cv, seed)
            found[request] = replace(found[request], raw=raw, dealt=dealt, notes=notes)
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


def _deal(data: Dataset, cv: int, seed: int) -> tuple[Array, tuple[str, ...]]:
    """Scikit-learn's shuffled folds, stratified if there are classes, and what to say of them."""
    from sklearn.model_selection import KFold, StratifiedKFold

    schema, rows = data.schema, data.arrays[data.features or ""].shape[0]
    labels = data.arrays[schema.request.target or ""] if schema.classes else None
    sizes = np.array([rows]) if labels is None else np.unique(labels, return_counts=True)[1]
    if cv > (most := int(sizes.max())):
        what = data.name if labels is None else f"the largest class of {data.name}"
        raise SvmError(
            f"--cv asks for {cv} folds, but {what} has only {count(most, 'row')}",
            help=f"use at most {most} folds" if most > 1 else "leave out --cv",
        )
    dealer = (KFold if labels is None else StratifiedKFold)(cv, shuffle=True, random_state=seed)
    dealt = np.empty(rows, dtype=np.int32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the rare classes
        for fold, (_, held) in enumerate(dealer.split(dealt, labels)):
            dealt[held] = fold
    return dealt, tuple(
        f"class {quoted(name)} has only {count(size, 'row')}, so some of the {cv} folds have none"
        for name, size in zip(schema.classes, sizes, strict=False)
        if size < cv
    )
