"""Which rows each fold of a cross-validation holds out."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.options import check_seed
from svmdsl.problem import Array
from svmdsl.wording import count, quoted


@dataclass(frozen=True)
class CrossValidation:
    """Scikit-learn's shuffled folds, stratified if there are classes."""

    folds: int
    seed: int
    repeats: int = 1
    groups: str | None = None
    """What the rows that stay together share, if any do."""

    @property
    def splits(self) -> int:
        return self.folds * self.repeats

    def held_out(self, data: Dataset, groups: Array | None = None) -> tuple[Array, ...]:
        """For each fold of each repeat, the positions of its rows. `groups` has one for each."""
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        labels, stratified = _strata(data), bool(data.schema.classes)
        what = f"the largest class of {data.name}" if stratified else data.name
        self._check_enough(int(_sizes(data).max()), what, "row")
        kind = StratifiedKFold if stratified else KFold
        if groups is not None:
            self._check_enough(len(np.unique(groups)), data.name, "group")
            kind = StratifiedGroupKFold if stratified else GroupKFold
        splitter = kind(self.folds, shuffle=True, random_state=np.random.RandomState(self.seed))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # `notes` tells it
            rounds = [splitter.split(labels, labels, groups) for _ in range(self.repeats)]
            found = tuple(held for each in rounds for _, held in each)
        if not all(map(len, found)):
            raise SvmError(f"the groups of {data.name} leave a fold empty", help="use fewer folds")
        return found

    def _check_enough(self, most: int, what: str, noun: str) -> None:
        if self.folds > most:
            raise SvmError(
                f"--cv asks for {self.folds} folds, but {what} has only {count(most, noun)}",
                help=f"use at most {most} folds" if most > 1 else "leave out --cv",
            )

    def notes(self, data: Dataset) -> tuple[str, ...]:
        return tuple(
            f"class {quoted(name)} has only {count(size, 'row')}, "
            f"so some of the {self.folds} folds have none"
            for name, size in zip(data.schema.classes, _sizes(data), strict=False)
            if size < self.folds
        )


def cross_validation(
    folds: Any, seed: Any, repeats: Any = 1, groups: Any = None
) -> CrossValidation | None:
    """What the options ask for."""
    if folds is not None and not (isinstance(folds, Integral) and int(folds) >= 2):
        raise SvmError(f"--cv is a number of folds, at least 2, and it is {folds!r}", help="try 5")
    check_seed(seed)
    if not (isinstance(repeats, Integral) and int(repeats) >= 1):
        raise SvmError(f"--repeats is a whole number, at least 1, and it is {repeats!r}")
    if folds is None and (repeats != 1 or groups is not None):
        flag = "--repeats" if groups is None else "--groups"
        raise SvmError(f"{flag} is for cross-validation", help="add --cv 5")
    name = None if groups is None else str(groups) if isinstance(groups, str | int) else "group"
    return None if folds is None else CrossValidation(int(folds), int(seed), int(repeats), name)


def _strata(data: Dataset) -> Array:
    """Each row's class. With no classes, the rows are all of one."""
    if data.schema.classes:
        return data.arrays[data.schema.request.target or ""]
    return np.zeros(data.arrays[data.features or ""].shape[0])


def _sizes(data: Dataset) -> Array:
    """The rows of each class. Those with no label are spread over the folds too, but are none."""
    labels = _strata(data)
    labels = labels[labels != 0] if data.schema.classes else labels
    return np.unique(labels, return_counts=True)[1]
