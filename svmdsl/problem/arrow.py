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

from svmdsl.problem.flat import Flat
from svmdsl.problem.operators import Array

MAX_GROUP = 64
"""The most rows that private variables may tie together. A group is inverted as a dense matrix."""

LONG_ROW = 16
"""A row with more entries than this may be a sum over a block, which would tie all its variables
into one group."""

FEW = 8
"""Up to this many rows or variables cost nothing to treat as dense."""

FEW_FREE = 200
"""Up to this many free variables with no curvature are shared, as eliminating them is inexact."""


@dataclass(frozen=True, eq=False)
class Arrow:
    """The columns and rows of each part of the arrow, as ascending places in the flat problem."""

    shared: Array
    private: Array
    local: Array
    coupling: Array
    groups: Array
    """The group of each local row. Rows that share a private variable are in the same group."""

    @property
    def core(self) -> int:
        """The size of the dense system that is left when the groups are eliminated."""
        return len(self.shared) + len(self.coupling)

    @property
    def work(self) -> float:
        """The rough number of operations in one factorisation."""
        return float(self.core) ** 2 * (self.core / 3 + len(self.local))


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
            options += [mostly] * (not np.array_equal(mostly, long)) + [np.zeros_like(long)]
        _FOUND[flat] = min((_split(flat, each) for each in options), key=lambda found: found.core)
    return _FOUND[flat]


def _long_rows(flat: Flat) -> Array:
    """Mark the rows that have many entries in columns no longer than the row itself. These are the
    likely coupling rows."""
    matrix = flat.matrix.sparse()
    across, down = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    long = np.zeros(len(across), dtype=bool)
    if len(candidates := np.flatnonzero(across > LONG_ROW)):
        entries = matrix[candidates].tocoo()
        blamed = down[entries.col] <= across[candidates][entries.row]
        long[candidates] = np.bincount(entries.row[blamed], minlength=len(candidates)) > LONG_ROW
    return long


def _split(flat: Flat, coupling: Array) -> Arrow:
    """Return the arrow in which at least the marked rows are coupling rows."""
    height, width = flat.matrix.shape
    matrix, hessian = flat.matrix.sparse(), flat.objective.hessian
    rows = np.repeat(np.arange(height), np.diff(matrix.indptr))
    rows, columns = rows[~coupling[rows]], matrix.indices[~coupling[rows]]
    counts = np.bincount(columns, minlength=width)
    shared = np.zeros(width, dtype=bool)
    shared[hessian.columns] = True
    for place in flat.columns.values():
        shared[place] |= place.stop - place.start <= FEW or counts[place].max() > MAX_GROUP
    # With no bound and no curvature, a variable cannot be eliminated accurately by itself.
    loose = ~shared & np.isinf(flat.lower) & np.isinf(flat.upper) & (hessian.diagonal == 0)
    shared |= loose & ((counts == 0) | (loose.sum() <= FEW_FREE))

    groups = _groups(rows, columns, ~shared & (counts > 1), height)
    owners = np.zeros(width, dtype=int)
    owners[columns] = groups[rows]
    heights = np.bincount(groups, minlength=1)
    widths = np.bincount(owners[~shared & (counts > 0)], minlength=len(heights))
    crowded = (np.maximum(heights, widths / 2) > MAX_GROUP)[groups]
    if crowded.any():
        shared[columns[crowded[rows] & (counts[columns] > 1)]] = True
        groups = _groups(rows, columns, ~shared & (counts > 1), height)
    # Nor can an equality with no slack of its own.
    coupling = coupling | flat.equal & (np.bincount(rows[~shared[columns]], minlength=height) == 0)
    places = np.flatnonzero
    return Arrow(
        places(shared), places(~shared), places(~coupling), places(coupling), groups[~coupling]
    )


def _groups(rows: Array, columns: Array, ties: Array, height: int) -> Array:
    """Number the connected components of the rows, where two rows are joined if they share a column
    that is marked in `ties`."""
    if not ties.any():
        return np.arange(height)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    kept, size = ties[columns], height + len(ties)
    edges = (np.ones(kept.sum()), (rows[kept], height + columns[kept]))
    return connected_components(coo_array(edges, (size, size)), directed=False)[1][:height]
