"""The rows of a symmetric kernel that have been worked out, kept for the rest of a fit or a
sweep."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators.base import Array, chunks
from svmdsl.problem.operators.pairwise.formula import Pairwise, Tiles
from svmdsl.problem.threads import for_each

MOST_HELD = 1 << 25
"""The most entries that the kernels of one fit may hold: 270 MB, or one kernel on 5,792 rows."""

WIDTH, ENTRIES = 2048, 1 << 16
"""The most columns and the most entries in a tile of new rows."""


@dataclass(eq=False)
class HeldRows:
    """Rows of a matrix, stored in the order in which they were first needed, so that the memory
    for the others is never touched. Row i is `rows[slots[i]]`, and its slot is -1 until the formula
    has given it."""

    rows: Array
    slots: Array
    formula: Pairwise | None = None
    count: int = 0

    @staticmethod
    def of(formula: Pairwise, size: int) -> HeldRows:
        """Return an empty store for the formula's rows."""
        return HeldRows(np.empty((size, size)), np.full(size, -1), formula)

    @cached_property
    def _panels(self) -> list[tuple[slice, Tiles]]:
        assert self.formula is not None
        panels = chunks(len(self.slots), 1, WIDTH)
        return [(panel, self.formula.against(panel, float)) for panel in panels]

    def add(self, rows: Array, deadline: Deadline) -> None:
        """Store those of these rows that are not held yet."""
        if not len(new := rows[self.slots[rows] < 0]):
            return
        new, panels = np.bincount(new).nonzero()[0], self._panels
        end = self.count + len(new)
        out = self.rows[self.count : end]

        def fill(part: slice) -> None:
            if deadline.passed:
                raise TimeoutError
            for panel, tiles in panels:
                out[part, panel] = tiles(new[part])

        if out.size <= ENTRIES:
            fill(slice(None))
        else:
            for_each(fill, list(chunks(len(new), panels[0][0].stop, ENTRIES)), out.size)
        self.slots[new], self.count = np.arange(self.count, end), end

    def combined(self, rows: Array, weights: Array) -> Array:
        """Return `self[rows].T @ weights`, with no copy of the rows. If few of the held rows are
        among them, only those are read."""
        size, slots = len(self.slots), self.slots[rows]
        if weights.size == len(rows) and (self.count - 2 * len(rows)) * size > 4 * ENTRIES:
            picked = sparse.csr_array((weights.ravel(), slots, [0, len(rows)]), (1, size))
            return (picked @ self.rows).reshape(size, *weights.shape[1:])
        spread = np.zeros((self.count, *weights.shape[1:]))
        np.add.at(spread, slots, weights)
        return (spread.T @ self.rows[: self.count]).T
