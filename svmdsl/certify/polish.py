"""Polishing: solving the optimality conditions exactly on the rows and bounds that are active.

From a point near the optimum, each step heads for the exact solution on the present active set.
It stops early where a row, a bound or a multiplier's sign would break, and that one changes sides.
"""

from __future__ import annotations

import numpy as np

from svmdsl.certify.newton import newton_step
from svmdsl.certify.slacks import Slacks
from svmdsl.certify.systems import CHEAP, RATE
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

NOISE = 1e-13
MAX_STEPS = 25

MAX_WORK = 3e10
"""The most arithmetic that a polish may spend on factorising."""


def polish(
    slacks: Slacks, x: Array, y: Array, deadline: Deadline, effort: float = 1.0
) -> tuple[Array, Array] | None:
    """Return the exact optimum and its multipliers, or None if they are not reached."""
    flat = slacks.flat
    if flat.cones or deadline.passed:
        return None
    active, side = active_set(flat, x, y)
    budget, settled = MAX_WORK * effort, False
    for left in range(int(MAX_STEPS * effort), 0, -1):
        x = np.where(side < 0, flat.lower, np.where(side > 0, flat.upper, x))
        y = np.where(active, y, 0)
        step = newton_step(slacks, x, y, active, side == 0, min(budget, RATE * deadline.left))
        if step is None or deadline.passed:
            break
        dx, dy, work = step
        budget -= work
        share, rows, columns, broken = _blocking(flat, x, y, dx, dy, active, side)
        if work > CHEAP and broken > left:
            break
        x, y = np.clip(x + share * dx, flat.lower, flat.upper), y + share * dy
        if share == 1 and settled:  # the second full step takes out the rounding of the first
            return x, y
        settled = share == 1
        active = active ^ rows
        side = np.where(columns, np.where(side == 0, np.sign(dx), 0), side)
    return (x, y) if settled else None


def active_set(flat: Flat, x: Array, y: Array) -> tuple[Array, Array]:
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


def _blocking(
    flat: Flat, x: Array, y: Array, dx: Array, dy: Array, active: Array, side: Array
) -> tuple[float, Array, Array, int]:
    """Return the share of the step that can be taken, the rows and variables that stop it there,
    and how many the whole step would break."""
    largest = max(np.abs(x).max(initial=0), 1.0)
    heaviest = np.abs(y).max(initial=0)
    rows = _shares(
        np.where(active, y, flat.slacks(x)),
        np.where(active, dy, flat.matrix.dot(dx)),
        NOISE * np.where(active, heaviest, largest),
    )
    rows[flat.equal] = np.inf
    reduced = flat.objective.gradient(x) - flat.matrix.tdot(y)
    change = flat.objective.hessian.dot(dx) - flat.matrix.tdot(dy)
    columns = _shares(
        np.where(side == 0, np.where(dx < 0, x - flat.lower, flat.upper - x), -side * reduced),
        np.where(side == 0, -np.abs(dx), -side * change),
        NOISE * np.where(side == 0, largest, np.abs(flat.objective.linear) + heaviest),
    )
    columns[flat.lower == flat.upper] = np.inf
    share = min(1.0, rows.min(initial=1), columns.min(initial=1))
    reach = share * (1 + 1e-9) if share < 1 else -1
    return share, rows <= reach, columns <= reach, int(np.sum(rows < 1) + np.sum(columns < 1))


def _shares(value: Array, change: Array, noise: Array) -> Array:
    """For values that must not go below 0, the share of the change at which each gets there."""
    breaks = (value + change < -noise) & ((change < 0) | (value < -noise))
    shares = np.divide(np.maximum(value, 0), -change, out=np.zeros(len(value)), where=change < 0)
    return np.where(breaks, shares, np.inf)
