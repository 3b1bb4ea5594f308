"""Polishing: solving the optimality conditions exactly on the rows and bounds that are active.

From a point near the optimum, each step heads for the exact solution on the present active set.
It stops early where a row, a bound or a multiplier's sign would break, and that one changes sides.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify.multipliers import slack_entries
from svmdsl.certify.systems import CHEAP, RATE, solve_symmetric
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

NOISE = 1e-13
MAX_STEPS = 25

MAX_WORK = 3e10
"""The most arithmetic that a polish may spend on factorising."""

REGULARISATION = 1e-12
"""This is added to the diagonal, so that a degenerate active set steps to a nearby solution."""

DENSE = 400
"""A system up to this size is factorised as dense."""


def polish(
    flat: Flat, x: Array, y: Array, deadline: Deadline, effort: float = 1.0
) -> tuple[Array, Array] | None:
    """Return the exact optimum and its multipliers, or None if they are not reached."""
    if flat.cones or deadline.passed:
        return None
    active, side = _active_set(flat, x, y)
    budget, settled = MAX_WORK * effort, False
    for left in range(int(MAX_STEPS * effort), 0, -1):
        x = np.where(side < 0, flat.lower, np.where(side > 0, flat.upper, x))
        y = np.where(active, y, 0)
        step = _newton_step(flat, x, y, active, side == 0, min(budget, RATE * deadline.left))
        if step is None or deadline.passed:
            break
        dx, dy, work = step
        budget -= work
        shares = _shares(flat, x, y, dx, dy, active, side)
        if work > CHEAP and np.sum(shares < 1) > left:
            break
        share = shares.min(initial=1)
        x, y = np.clip(x + share * dx, flat.lower, flat.upper), y + share * dy
        if share == 1 and settled:  # the second full step takes out the rounding of the first
            return x, y
        settled = share == 1
        rows, columns = np.split((shares <= share * (1 + 1e-9)) & (not settled), [len(y)])
        active = active ^ rows
        side = np.where(columns, np.where(side == 0, np.sign(dx), 0), side)
    return (x, y) if settled else None


def _active_set(flat: Flat, x: Array, y: Array) -> tuple[Array, Array]:
    """Return the active rows, and for each variable the bound that it is on: -1, +1 or 0 for
    neither.

    Of a slack and its multiplier, each against its own scale, the smaller is taken to be zero.
    """
    heaviest = np.full(len(y), 1e-4 * (np.abs(y).max(initial=0) or 1))
    for place in flat.rows.values():
        heaviest[place] = np.maximum(heaviest[place], np.abs(y[place]).max(initial=0))
    active = flat.equal | (flat.slacks(x) < y / heaviest)
    gradient = flat.objective.gradient(x)
    size = np.abs(gradient) + np.abs(flat.objective.linear) + flat.matrix.power_tdot(np.abs(y))
    reduced = (gradient - flat.matrix.tdot(y)) / np.where(size > 0, size, 1)
    reach = reduced * np.minimum(flat.upper - flat.lower, 1)
    return active, np.select([x - flat.lower <= reach, flat.upper - x <= -reach], [-1, 1])


def _shares(
    flat: Flat, x: Array, y: Array, dx: Array, dy: Array, active: Array, side: Array
) -> Array:
    """Return, for each row and then each variable, the share of the step at which it must change
    sides. That is where its multiplier falls to 0 if it is active, and otherwise its slack. The
    share is infinite if the whole step can be taken."""
    largest, heaviest = np.abs(x).max(initial=1), np.abs(y).max(initial=0) or 1.0
    reduced = flat.objective.gradient(x) - flat.matrix.tdot(y)
    turn = flat.objective.hessian.dot(dx) - flat.matrix.tdot(dy)
    held, room = np.append(active, side != 0), np.where(dx < 0, x - flat.lower, flat.upper - x)
    value = np.where(held, np.append(y, -side * reduced), np.append(flat.slacks(x), room))
    change = np.where(held, np.append(dy, -side * turn), np.append(flat.matrix.dot(dx), -abs(dx)))
    costs = np.append(np.zeros(len(y)), np.abs(flat.objective.linear))
    noise = NOISE * np.where(held, heaviest + costs, largest)
    breaks = (value + change < -noise) & ((change < 0) | (value < -noise))
    shares = np.divide(np.maximum(value, 0), -change, out=np.zeros(len(value)), where=change < 0)
    return np.where(breaks & ~np.append(flat.equal, flat.lower == flat.upper), shares, np.inf)


def _newton_step(
    flat: Flat, x: Array, y: Array, active: Array, free: Array, budget: float
) -> tuple[Array, Array, float] | None:
    """Return dx, dy and the work spent, for these active rows and free columns. Return None if the
    work would be over the budget.

        H dx - Aᵀ dy = -r,    A dx = -s

    A slack and one of its rows settle each other, so those pairs are eliminated first. What is left
    is about as large as the shared variables and the rows that lie on the margin.
    """
    hessian = flat.objective.hessian
    paired_rows, paired, pivots = _pairs(flat, active, free)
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
    if (solution := _solve(H, A, top, -s[rows] - ties @ shift)) is None:
        return None

    dx, dy = np.zeros(len(x)), np.zeros(len(y))
    dx[columns], dy[rows] = solution
    dx[paired] = shift + follow @ dx[columns]
    dy[paired_rows] = (r[paired] + curvature * dx[paired] - ties.T @ dy[rows]) / pivots
    return dx, dy, work


def _pairs(flat: Flat, active: Array, free: Array) -> tuple[Array, Array, Array]:
    """Return active rows, the free slack of each, and its coefficient. No slack is in two of the
    rows."""
    rows, columns, values = slack_entries(flat)
    found = np.flatnonzero(active[rows] & free[columns])
    for key in (columns, rows):
        found = found[np.unique(key[found], return_index=True)[1]]
    curved = flat.objective.hessian.diagonal[columns[found]] > 0
    if np.count_nonzero(free) - len(found) > max(DENSE, len(found)):
        found = found[~curved]  # on wide data, these would fill the whole Hessian
    square = flat.matrix.sparse()[rows[found]][:, columns[found]]
    found = found[np.bincount(square.indices, minlength=len(found)) == 1]
    return rows[found], columns[found], values[found]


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
    system, right = system * scale * scale[:, None], scale * np.append(top / level, bottom)
    if (solution := solve_symmetric(system, shift, right, pivoting=1e-4)) is None:
        return None
    return (scale * solution)[:width], -level * (scale * solution)[width:]
