"""Finding the slack variables, each of which is in a few rows and caps those rows' multipliers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array, Flat


@dataclass(frozen=True, eq=False)
class Slacks:
    """The entries of the matrix that are slacks: in each row, the column that is in the fewest
    rows, and any column that is in that row alone."""

    flat: Flat
    rows: Array
    columns: Array
    values: Array

    @staticmethod
    def of(flat: Flat) -> Slacks:
        height, width = flat.matrix.shape
        entries = flat.matrix.sparse().tocoo()
        counts = np.bincount(entries.col, minlength=width).astype(float)
        counts[flat.objective.hessian.columns] = np.inf
        count = np.where(entries.row < flat.plain, counts[entries.col], np.inf)
        least = np.full(height, np.inf)
        np.minimum.at(least, entries.row, count)
        best = (count == least[entries.row]) & np.isfinite(count)
        alone = best & (np.bincount(entries.row[best], minlength=height)[entries.row] == 1)
        kept = (alone | (count == 1)) & (entries.data != 0)
        return Slacks(flat, entries.row[kept], entries.col[kept], entries.data[kept])

    def capped(self, y: Array, reduced: Array, over: Array) -> Array:
        """Return the multipliers, scaled down until the slacks marked `over` have no reduced
        cost."""
        own = np.bincount(self.columns, self.values * y[self.rows], len(reduced))
        share = np.divide(own + reduced, own, out=np.ones(len(own)), where=over & (own != 0))
        factor = np.ones(len(y))
        np.minimum.at(factor, self.rows, np.clip(share, 0, 1)[self.columns])
        return y * factor

    def room(self, reduced: Array, capping: Array) -> tuple[Array, Array]:
        """Return how far each multiplier can fall and rise before the reduced cost of a capping
        column changes sign. `capping` is +1 for a column with no upper bound, -1 for one with no
        lower bound, and otherwise 0."""
        down, up = (np.full(len(self.flat.constant), np.inf) for _ in range(2))
        pull = capping[self.columns] * self.values
        distance = np.maximum(capping * reduced, 0)[self.columns] / np.abs(self.values)
        np.minimum.at(up, self.rows[pull > 0], distance[pull > 0])
        np.minimum.at(down, self.rows[pull < 0], distance[pull < 0])
        return down, up
