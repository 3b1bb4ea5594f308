"""The working set for a dense Hessian, as in a kernel's dual: most variables end on a bound.

Greedy coordinate descent, with the few equality rows in an augmented Lagrangian, shows which. Those
are held there, the solver gets the others, and any held variable that then pulls inwards is let go.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmdsl import progress
from svmdsl.problem import (
    Answer,
    Array,
    Dense,
    Expression,
    Flat,
    Grid,
    Problem,
    Rows,
    Variables,
    flatten,
)
from svmdsl.solving.threads import threads_for

SUMMARY = "hold the variables that rest on their bounds, solve for the others, and check them all"

LEAST_COLUMNS = 400
MAX_ROWS = 8
SWEEPS = 30
"""Descent stops after this many steps a variable."""

ROUNDS = 6
MOST = 0.7


def applies(problem: Problem) -> bool:
    if problem.width < LEAST_COLUMNS or problem.height > MAX_ROWS or problem.cones:
        return False
    if problem.has_integers or problem.has_quadratic_rows:
        return False
    flat = flatten(problem)
    hessian = flat.objective.hessian
    dense = hessian.matrix.is_dense and len(hessian.columns) == problem.width
    return dense and bool(flat.equal.all() and np.all(hessian.full_diagonal() > 0))


def claim(problem: Problem, solve: Callable[[Problem], Answer], deadline: float) -> Answer | None:
    """An unchecked answer to the whole problem, or None if too few variables rest on bounds."""
    flat = flatten(problem)
    rows = flat.matrix.dense(np.arange(problem.width))
    progress.report("finding the variables that rest on their bounds")
    x, reduced = _descend(flat, rows, deadline)
    inside = (x > flat.lower) & (x < flat.upper)
    doubt = np.where(inside, 0, np.abs(reduced))
    free = doubt <= np.sort(doubt)[min(len(x) - 1, int(1.3 * inside.sum()) + 30)]
    for _ in range(ROUNDS):
        if free.mean() > MOST:
            break
        progress.report(f"solving for {free.sum():,} variables")
        part = _held(flat, rows, x, np.flatnonzero(free))
        with threads_for(part.coefficients):
            answer = solve(part)
        if answer.status != "optimal" or answer.x is None or answer.duals is None:
            break
        x[free], y = answer.x["free"], answer.duals["rows"]
        reduced = flat.objective.gradient(x) - y @ rows
        pull = np.where(x <= flat.lower, -reduced, reduced) * ~free * (flat.lower < flat.upper)
        if pull.max() <= 1e-9 * np.abs(reduced).max():
            return replace(answer, x=flat.point(x), duals=flat.duals(y))
        free[np.argsort(np.where(free, np.inf, -pull))[: 2 * np.sum(pull > 0) + 20]] = True
    return None


def _descend(flat: Flat, rows: Array, deadline: float) -> tuple[Array, Array]:
    """A rough optimum, and the reduced costs there."""
    hessian = flat.objective.hessian.matrix
    assert isinstance(hessian, Dense)
    diagonal = flat.objective.hessian.full_diagonal()
    stiffness = 0.3 * diagonal.mean() / np.maximum((rows**2).max(axis=1), 1e-300)
    springs = np.ascontiguousarray((rows * stiffness[:, None]).T)
    root = np.sqrt(diagonal + np.sum(springs * rows.T, axis=1))
    x = np.clip(0, flat.lower, flat.upper)
    slope = flat.objective.gradient(x) + springs @ (rows @ x + flat.constant)
    # In units in which each variable's own curvature is 1, the best step is the gain's root.
    down, up, shrink = (flat.lower - x) * root, (flat.upper - x) * root, -1 / root
    step, batch, first = np.empty(len(x)), max(50, len(x) // 20), None
    for _ in range(SWEEPS * 20):
        for _ in range(batch):
            np.multiply(slope, shrink, out=step)
            np.minimum(np.maximum(step, down, out=step), up, out=step)
            high, low = step.argmax(), step.argmin()
            j = high if step[high] > -step[low] else low
            move = step[j] / root[j]
            down[j] -= step[j]
            up[j] -= step[j]
            x[j] = flat.lower[j] if down[j] == 0 else flat.upper[j] if up[j] == 0 else x[j] + move
            slope += (move * hessian.scale[j]) * hessian.matrix[j] + (move * springs[j]) @ rows
        nudge = springs @ (rows @ x + flat.constant)
        slope += nudge
        largest = max(abs(step[j]), np.abs(nudge * shrink).max())
        first = first or largest
        if not largest > 1e-3 * first or time.perf_counter() >= deadline:
            break
    return x, slope


def _held(flat: Flat, rows: Array, x: Array, free: Array) -> Problem:
    """The problem in the free variables, with the others where they are."""
    others = x.copy()
    others[free] = 0
    block = Variables("free", Grid.plain(len(free)), flat.lower[free], flat.upper[free])
    z, zeros = block.expression, np.zeros(len(free))
    curve = Expression(zeros, {"free": Dense.of(flat.objective.hessian.block(free))})
    objective = Expression.product(z, curve, Dense.of(zeros[None, :] + 0.5))
    objective += z.mapped_by(Dense.of(flat.objective.gradient(others)[None, free]))
    body = z.mapped_by(Dense.of(rows[:, free])) + (rows @ others + flat.constant)
    problem = Problem({}, {}, {}, objective + flat.objective.value(others))
    return problem.including(block, Rows("rows", body, "==", Grid.plain(len(rows))))
