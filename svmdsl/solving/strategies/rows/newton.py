"""Newton's method on smoothed losses, cooling them as the steps settle.

The regulariser's bounds and few rows are kept, so each step is a small QP.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.backends.schur.interior import Options, minimise
from svmdsl.problem import Array, Dense, Flat
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.quadratic import Hessian, Quadratic
from svmdsl.solving.strategies.rows.smoothing import Smoothed

MAX_STEPS, MAX_COLD_STEPS, MAX_TRIES = 30, 5, 10

COOLING = 3.0
"""A step divides the groups that the smoothing covers, or a budget's price, by at most this."""

STEADY, CONVERGED = 2.0, 0.7
"""A step of under so many temperatures lets the smoothing cool, and at its coldest, ends it."""

EXACT = 1e-7
"""A squared loss needs no smoothing, and its relaxation is tight only at the optimum itself."""

RIDGE = 1e-12
"""On a unit diagonal, for a variable that no sampled group has."""

WOLFE = 0.3
"""A line search ends once the slope is this share of what it was."""


def descend(
    flat: Flat, losses: list[Smoothed], u: Array, y: Array, deadline: Deadline
) -> tuple[Array, Array]:
    """From u, with `flat` the regulariser. Gives the point and its rows' multipliers."""
    kinked, cold = [each for each in losses if not each.loss.squared], 0
    for each in losses:
        each.price = max(each.loss.cost - float(y @ each.budgets), 0.0)
    for _ in range(MAX_STEPS):
        if deadline.passed or (newton := _newton(flat, losses, u, y, deadline)) is None:
            break
        direction, y = newton
        for each in losses:
            each.price = max(each.loss.cost - float(y @ each.budgets), each.price / COOLING)
            each.aim(direction)
        longest = min(1.0, *(each.radius / each.stride for each in losses))
        length = _search(flat, losses, u, direction, y, longest)
        u = u + length * direction
        if length == longest < 1:
            break
        for each in losses:
            each.radius -= length * each.stride
        shift = max(each.shift() for each in kinked or losses)
        cold += bool(kinked) and all(each.covered <= each.least_covered for each in kinked)
        if shift < (CONVERGED if cold else 0 if kinked else EXACT) or cold > MAX_COLD_STEPS:
            break
        for each in kinked:
            each.cool(COOLING if shift < STEADY else 1)
    return u, y


def _linearise_cones(flat: Flat, rows: Array, s: Array, y: Array, hessian: Array) -> None:
    """Each cone becomes its tangent plane, in its head's row, and its tail's rows always hold."""
    for batch in flat.cones:
        own, values = rows[batch.place], s[batch.place]
        across, along = batch.kind.curvature(values, y[batch.place], batch.owners)
        hessian += own.T @ (across @ own - along @ (along.T @ own))
        normals = batch.kind.tangents(values, batch.owners, 0.0)[:, : batch.count].T
        own[: batch.count], values[: batch.count] = normals @ own, normals @ values
        own[batch.count :], values[batch.count :] = 0, values[: batch.count].max(initial=0) + 1


def _newton(
    flat: Flat, losses: list[Smoothed], u: Array, y: Array, deadline: Deadline
) -> tuple[Array, Array] | None:
    """The step to the optimum of the quadratic model, and the multipliers of the rows."""
    everything = np.arange(len(u))
    hessian, gradient = flat.objective.hessian.block(everything), flat.objective.gradient(u)
    rows, slacks = flat.matrix.dense(everything), flat.slacks(u)
    for each in losses:
        own = each.gradient()
        hessian += each.price * each.hessian()
        gradient += each.loss.cost * own
        rows += np.outer(each.budgets, own)
        slacks += each.budgets * each.total()
    _linearise_cones(flat, rows, slacks, y, hessian)
    diagonal = hessian.diagonal()
    if not (np.isfinite(hessian).all() and np.any(diagonal > 0)):
        return None
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.median(diagonal[diagonal > 0])))
    hessian = hessian * scale * scale[:, None] + RIDGE * np.eye(len(u))
    if not len(slacks):
        direction = -scale * np.linalg.solve(hessian, scale * gradient)
        if np.all((u + direction >= flat.lower) & (u + direction <= flat.upper)):
            return direction, slacks
    peaks = np.abs(rows * scale).max(axis=1, initial=0)
    peaks[peaks == 0] = 1
    size = max(np.abs(scale * gradient).max(), np.max(-slacks / peaks, initial=0)) or 1.0
    form = Hessian(np.zeros(len(u)), everything, Dense.of(hessian))
    model = replace(
        flat,
        objective=Quadratic(form, scale * gradient / size, 0.0),
        matrix=Matrix(sparse.csr_array(rows * scale / peaks[:, None])),
        constant=slacks / (peaks * size),
        lower=(flat.lower - u) / (scale * size),
        upper=(flat.upper - u) / (scale * size),
    )
    tolerance = Options.tolerance if any(each.loss.squared for each in losses) else 1e-5
    ending, step, y = minimise(model, Options(tolerance, 2 * MAX_STEPS), deadline)
    if ending in ("infeasible", "unbounded") or not np.isfinite(step).all():
        return None
    return step * scale * size, y * size / peaks


def _search(
    flat: Flat, losses: list[Smoothed], u: Array, direction: Array, y: Array, longest: float
) -> float:
    """A length at which the Lagrangian has about stopped falling. The losses are left there."""
    prices = y * np.any([each.budgets != 0 for each in losses], axis=0)
    linear = float((flat.objective.gradient(u) - flat.matrix.tdot(prices)) @ direction)
    curve = float(flat.objective.hessian.dot(direction) @ direction)
    first = linear + sum(each.slope() for each in losses)
    low, high, length = (0.0, first), (longest, np.inf), longest
    for tries in range(1, MAX_TRIES + 1):
        for each in losses:
            each.move(length)
        slope = linear + length * curve + sum(each.slope() for each in losses)
        level = slope <= -WOLFE * first and (length == longest or slope >= WOLFE * first)
        if level or not first < 0 or tries == MAX_TRIES:
            break
        # The secant, kept from the ends so that the bracket shrinks.
        low, high = ((length, slope), high) if slope < 0 else (low, (length, slope))
        length = low[0] + (high[0] - low[0]) * np.clip(low[1] / (low[1] - high[1]), 0.3, 0.7)
    return length
