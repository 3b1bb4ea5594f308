"""A small step that removes the residuals of some equations, and keeps each value in its range.

It corrects points and multipliers alike. Each value moves in proportion to its distance from its
limits. So zeros stay exact, and an equation among tiny terms is met as closely, for its size, as
one among large terms.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify.recovery import tangents
from svmdsl.certify.systems import SMALL, block_of, least_change
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

ROUNDS = 12
"""The most corrections. One is usual, and more are needed where values run into their limits."""

NEAR = 1e-6
"""An inequality that holds by less than this share of its terms is kept in the equations."""

REACH = 1000
"""Mending one row may move another by this many times the miss."""

RELUCTANCE = 1e-6
"""How freely a value that has no room leaves its limit, beside one that has room."""


@dataclass(frozen=True, eq=False)
class Moves:
    """Values that a correction may change. `block` has a row for each value, which is what a unit
    of it adds to the equations. `down` and `up` are how far each may move."""

    block: Any
    down: Array
    up: Array
    size: Array
    """The value's own size, which is all the room that it is given at first."""
    usual: Array | float
    """The size of values like it."""


@dataclass(frozen=True, eq=False)
class Equations:
    """The conditions `value == 0`, or where a sign is given, `sign * value >= 0`."""

    value: Array
    signs: Array
    size: Array
    """The size of each equation's terms."""
    tolerance: Array

    @property
    def residual(self) -> Array:
        return np.where(self.signs * self.value > 0, 0, self.value)

    def is_settled(self, rounds: int, sizes: Array, deadline: Deadline) -> bool:
        """Return whether the equations are met, or are beyond mending. After two rounds, a residual
        that can be removed is tiny beside the largest of the `sizes`, since later rounds only
        settle equations among small terms."""
        missed = np.abs(self.residual)
        is_far = missed.max(initial=0) > NEAR * sizes.max(initial=0)
        hopeless = rounds >= 2 and (deadline.passed or is_far)
        return bool(hopeless or np.all(missed <= self.tolerance))

    def margins(self) -> Moves:
        """Return the slack of each inequality, as a value that a correction may change."""
        places = np.flatnonzero(self.signs)
        signs, size = self.signs[places], self.size[places]
        spare, shape = np.maximum(signs * self.value[places], 0), (len(places), len(self.signs))
        block = sparse.csr_array((-signs, (np.arange(len(places)), places)), shape=shape)
        usual = np.where(size > 0, size, self.size.max(initial=0) or 1.0)
        return Moves(block, spare, np.full(len(places), np.inf), spare, usual)


def correction(system: Equations, parts: list[Moves], deadline: Deadline) -> list[Array] | None:
    """Return a step for each part, so that together they meet the equations as nearly as their
    ranges allow. Return None if that gains nothing, or there is no time."""
    parts, target = [*parts, system.margins()], -system.residual
    first, *others = (len(part.size) for part in parts)
    if sparse.issparse(parts[0].block) or sum(others) > first + np.sqrt(SMALL):
        block = sparse.vstack([sparse.csr_array(part.block) for part in parts], format="csr")
    else:
        block = np.vstack([as_dense(p.block) for p in parts])
    ranges = [np.broadcast_arrays(p.down, p.up, p.size, p.usual) for p in parts]
    down, up, size, usual = np.hstack(ranges)
    weights = np.minimum(np.minimum(down, up), size)
    step, held = np.zeros(len(size)), np.zeros(len(size), dtype=bool)
    left, goal = target, system.tolerance + 1e-3 * np.abs(target)
    for _ in range(6):
        if (more := least_change(block, np.where(held, 0, weights), left, deadline)) is None:
            break
        unmet = left - more @ block
        unmet[np.abs(unmet) <= goal] = 0
        held |= (step + more < -down) | (step + more > up)
        step = np.clip(step + more, -down, up)
        left = target - step @ block
        if np.all(np.abs(left) <= goal):
            break
        # Values on a limit are let go where that helps an equation that the rest cannot meet.
        pull = block @ np.sign(unmet)
        room = np.where(pull > 0, up - step, np.where(pull < 0, down + step, 0))
        weights = np.maximum(weights, RELUCTANCE * np.minimum(room, usual))
        held &= room == 0
    ends = np.cumsum([len(part.size) for part in parts])
    return np.split(step, ends)[:-2] if step.any() else None


def moved(values: Array, step: Array) -> Array:
    """Return the sum, with exact zeros where it is only what rounding left of a cancellation."""
    total = values + step
    noise = np.maximum(1e-6 * np.abs(values), 1e-16 * np.abs(total).max(initial=0))
    return np.where(np.abs(total) > noise, total, 0)


def restore(whole: Flat, x: Array, deadline: Deadline) -> Array:
    """Return a point near x that meets each row to rounding, or the nearest to that which was
    reached."""
    columns = np.flatnonzero(whole.lower < whole.upper)
    for rounds in range(ROUNDS):
        flat = tangents(whole, whole.slacks(x), 0.0)[0]
        s, size = flat.slacks(x), flat.matrix.absolute_dot(x) + np.abs(flat.constant)
        missed = np.where(flat.equal, np.abs(s), -s).max(initial=0)
        rows = np.flatnonzero(flat.equal | (s <= np.maximum(NEAR * size, REACH * missed)))
        tolerance = ROUNDING / 2 * size + RELATIVE / 1000 * np.abs(flat.constant)
        system = Equations(s[rows], 1.0 * ~flat.equal[rows], size[rows], tolerance[rows])
        if deadline.passed or system.is_settled(rounds, size, deadline):
            break
        block = block_of(flat.matrix, rows, columns).T
        down, up = (x - flat.lower)[columns], (flat.upper - x)[columns]
        moves = Moves(block, down, up, np.abs(x[columns]), np.abs(x).max(initial=0) or 1.0)
        if (steps := correction(system, [moves], deadline)) is None:
            break
        x = x.copy()
        x[columns] = np.clip(moved(x[columns], steps[0]), flat.lower[columns], flat.upper[columns])
    return x
