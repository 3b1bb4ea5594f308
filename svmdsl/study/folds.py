"""Which rows each fold of a cross-validation holds out."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.wording import count, quoted


@dataclass(frozen=True)
class CrossValidation:
    """Scikit-learn's shuffled folds, stratified if there are classes."""

    folds: int
    seed: int

    def held_out(self, data: Dataset) -> tuple[Array, ...]:
        """For each fold, the positions of its rows."""
        from sklearn.model_selection import KFold, StratifiedKFold

        labels, stratified = _strata(data), bool(data.schema.classes)
        if self.folds > (most := int(_sizes(data).max())):
            what = f"the largest class of {data.name}" if stratified else data.name
            raise SvmError(
                f"--cv asks for {self.folds} folds, but {what} has only {count(most, 'row')}",
                help=f"use at most {most} folds" if most > 1 else "leave out --cv",
            )
        kind = StratifiedKFold if stratified else KFold
        splitter = kind(self.folds, shuffle=True, random_state=self.seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # `notes` tells it
            return tuple(held for _, held in splitter.split(labels, labels))

    def notes(self, data: Dataset) -> tuple[str, ...]:
        return tuple(
            f"class {quoted(name)} has only {count(size, 'row')}, "
            f"so some of the {self.folds} folds have none"
            for name, size in zip(data.schema.classes, _sizes(data), strict=False)
            if size < self.folds
        )


def cross_validation(folds: Any, seed: Any) -> CrossValidation | None:
    """What the options ask for."""
    if folds is not None and not (isinstance(folds, Integral) and int(folds) >= 2):
        raise SvmError(f"--cv is a number of folds, at least 2, and it is {folds!r}", help="try 5")
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise SvmError(f"--seed is a whole number from 0 to {2**32 - 1}, and it is {seed!r}")
    return None if folds is None else CrossValidation(int(folds), int(seed))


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
