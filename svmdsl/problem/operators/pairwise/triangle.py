"""Products with a symmetric matrix from the tiles of one triangle, each of which is used twice."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.operators.base import Array, chunks
from svmdsl.problem.operators.pairwise.formula import Pairwise
from svmdsl.problem.threads import for_each

SIDE = 384
"""The rows and columns of a tile, which stays in one core's cache between its two uses."""

BATCH = 16
"""Threads share so many columns of tiles at a time. Their sums are then added in order, so that the
result does not depend on which thread was first."""


@dataclass(frozen=True, eq=False)
class Triangle:
    """The matrix of a symmetric formula, with its tiles in `dtype` and its sums in float64."""

    formula: Pairwise
    shape: tuple[int, int]
    dtype: Any = float
    room: int = 0
    """The bytes of tiles that are kept for later products."""
    _kept: dict[tuple[int, int], Array] = field(default_factory=dict)

    def dot(self, x: Array, deadline: Deadline = NEVER) -> Array:
        """Return `self @ x`, where x may have several columns."""
        total, weights, panels = np.zeros(x.shape), x.astype(self.dtype), [*chunks(len(x), 1, SIDE)]
        for batch in chunks(len(panels), 1, BATCH):
            sums = [(panel, np.zeros(x.shape)) for panel in panels[batch]]
            for_each(partial(self._add, weights, deadline), sums, len(x) ** 2)
            total += sum(part for _, part in sums)
        return total

    def _add(self, weights: Array, deadline: Deadline, task: tuple[slice, Array]) -> None:
        """Add to a total what the tiles in some columns give, from the diagonal down, and what
        their transposes give."""
        (across, total), tiles = task, None
        if deadline.passed:
            raise TimeoutError
        for first in range(across.start, len(total), SIDE):
            down = slice(first, min(first + SIDE, len(total)))
            if (tile := self._kept.get((first, across.start))) is None:
                tiles = tiles or self.formula.against(across, self.dtype)
                tile = tiles(down)
                if len(self._kept) * SIDE**2 * tile.itemsize < self.room:
                    self._kept[first, across.start] = tile
            total[down] += tile @ weights[across]
            if first > across.start:
                total[across] += tile.T @ weights[down]
