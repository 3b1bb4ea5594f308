"""The rows of a symmetric kernel that a sweep has worked out, kept for its later fits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from svmdsl.problem.operators.base import Array

MOST_HELD = 1 << 25
"""The most entries that the kernels of one fit may hold: 270 MB, or one kernel on 5,792 rows."""


class HeldRows:
    """Rows of a matrix, stored in the order in which they were first needed, so that the memory
    for the others is never touched."""

    def __init__(self, size: int) -> None:
        self._rows, self._slots, self._count = np.empty((size, size)), np.full(size, -1), 0

    def add(self, rows: Array, fill: Callable[[Array, Array], object]) -> None:
        """Store those of these rows that are not held yet. `fill(new, out)` must write the rows
        `new` into the array `out`."""
        if len(new := np.unique(rows[self._slots[rows] < 0])):
            end = self._count + len(new)
            fill(new, self._rows[self._count : end])
            self._slots[new], self._count = np.arange(self._count, end), end

    def combined(self, rows: Array, weights: Array) -> Array:
        """Return `self[rows].T @ weights`, with no copy of the rows."""
        if weights.ndim > 1:
            return np.column_stack([self.combined(rows, each) for each in weights.T])
        parts = weights, self._slots[rows], [0, len(rows)]
        return (sparse.csr_array(parts, (1, len(self._slots))) @ self._rows)[0]
