"""The folds of data in blocks. A row's fold is found from its number, so no block needs another."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmdsl.data.blocks.blocks import uniform
from svmdsl.data.blocks.preparing import Rows, rescaled, scaled, stacked
from svmdsl.data.schema import Dataset


@dataclass(frozen=True, eq=False)
class Holding:
    """Which rows one fold holds out: those that have its `place` in a `table` of each row's fold,
    or with no table, those that fall to that place when the seed deals the rows to so many
    `folds`."""

    place: int
    folds: int
    seed: int = 0
    table: np.ndarray | None = None

    @staticmethod
    def at_random(folds: int, seed: int) -> tuple[Holding, ...]:
        return tuple(Holding(place, folds, seed) for place in range(folds))

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """Mark those of the rows with these numbers that are held out."""
        if self.table is not None:
            return self.table[numbers] == self.place
        return (uniform(numbers, 2 + self.seed) * self.folds).astype(int) == self.place


def labels_only(raw: Dataset) -> Dataset:
    """Gather the label and the number of every row, in one pass. The features have no columns."""
    assert raw.blocks is not None
    return stacked(raw, raw.blocks.total(_labels, "reading the labels") or [])


def _labels(data: Dataset) -> list[Rows]:
    kept = {name: data.arrays[name] for name in data.arrays.keys() & {data.schema.request.target}}
    arrays = {**kept, data.features or "": np.empty((data.size, 0))}
    return [Rows(arrays, data.numbered(np.arange(data.size)), None)]


def kept_rows(data: Dataset, kept: np.ndarray) -> Dataset:
    """Keep the marked rows of a block or a sample. Unlike `only_rows`, this keeps every
    category."""
    return data if kept.all() else stacked(data, [Rows.of(data, np.flatnonzero(kept))])


def fitted_rows(fold: Holding, data: Dataset) -> Dataset:
    return kept_rows(data, ~fold.holds(data.numbered(np.arange(data.size))))


def _held_rows(fold: Holding, data: Dataset) -> Dataset:
    return kept_rows(data, fold.holds(data.numbered(np.arange(data.size))))


def of_fold(raw: Dataset, fold: Holding) -> tuple[Dataset, Dataset, Dataset]:
    """Give a fold's training rows before and after they are scaled, and its held-out rows, which
    are scaled by what the training rows showed."""
    assert raw.blocks is not None
    rest = fitted_rows(fold, replace(raw, blocks=None))
    rest = replace(rest, blocks=raw.blocks.then(partial(fitted_rows, fold)))
    train = scaled(rest, False)
    held = raw.blocks.then(partial(_held_rows, fold)).then(partial(rescaled, train.schema))
    return rest, train, replace(train, blocks=replace(held, size=train.size // (fold.folds - 1)))
