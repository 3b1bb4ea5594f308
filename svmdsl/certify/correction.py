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

from svmdsl.certify.systems import SMALL, least_change
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense

ROUNDS = 12
"""The most corrections. One is usual, and more are needed where values run into their limits."""

NEAR = 1e-6
"""An inequality that holds by less than this share of its terms is kept in the equations."""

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
    usual: Array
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

    @property
    def is_met(self) -> bool:
        return bool(np.all(np.abs(self.residual) <= self.tolerance))

    def is_hopeless(self, rounds: int, largest: float, deadline: Deadline) -> bool:
        """Return whether to give up. After two rounds, any residual that can be removed is tiny
        beside the largest terms, since later rounds only settle equations among small ones."""
        return rounds >= 2 and (deadline.passed or np.abs(self.residual).max() > NEAR * largest)

    def margins(self) -> Moves:
        """Return the slack of each inequality, as a value that a correction may change."""
        places = np.flatnonzero(self.signs)
        signs, size = self.signs[places], self.size[places]
        spare, shape = np.maximum(signs * self.value[places], 0), (len(places), len(self.signs))
        block = sparse.csr_array((-signs, (np.arange(len(places)), places)), shape=shape)
        usual = np.where(size > 0, size, self.size.max() or 1.0)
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
    down, up, size, usual = np.hstack([[p.down, p.up, p.size, p.usual] for p in parts])
    weights = np.minimum(np.minimum(down, up), size)
    step, held = np.zeros(len(size)), np.zeros(len(size), dtype=bool)
    left, goal = target, system.tolerance + 1e-3 * np.abs(target)
    for _ in range(6):
        more = least_change(block, np.where(held, 0, weights), left, deadline)
        if more is None:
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
