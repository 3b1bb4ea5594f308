"""The exact minimum of the dual in a working set, which finishes coordinate descent.

Sweeps soon find the rows that lie near the margin. If those are nearly as many as the weights,
their Gram matrix is nearly singular, and more sweeps gain little. Mehrotra's interior-point method
needs about fifteen factorisations of that matrix, whatever its condition.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate
from svmdsl.risk.losses.hinge import NOISE
from svmdsl.risk.methods.dual import Dual
from svmdsl.risk.methods.factors import factorised
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.systems import LONGEST

ROOMY, MOST_SETS = 1.18, 6
"""A working set is so many times the variables that are free to move. So many sets are tried."""

STEPS, MOST_STEPS = 15, 30
"""The interior-point steps that are expected in one set, and the most that are taken."""

ROUGH = 0.1
"""One more set is expected for each such share of the scores' size that the violations have."""

CLOSED = 1e-13
"""The steps end when the slacks times their multipliers have fallen to this share."""

SET_UP = 5e8
"""The work of the Python around the steps, in multiplications of dense matrices."""

SPARSE = 20
"""Rows are multiplied as sparse if they hold under one entry in so many. An entry then costs about
so many times as much."""


def work(dual: Dual, free: float, violation: float) -> float:
    """Return the work of `finish` if so many variables are free to move, and the violations are
    this share of the scores' size. It is infinite if one operation would take too long."""
    size, sets = ROOMY * free, min(1 + violation / ROUGH, MOST_SETS)
    gram, factor = size**2 / 2 * min(dual.risk.width, _sparse_width(dual)), size**3 / 3
    return sets * (SET_UP + gram + STEPS * factor) if max(gram, factor) < LONGEST else np.inf


def _sparse_width(dual: Dual) -> float:
    """Return the width above which the design's rows are multiplied as sparse."""
    return SPARSE * dual.design.stored / dual.design.shape[0]


def finish(
    dual: Dual, found: Certificate, free: float, spent: float, job: Job
) -> Certificate | None:
    """Return the optimum, if a few working sets lead to it from this answer, in which about so many
    variables are free to move.

    A set takes the variables that are free or violate optimality, and then those that have been
    nearest to that in all the answers so far. It is never so small that it would cost far less
    than the work that has been `spent`.
    """
    (lower, upper, softness), group, history = dual.box, dual.group, 0 * dual.box[2]
    least = (spent / STEPS / MOST_SETS) ** (1 / 3)
    for tried in range(MOST_SETS):
        u = np.clip(dual.variables(found.multipliers), lower, upper)
        # Each variable of a group moves against its pivot, which is furthest from its lower bound.
        pivots, order = np.zeros(group.max() + 2, dtype=int), np.argsort(u - lower)
        pivots[group[order]] = order
        pivots = np.where(group < 0, -1, pivots[group])
        slopes = dual.padded(np.concatenate(found.scores)) - softness * u
        slopes -= np.append(slopes, 0)[pivots]
        noise = NOISE * np.abs(u).max()
        spare = np.select([u <= lower + noise, u >= upper - noise], [-slopes, slopes], -np.inf)
        history += spare.clip(0)
        able = np.flatnonzero((pivots != np.arange(len(u))) & (lower < upper))
        order = able[np.argsort(np.where(spare < 0, spare, history)[able])]
        inside = np.sum(spare[able] == -np.inf)
        wanted = inside + 3 * (np.sum(spare[able] < 0) - inside)
        moving = np.sort(
            order[: int(max(ROOMY * min(wanted, max(free, inside * (tried > 0))), least))]
        )
        if not (len(moving) and u.any()) or job.deadline.passed:
            return None
        found = _minimum(dual, found.x, u, moving, pivots[moving], job.deadline)
        job.report("descent", found)
        if found.meets(job.tolerance):
            break
    is_near = found.is_feasible and found.gap <= RELATIVE * abs(found.objective)
    return found if is_near and found.is_balanced else None


def _minimum(
    dual: Dual, x: Array, u: Array, moving: Array, pivots: Array, deadline: Deadline
) -> Certificate:
    """Return the minimum over these variables, each of which moves against its pivot, if that is
    not -1. The point x gives a guess at the intercepts."""
    risk, paired = dual.risk, np.flatnonzero(pivots >= 0)
    used, places = np.unique(np.append(moving, pivots[paired]), return_inverse=True)
    signs = np.repeat([1.0, -1.0], [len(moving), len(paired)])
    ways = sparse.csr_array((signs, (np.append(np.arange(len(moving)), paired), places)))
    x, (lower, upper, softness) = risk.stationary(x, dual.split(u)), dual.box[:, used]
    part = dual.design.take(used[used < len(dual.offset)])
    formed = part.sparse() if risk.width > _sparse_width(dual) else part.dense()
    rows = ways[:, : part.shape[0]] @ formed
    gradient = rows @ x + ways @ (dual.padded(dual.offset)[used] - softness * u[used])
    rows = rows * (units := np.sqrt(1 / np.where(risk.free, np.inf, risk.ridge)))
    hessian = ((ways * softness) @ ways.T).tocsr() + as_dense(rows @ rows.T)
    is_held = (slacks := np.append(u[used] - lower, upper - u[used])) < np.inf
    bounds = sparse.hstack([ways, -ways]).T.tocsr()[is_held], slacks[is_held]
    problem = hessian, gradient, ways @ dual.balance[used], dual.lacking(u), *bounds
    step, shift, is_held[is_held] = _maximum(problem, np.abs(u[used]).mean(), deadline)
    u[used] += step @ ways
    x[risk.free] += shift
    x -= units * (step @ rows)
    u[used] = np.select(np.split(is_held, 2), [lower, upper], u[used])
    return dual.certified(x, u)


def _maximum(problem: tuple[Any, ...], size: float, deadline: Deadline) -> tuple[Array, ...]:
    """Maximise `gradient @ t - t @ hessian @ t / 2`, where `t @ balance == lacking` and the slacks
    `s = bounds @ t + slacks` are not negative. Those have the multipliers b and z, and a typical
    slack has this size. Return t, b, and whether each bound holds."""
    hessian, gradient, balance, lacking, bounds, slacks = problem
    slope = np.abs(gradient).max()
    s, z = np.maximum(slacks, size / 10), np.full(len(slacks), slope / 10)
    t, b, first = 0 * gradient, 0 * lacking, s @ z
    for _ in range(MOST_STEPS):
        try:
            divide = factorised(((bounds.T * (z / s)) @ bounds).tocsr() + hessian)
        except np.linalg.LinAlgError:
            break
        if deadline.passed or not np.isfinite(spread := divide(balance)).all():
            break
        residual = gradient + balance @ b - hessian @ t + z @ bounds
        short, target = bounds @ t + slacks - s, -s * z
        for _ in ("predictor", "corrector"):
            dt = divide(residual + (target - z * short) / s @ bounds)
            db = np.linalg.pinv(balance.T @ spread, 1e-13) @ (lacking - (t + dt) @ balance)
            dt += spread @ db
            ds = bounds @ dt + short
            dz = (target - z * ds) / s
            length = 0.999 / max(-np.append(ds / s, dz / z).min(initial=0), 0.999)
            left = (s + length * ds) @ (z + length * dz)
            target = left**3 / (s @ z) ** 2 / len(s) - s * z - ds * dz
        t, b, s, z = t + length * dt, b + length * db, s + length * ds, z + length * dz
        if not left > CLOSED * first:
            break
    return t, b, s / size < z / slope
