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

from svmdsl.certify.polish import MAX_WORK, polish
from svmdsl.certify.recovery import tangents
from svmdsl.certify.slacks import Slacks
from svmdsl.certify.systems import ENTRY, affordable
from svmdsl.problem import Array, Flat, Problem, Sparse, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.quadratic import Hessian, Quadratic

MAX_STEPS = 50
"""The most steps. Far along a logistic loss, each adds only about 1 to a margin."""

SETTLED = 1e-8
"""After a step this small, the next would be rounding."""

TIP = 1e-6
"""A cone whose values are this near its tip or an edge is held there."""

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
    if not _is_worthwhile(ENTRY * rows.nnz, deadline):
        return None
    for _ in range(MAX_STEPS):
        s = flat.slacks(x)
        local, spread = tangents(flat, s, TIP)
        spread = spread[plain:, plain:]
        prices = np.atleast_1d(spsolve((spread.T @ spread).tocsc(), spread.T @ y[plain:]))
        across, along = _curvature(flat, s, np.append(y[:plain], spread @ prices))
        bend = _hessian(rows, across, along, deadline)
        if bend is None or not np.isfinite(bend.data).all() or not np.isfinite(prices).all():
            break
        local = replace(local, objective=_with_curvature(flat.objective, bend, x))
        exact = polish(Slacks.of(local), x, np.append(y[:plain], prices), deadline)
        if exact is None:
            break
        step, change = exact[0] - x, rows @ (exact[0] - x)
        turn = across @ change - along @ (along.T @ change)
        x, y = exact[0], np.append(exact[1][:plain], spread @ exact[1][plain:] - turn)
        found = np.clip(x, whole.lower, whole.upper), y
        gain = abs(step @ local.objective.hessian.dot(step))
        is_short = np.abs(step).max() <= SETTLED * np.abs(x).max()
        if is_short or gain <= SETTLED**2 * abs(flat.objective.value(x)):
            break
    return found


def _curvature(flat: Flat, s: Array, y: Array) -> tuple[Any, Any]:
    """Return `Cone.curvature` for all the cones together."""
    parts = [b.kind.curvature(s[b.place], y[b.place], b.owners, TIP) for b in flat.cones]
    across, along = (sparse.block_diag(each, format="csr") for each in zip(*parts, strict=True))
    return across, along


def _hessian(rows: Any, across: Any, along: Any, deadline: Deadline) -> Any:
    """Return the cones' curvature in the variables, given their rows. Return None if that is too
    large a job."""
    factor, counts = (along.T @ rows).tocsr(), np.diff(rows.indptr).astype(float)
    work = counts @ counts + np.sum(np.diff(factor.indptr) ** 2.0) + across.nnz
    if not _is_worthwhile(PRODUCT * work, deadline):
        return None
    return (rows.T @ (across @ rows) - factor.T @ factor).tocsr()


def _is_worthwhile(work: float, deadline: Deadline) -> bool:
    return work <= MAX_WORK / 3 and affordable(work, deadline)


def _with_curvature(objective: Quadratic, bend: Any, x: Array) -> Quadratic:
    """Return the objective plus `½ (· - x)ᵀ bend (· - x)`, but for a constant."""
    columns = np.union1d(objective.hessian.columns, bend.indices).astype(int)
    matrix = objective.hessian.sparse_block(columns) + bend[columns][:, columns]
    diagonal = objective.hessian.diagonal.copy()
    diagonal[columns] = 0
    hessian = Hessian(diagonal, columns, Sparse(matrix.tocsr()))
    return Quadratic(hessian, objective.linear - bend @ x, objective.constant)
