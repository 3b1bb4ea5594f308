"""Polishing a problem with cones, by sequential quadratic programming.

Each step puts tangent planes in the place of the cones, adds their curvature to the objective, and
polishes that. Near the optimum this is Newton's method, so two steps reach rounding. Without them,
a gap of 1e-10 leaves the point right to only about five digits.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify.polish import polish
from svmdsl.certify.recovery import tangents
from svmdsl.certify.systems import ENTRY, affordable
from svmdsl.problem import Array, Problem, Sparse, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.quadratic import Hessian, Quadratic

MAX_STEPS = 50
"""The most steps. Far along a logistic loss, each adds only about 1 to a margin."""

SETTLED = 1e-8
"""After a step this small, the next would be rounding."""

TIP = 1e-6
"""A cone whose values are this near its tip or an edge is held there."""

SECONDS = 1.0
"""The longest that one operation on the cones' rows may take."""

PRODUCT = 50
"""The work of one multiplication in a product of sparse matrices."""


def polish_cones(
    problem: Problem, x: Array, y: Array, deadline: Deadline
) -> tuple[Array, Array] | None:
    """Return the last step's point and multipliers, if one was taken."""
    from scipy.sparse.linalg import spsolve

    whole, found, held = flatten(problem), None, {c.defines for c in problem.cones.values()}
    # A helper's cone implies its bound. Where a loss is tiny, both would seem to be active.
    flat, plain = replace(whole, lower=whole.lower.copy()), whole.plain
    for name in whole.columns.keys() & held:
        flat.lower[whole.columns[name]] = -np.inf
    rows = flat.matrix.sparse()[plain:]
    if not affordable(ENTRY * rows.nnz, deadline.within(SECONDS)):
        return None
    for _ in range(MAX_STEPS):
        s = flat.slacks(x)
        local, spread = tangents(flat, s, TIP)
        prices = np.atleast_1d(spsolve((spread.T @ spread).tocsc(), spread.T @ y))
        y = spread @ prices
        parts = [b.kind.curvature(s[b.place], y[b.place], b.owners, TIP) for b in flat.cones]
        across, along = (sparse.block_diag(each, format="csr") for each in zip(*parts, strict=True))
        factor = (along.T @ rows).tocsr()
        work = sum(np.sum(np.diff(each.indptr) ** 2.0) for each in (rows, factor)) + across.nnz
        # A norm of many variables couples them all, and each entry is then copied several times.
        work = PRODUCT * work + ENTRY * np.diff(factor.indptr).max(initial=0) ** 2.0
        if not affordable(work, deadline.within(SECONDS)):
            break
        bend = (rows.T @ (across @ rows) - factor.T @ factor).tocsr()
        if not np.isfinite(bend.data).all() or not np.isfinite(prices).all():
            break

        local = replace(local, objective=_with_curvature(flat.objective, bend, x))
        if (exact := polish(local, x, prices, deadline)) is None:
            break
        step, x, y = exact[0] - x, exact[0], spread @ exact[1]
        y[plain:] -= across @ (rows @ step) - along @ (factor @ step)
        found = np.clip(x, whole.lower, whole.upper), y
        gain = abs(step @ local.objective.hessian.dot(step))
        is_short = np.abs(step).max() <= SETTLED * np.abs(x).max()
        if is_short or gain <= SETTLED**2 * abs(flat.objective.value(x)):
            break
    return found


def _with_curvature(objective: Quadratic, bend: Any, x: Array) -> Quadratic:
    """Return the objective plus `½ (· - x)ᵀ bend (· - x)`, but for a constant."""
    columns = np.union1d(objective.hessian.columns, bend.indices).astype(int)
    matrix = objective.hessian.sparse_block(columns) + bend[columns][:, columns]
    diagonal = objective.hessian.diagonal.copy()
    diagonal[columns] = 0
    hessian = Hessian(diagonal, columns, Sparse(matrix.tocsr()))
    return Quadratic(hessian, objective.linear - bend @ x, objective.constant)
