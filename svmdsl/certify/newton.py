"""The Newton step to the optimum when the active rows are equalities and other bounds are ignored.

    H dx - Aᵀ dy = -r,    A dx = -s

A private slack and one of its rows settle each other, so those pairs are eliminated first. What is
left is about as large as the shared variables and the rows that lie on the margin.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify.slacks import Slacks
from svmdsl.certify.systems import factorise
from svmdsl.problem import Array

REGULARISATION = 1e-12
"""This is added to the diagonal, so that a degenerate active set steps to a nearby solution."""

DENSE = 400
"""A system up to this size is factorised as dense."""


def newton_step(
    slacks: Slacks, x: Array, y: Array, active: Array, free: Array, budget: float
) -> tuple[Array, Array, float] | None:
    """Return dx, dy and the work spent, for these active rows and free columns. Return None if the
    work would be over the budget."""
    flat = slacks.flat
    hessian = flat.objective.hessian
    paired_rows, paired, pivots = _pairs(slacks, active, free)
    active, free = active.copy(), free.copy()
    active[paired_rows] = free[paired] = False
    rows, columns = np.flatnonzero(active), np.flatnonzero(free)
    coupled = np.count_nonzero(free[hessian.columns])
    work = float(coupled + min(len(rows), len(columns)) + len(rows) / 4) ** 3
    if work > budget:
        return None
    s, r = flat.slacks(x), flat.objective.gradient(x) - flat.matrix.tdot(y)

    # Each pair's row gives its slack: dx[paired] = shift + follow @ dx[columns].
    matrix = flat.matrix.sparse()
    kept, size = matrix[rows], len(columns) + len(rows)
    narrow = size <= DENSE or coupled**2 + 2 * kept.nnz > size**2 / 10
    cut = (lambda part: part[:, columns].toarray()) if narrow else (lambda part: part[:, columns])
    follow = sparse.diags_array(-1 / pivots) @ cut(matrix[paired_rows])
    shift = -s[paired_rows] / pivots
    curvature, ties = hessian.diagonal[paired], kept[:, paired]
    A = cut(kept) + ties @ follow
    H = hessian.block(columns) if narrow else hessian.sparse_block(columns)
    if curvature.any():
        H = H + follow.T @ (sparse.diags_array(curvature) @ follow)
    top = -r[columns] - follow.T @ (r[paired] + curvature * shift)
    solution = _solve(H, A, top, -s[rows] - ties @ shift)
    if solution is None:
        return None

    dx, dy = np.zeros(len(x)), np.zeros(len(y))
    dx[columns], dy[rows] = solution
    dx[paired] = shift + follow @ dx[columns]
    dy[paired_rows] = (r[paired] + curvature * dx[paired] - ties.T @ dy[rows]) / pivots
    return dx, dy, work


def _pairs(slacks: Slacks, active: Array, free: Array) -> tuple[Array, Array, Array]:
    """Return active rows, the free slack of each, and its coefficient. No slack is in two of the
    rows."""
    flat = slacks.flat
    found = np.flatnonzero(active[slacks.rows] & free[slacks.columns])
    for key in (slacks.columns, slacks.rows):
        found = found[np.unique(key[found], return_index=True)[1]]
    curved = flat.objective.hessian.diagonal[slacks.columns[found]] > 0
    if np.count_nonzero(free) - len(found) > max(DENSE, len(found)):
        found = found[~curved]  # on wide data, these would fill the whole Hessian
    square = flat.matrix.sparse()[slacks.rows[found]][:, slacks.columns[found]]
    found = found[np.bincount(square.indices, minlength=len(found)) == 1]
    return slacks.rows[found], slacks.columns[found], slacks.values[found]


def _solve(H: Any, A: Any, top: Array, bottom: Array) -> tuple[Array, Array] | None:
    """Solve the Newton system, equilibrated and regularised, with iterative refinement."""
    width, height = len(top), len(bottom)
    if not width + height:
        return top, bottom
    level = H.diagonal().max(initial=0) or 1.0
    if sparse.issparse(H):
        system = sparse.block_array([[H / level, A.T], [A, None]], format="csr")
    else:
        system = np.block([[H / level, A.T], [A, np.zeros((height, height))]])
    scale = np.ones(width + height)
    for _ in range(4):
        squares = (system * system) @ scale**2 * scale**2
        scale /= np.where(squares > 0, squares, 1) ** 0.25
    shift = REGULARISATION * np.repeat([1.0, -1.0], [width, height])
    if (inverse := factorise(system * scale * scale[:, None], shift)) is None:
        return None
    right = np.concatenate([top / level, bottom])
    solution = np.zeros(len(right))
    for _ in range(3):
        solution += scale * inverse(scale * (right - system @ solution))
    return (solution[:width], -level * solution[width:]) if np.isfinite(solution).all() else None
