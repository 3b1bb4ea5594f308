"""The arrow shape of most SVM problems, read from where the coefficients are.

                 shared   private
    local rows   [  A       B  ]      B is block diagonal, with small blocks
    coupling     [  F       E  ]

On tall data the weights are shared and the slacks private, and a budget is a coupling row. On wide
data the shape holds the other way round: the weights are private, and the data rows couple them.
"""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from svmdsl.problem.flat import Flat
from svmdsl.problem.operators import Array

MAX_GROUP = 64
"""The most rows that a private variable may be in. A group of rows and the private variables that
tie them together is inverted as a dense matrix, and may have twice as many members."""

LONG_ROW = 16
"""A row with more entries than this may be a sum over a block, which would tie all its variables
into one group."""

FEW = 8
"""Up to this many rows or variables cost nothing to treat as dense."""

FEW_FREE = 200
"""Up to this many free variables with no curvature are shared, as eliminating them is inexact."""


@dataclass(frozen=True, eq=False)
class Arrow:
    """The core of an arrow, which is left as one dense system when the rest is eliminated."""

    shared: Array
    """Whether each column is shared."""
    coupling: Array
    """Whether each row is a coupling row."""

    @property
    def core(self) -> int:
        return int(self.shared.sum() + self.coupling.sum())

    @property
    def work(self) -> float:
        """The rough number of operations in one factorisation."""
        return float(self.core) ** 2 * (len(self.shared) + len(self.coupling))


_FOUND: WeakKeyDictionary[Flat, Arrow] = WeakKeyDictionary()


def arrow(flat: Flat) -> Arrow:
    """Return the problem's arrow shape. A few choices of coupling rows are tried, and the one with
    the smallest core is kept."""
    if flat not in _FOUND:
        long = _long_rows(flat)
        options = [long]
        if long.sum() > FEW:
            mostly = np.zeros_like(long)
            for place in flat.rows.values():
                mostly[place] = 2 * long[place].sum() > len(long[place])
            # Of equal cores the first is kept, and one with no coupling rows is formed soonest.
            options = [np.zeros_like(long), long] + [mostly] * (not np.array_equal(mostly, long))
        _FOUND[flat] = min((_split(flat, each) for each in options), key=lambda found: found.core)
    return _FOUND[flat]


def _long_rows(flat: Flat) -> Array:
    """Mark the rows that have many entries in columns no longer than the row itself. These are the
    likely coupling rows."""
    matrix = flat.matrix.sparse()
    across, down = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    is_short = down[matrix.indices] <= np.repeat(across, across)
    return np.diff(np.append(0, np.cumsum(is_short))[matrix.indptr]) > LONG_ROW


def _split(flat: Flat, coupling: Array) -> Arrow:
    """Return the arrow in which at least the marked rows are coupling rows."""
    from scipy.sparse.csgraph import connected_components

    local, hessian = flat.matrix.sparse()[~coupling], flat.objective.hessian
    counts = np.bincount(local.indices, minlength=local.shape[1])

    shared = np.zeros(len(counts), dtype=bool)
    shared[hessian.columns] = True
    for place in flat.columns.values():
        shared[place] |= place.stop - place.start <= FEW or counts[place].max() > MAX_GROUP
    # With no bound and no curvature, a variable cannot be eliminated accurately by itself.
    loose = ~shared & np.isinf(flat.lower) & np.isinf(flat.upper) & (hessian.diagonal == 0)
    shared |= loose & ((counts == 0) | (loose.sum() <= FEW_FREE))

    # The variables that tie a large group together are shared too.
    B = local[:, ~shared]
    groups = connected_components(sparse.block_array([[None, B.T], [B, None]]), directed=False)[1]
    crowded = np.bincount(groups)[groups[: B.shape[1]]] > 2 * MAX_GROUP
    shared[~shared] = crowded & (counts[~shared] > 1)

    # A row is not eliminated with many variables of its own, nor an equality with none.
    own = np.diff(flat.matrix.sparse()[:, ~shared].indptr)
    return Arrow(shared, coupling | (own > 2 * MAX_GROUP) | flat.equal & (own == 0))
