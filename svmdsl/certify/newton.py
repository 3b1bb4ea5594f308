"""The Newton step to the optimum when the active rows are equalities and other bounds are ignored.

H dx - Aᵀ dy = -r,    A dx = -s
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify.systems import factorise
from svmdsl.problem import Array, Flat

REGULARISATION = 1e-12
"""This is added to the diagonal, so that a degenerate active set steps to a nearby solution."""

DENSE = 400
"""A system up to this size is factorised as dense."""

SPARSE_ENTRY = 1000
"""The work that a sparse factorisation spends on each entry of the rows, whatever it fills in."""


def newton_step(
    flat: Flat, x: Array, y: Array, active: Array, free: Array, budget: float
) -> tuple[Array, Array, float] | None:
    """Return dx, dy and the work spent, for these active rows and free columns. Return None if the
    work would be over the budget."""
    hessian, rows, columns = flat.objective.hessian, np.flatnonzero(active), np.flatnonzero(free)
    A, coupled = flat.matrix.sparse()[rows][:, columns], np.count_nonzero(free[hessian.columns])

    # A slack, which is in one row and perhaps a budget, settles that row and fills in nothing.
    is_slack = np.bincount(A.indices, minlength=len(columns)) <= 2
    pairs = min(np.count_nonzero(is_slack), np.count_nonzero(abs(A) @ is_slack))
    height, width = len(rows) - pairs, len(columns) - pairs
    work = float(coupled + min(height, width) + height / 4) ** 3 + SPARSE_ENTRY * A.nnz
    if work > budget:
        return None

    size = len(rows) + len(columns)
    is_dense = size <= DENSE or coupled**2 + 2 * A.nnz > size**2 / 10
    H, A = (hessian.block(columns), A.toarray()) if is_dense else (hessian.sparse_block(columns), A)
    s, r = flat.slacks(x), flat.objective.gradient(x) - flat.matrix.tdot(y)
    if (solution := _solve(H, A, -r[columns], -s[rows])) is None:
        return None
    dx, dy = np.zeros(len(x)), np.zeros(len(y))
    dx[columns], dy[rows] = solution
    return dx, dy, work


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
