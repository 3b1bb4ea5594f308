"""Which rows each fold holds out: of a cross-validation, of tuning, or for probabilities."""

import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.blocks import Source
from svmdsl.data.blocks.folds import Holding, labels_only
from svmdsl.errors import SvmError
from svmdsl.options import check_seed
from svmdsl.problem import Array
from svmdsl.wording import count, quoted

PROBABILITY_FOLDS = 5
MOST_FOLDS = 1_000_000

Division = tuple[tuple[Array, ...], tuple[Array, ...]]
"""The positions of the rows that each fold holds out, and of those that it neither holds out nor
fits. The second is empty if every fold fits all the rest."""


@dataclass(frozen=True)
class CrossValidation:
    """Scikit-learn's shuffled folds, stratified if there are classes."""

    folds: int
    seed: int
    repeats: int = 1
    groups: str | None = None
    """The name of what the rows that stay together share, if any do."""

    @property
    def splits(self) -> int:
        return self.folds * self.repeats

    def held_out(
        self, data: Dataset, groups: Array | None = None, weights: Array | None = None
    ) -> tuple[Any, ...]:
        """Return the positions of the rows in each fold of each repeat, or for data in blocks, each
        fold's `Holding`.

        `groups` and `weights` have an entry for each row. No group is split, and a row of weight 0
        is never held out, so the other rows have the folds that they would have without it.
        """
        if data.blocks:
            return self._of_blocks(data, data.blocks.source)
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        labels, stratified = _strata(data), bool(data.schema.classes)
        rows = np.arange(len(labels)) if weights is None else np.flatnonzero(weights > 0)
        labels, groups = labels[rows], None if groups is None else groups[rows]
        what = f"the largest class of {data.name}" if stratified else data.name
        self._check_enough(int(_sizes(labels, stratified).max(initial=0)), what, "row")
        kind = StratifiedKFold if stratified else KFold
        if groups is not None:
            self._check_enough(len(np.unique(groups)), data.name, "group")
            kind = StratifiedGroupKFold if stratified else GroupKFold
        splitter = kind(self.folds, shuffle=True, random_state=np.random.RandomState(self.seed))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # `notes` tells it
            rounds = [splitter.split(labels, labels, groups) for _ in range(self.repeats)]
            found = tuple(rows[held] for each in rounds for _, held in each)
        if not all(map(len, found)):
            raise SvmError(f"the groups of {data.name} leave a fold empty", help="use fewer folds")
        return found

    def _of_blocks(self, data: Dataset, source: Source) -> tuple[Holding, ...]:
        """Give the folds that the rows would have in memory, if their labels can be listed.
        Otherwise each row falls to a fold at random."""
        if not source.passes.lists(source.size):
            seeds = range(self.seed, self.seed + self.repeats)
            return tuple(each for seed in seeds for each in Holding.at_random(self.folds, seed))
        labels = labels_only(data)
        numbers = labels.numbered(np.arange(labels.size))
        tables = np.zeros((self.repeats, numbers[-1] + 1), np.min_scalar_type(self.folds))
        for k, places in enumerate(self.held_out(labels)):
            tables[k // self.folds, numbers[places]] = k % self.folds
        return tuple(
            Holding(k, self.folds, table=each) for each in tables for k in range(self.folds)
        )

    def divided(self, data: Dataset, groups: Array | None) -> Division:
        return self.held_out(data, groups), ()

    def _check_enough(self, most: int, what: str, noun: str) -> None:
        if self.folds > most:
            raise SvmError(
                f"--cv asks for {self.folds} folds, but {what} has only {count(most, noun)}",
                help=f"use at most {most} folds" if most > 1 else "leave out --cv",
            )

    def notes(self, data: Dataset) -> tuple[str, ...]:
        """Note each class that has too few rows to be in every fold."""
        sizes = data.blocks.sizes if data.blocks else _sizes(_strata(data), True)
        return tuple(
            f"class {quoted(name)} has only {count(size, 'row')}, "
            f"so some of the {self.folds} folds have none"
            for name, size in zip(data.schema.classes, sizes, strict=False)
            if size < self.folds
        )


@dataclass(frozen=True, eq=False)
class Splitter:
    """The folds of a scikit-learn splitter, or of a list of training and test positions. With no
    `splitter`, each labelled row is left out in turn, or each group if there are groups."""

    splitter: Any
    seed: int
    groups: str | None = None

    def divided(self, data: Dataset, groups: Array | None) -> Division:
        strata = _strata(data)
        if self.splitter is not None:
            return self._by_splitter(data, groups, len(strata))
        rows = np.flatnonzero(strata) if data.schema.classes else np.arange(len(strata))
        if groups is None:
            found, noun = tuple(rows[:, None]), "row"
        else:
            found, noun = tuple(np.flatnonzero(groups == e) for e in np.unique(groups)), "group"
        if len(found) < 2:
            raise SvmError(f"--cv loo needs two {noun}s or more, and {data.name} has one")
        return found, ()

    def _by_splitter(self, data: Dataset, groups: Array | None, size: int) -> Division:
        """Ask a copy of the splitter, which is seeded if it was not, so that every model of a study
        gets the same folds."""
        from sklearn.model_selection import check_cv

        splitter, held, unused = check_cv(deepcopy(self.splitter)), [], []
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = self.seed
        arrays = (data.arrays.get(e or "") for e in (data.features, data.schema.request.target))
        try:
            for train, test in islice(splitter.split(*arrays, groups), MOST_FOLDS):
                train, test = np.arange(size)[train], np.arange(size)[test]
                uses = np.bincount(np.concatenate([train, test]), minlength=size)
                if not (len(train) and len(test)) or uses.max() > 1:
                    raise ValueError("a fold needs rows to fit and others to score, each just once")
                held.append(np.sort(test))
                unused.append(np.flatnonzero(uses == 0))
        except (ValueError, IndexError, TypeError) as error:
            raise SvmError(f"cv cannot split the {size} rows of {data.name}: {error}") from None
        if not held:
            raise SvmError(f"cv gives no folds for {data.name}")
        return tuple(held), tuple(unused) if any(map(len, unused)) else ()

    def notes(self, data: Dataset) -> tuple[str, ...]:
        return ()


def probability_folds(
    data: Dataset, seed: int, groups: Array | None = None, weights: Array | None = None
) -> tuple[Array, ...]:
    """Split the rows that have a label and a weight, so that every fit has rows of each class."""
    labels = _strata(data)
    used = (labels != 0) if weights is None else (labels != 0) & (weights > 0)
    units, noun = (np.arange(len(labels)), "row") if groups is None else (groups, "group")
    classes, sizes = np.unique(labels[used], return_counts=True)
    if len(classes) < 2:
        raise SvmError("probabilities need rows of two classes, with weights above 0")
    for label in classes:
        if len(np.unique(units[used & (labels == label)])) < 2:
            name = quoted(data.schema.decode([label])[0])
            raise SvmError(
                f"probabilities need two {noun}s of each class, to hold one out, "
                f"and {name} has one",
                help="leave that class out with --classes",
            )
    most = min(PROBABILITY_FOLDS, sizes.max(), len(np.unique(units[used])))
    for number in range(int(most), 1, -1):
        with suppress(SvmError):  # Uneven groups may leave a fold empty.
            folds = CrossValidation(number, seed).held_out(data, groups, used)
            rests = (np.setdiff1d(np.flatnonzero(used), held) for held in folds)
            if all(np.isin(classes, labels[rest]).all() for rest in rests):
                return folds
    raise SvmError(
        "the groups make no folds for probabilities that each leave rows of every class to fit",
        help="give more groups, or try another --seed",
    )


def cross_validation(
    folds: Any, seed: Any, repeats: Any = 1, groups: Any = None
) -> CrossValidation | Splitter | None:
    """Check the options, and return the cross-validation that they ask for, if any."""
    is_named = isinstance(folds, str) and folds.lower() == "loo"
    is_own = not isinstance(folds, str | type) and (hasattr(folds, "split") or np.iterable(folds))
    is_count = isinstance(folds, Integral) and int(folds) >= 2
    if not (folds is None or is_named or is_own or is_count):
        fix = "try 5, or loo to leave out one row at a time"
        raise SvmError(f"--cv is a number of folds, at least 2, and it is {folds!r}", help=fix)
    check_seed(seed)
    if not (isinstance(repeats, Integral) and int(repeats) >= 1):
        raise SvmError(f"--repeats is a whole number, at least 1, and it is {repeats!r}")
    if folds is None and (repeats != 1 or groups is not None):
        flag = "--repeats" if groups is None else "--groups"
        raise SvmError(f"{flag} is for cross-validation", help="add --cv 5")
    name = None if groups is None else str(groups) if isinstance(groups, str | int) else "group"
    if folds is None or is_count:
        return folds and CrossValidation(int(folds), int(seed), int(repeats), name)
    if repeats != 1:
        raise SvmError("--repeats shuffles a number of folds", help="leave it out, or use --cv 5")
    if is_named or (type(folds).__name__ == "LeaveOneOut" and groups is None):
        return Splitter(None, int(seed), name)
    return Splitter(folds if hasattr(folds, "split") else list(folds), int(seed), name)


def _strata(data: Dataset) -> Array:
    """Return each row's class. If the data has no classes, all rows get 0."""
    if data.schema.classes:
        return data.arrays[data.schema.request.target or ""]
    return np.zeros(data.arrays[data.features or ""].shape[0])


def _sizes(labels: Array, stratified: bool) -> Array:
    """Count the rows in each class. Rows with no label are in none."""
    return np.unique(labels[labels != 0] if stratified else labels, return_counts=True)[1]
