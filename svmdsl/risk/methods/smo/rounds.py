"""One stage of decomposition, as in SVMlight and ThunderSVM.

Round by round, the most violating variables are solved for. The gradient follows, perhaps in
float32, and only for the variables that may yet move. The coupling rows are in an augmented
Lagrangian, whose multipliers are updated after each round.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.methods.smo import loops
from svmdsl.risk.methods.smo.block import Subproblem
from svmdsl.risk.methods.smo.box import BoxQP

WORKING_SET, LARGEST_SET, SWEEPS = 256, 2048, 12
"""The usual and the largest size of the working set. It doubles whenever it has passed over the
active variables SWEEPS times. Once it cannot, the stage ends after three times as many."""

FRESH, FRESH_SHARE = 32, 1 / 128
"""If the kernel holds its rows, each variable that joins the set may cost a row. So only FRESH join
to rise and as many to fall, with this share of all the variables and a quarter of those kept."""

MANY = 8000
"""With more variables, a round costs more to choose than to solve, so the set starts doubled."""

ROUND = 0.03
"""The share of the violation that a round leaves in its set."""

SHRINK_AFTER, SHRINK_TO = 8, 0.9
"""Shrinking sets aside the variables that seem to stay on their bounds. From a cold start it waits
for SHRINK_AFTER rounds, and it is done only if it leaves under the share SHRINK_TO."""

PENALTY = 0.3
"""The penalty on the coupling rows, as a share of the mean curvature. More shortens the steps."""


class Unbounded(Exception):
    """The dual is unbounded along the direction that is this exception's argument."""


@dataclass(eq=False)
class Active:
    """The variables that may yet move, with what a round needs of each."""

    places: Array
    gradient: Array
    x: Array
    lower: Array
    upper: Array
    group: Array
    coupling: Array
    """The coupling rows' coefficients, with a row for each variable."""

    @staticmethod
    def of(box: BoxQP, x: Array, gradient: Array) -> Active:
        parts = gradient.copy(), x.copy(), box.lower, box.upper, box.group, box.coupling.T
        return Active(np.arange(len(x)), *parts)

    def __len__(self) -> int:
        return len(self.places)

    def take(self, which: Array) -> Active:
        return Active(*[each.take(which, axis=0) for each in vars(self).values()])

    @property
    def state(self) -> tuple[Array, Array, Array, Array]:
        """The point, the bounds and the groups, as the compiled loops take them."""
        return self.x, self.lower, self.upper, self.group

    def free(self) -> Array:
        """Return the variables that are off their bounds, with another of their group."""
        return loops.free(*self.state)


class Optimality(NamedTuple):
    """The optimality (KKT) conditions of each group, at one point."""

    multipliers: Array
    """The multipliers of the coupling rows."""
    slopes: Array
    """The gradient of the augmented Lagrangian."""
    violation: float
    """The gap in slope of the maximal violating pair, which is 0 at an optimum."""
    levels: Array
    """For each group, the slope midway between its least of a variable that can rise and its
    greatest of one that can fall."""
    extremes: Array
    """The variables that have those slopes, or -1."""


class Rounds:
    """The rounds of a solve, which move x and the coupling rows' multipliers in place."""

    def __init__(self, box: BoxQP, x: Array, multipliers: Array, deadline: Deadline) -> None:
        self.box, self.x, self.multipliers, self.deadline = box, x, multipliers, deadline
        self.size = WORKING_SET * (2 if len(x) > MANY else 1)

    @property
    def is_held(self) -> bool:
        """Whether the kernel holds its rows."""
        return self.box.hessian.gram.held is not None

    @cached_property
    def penalties(self) -> Array:
        """The penalty on each coupling row."""
        squares = self.box.coupling**2
        typical = squares.sum(axis=1) / np.maximum(np.count_nonzero(squares, axis=1), 1)
        curvature = self.box.hessian.diagonal.mean() or 1.0
        return PENALTY * curvature / np.where(typical > 0, typical, 1)

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def noise(self) -> float:
        """Return the rounding error of the gradient at this point."""
        size = 0.0
        if np.count_nonzero(self.x):
            diagonal = np.abs(self.box.hessian.diagonal)
            size = np.sqrt(diagonal.max() * (diagonal @ self.x**2))
        return ROUNDING * (np.abs(self.box.linear).max() + size)

    def optimality(self, active: Active) -> Optimality:
        """Return the optimality conditions of the active variables."""
        multipliers, slopes = self.multipliers, active.gradient
        if len(multipliers):
            multipliers = multipliers - self.penalties * self.box.residual(self.x)
            slopes = slopes - active.coupling @ multipliers
        found = loops.extremes(slopes, *active.state, len(self.box.totals))
        return Optimality(multipliers, slopes, *found)

    def descend(
        self, gradient: Array, tolerance: float, dtype: type, cold: bool, updates: bool = True
    ) -> Active:
        """Run rounds until the violation is within the tolerance. Return the variables that were
        active to the end, with their gradient as it was updated.

        Without `updates`, the multipliers of the coupling rows stay as they are.
        """
        active = Active.of(self.box, self.x, gradient)
        kept, sweeps, places, last = active.free(), 0.0, active.places, None
        for number in count():
            optimality = self.optimality(active)
            violation = optimality.violation
            if not violation > tolerance or self.deadline.passed or sweeps > 3 * SWEEPS:
                break
            if sweeps > SWEEPS and self.size < min(LARGEST_SET, len(active)):
                sweeps, self.size = 0.0, 2 * self.size
            gains = loops.gains(optimality.slopes, *active.state, optimality.levels)
            may_shrink = not self.is_held and (number >= SHRINK_AFTER or not cold)
            if may_shrink and len(active) > self.size:
                near = np.maximum(*gains) >= -violation * (0.5 if cold else 1)
                if np.count_nonzero(near) < SHRINK_TO * len(active):
                    near = loops.movable(near, active.group)
                    kept = np.flatnonzero(np.isin(near, kept, kind="table"))
                    active = active.take(near)
                    continue
            chosen, is_complete = self._chosen(active, gains, optimality, kept)
            part, slopes = active.take(chosen), optimality.slopes[chosen]
            is_whole = len(chosen) == len(active)
            if last is None or places.tobytes() != part.places.tobytes():
                places, last = part.places, self._subproblem(part, slopes)
            aim = max(tolerance / 2, 0.0 if is_complete else ROUND * violation)
            x = last[1].minimum(slopes, part.x, aim, self.deadline)
            self.x[part.places] = active.x[chosen] = x
            if updates and len(self.multipliers):
                self.multipliers -= self.penalties * self.box.residual(self.x)
            change = x - part.x
            if not len(moved := change.nonzero()[0]):
                break
            if is_whole:
                active.gradient[chosen] += change @ last[0]
            else:
                step = active.places, chosen[moved], change[moved], dtype, self.deadline
                active.gradient += self.box.hessian.partial_dot(*step)
            part.x[:] = x
            kept = chosen[part.free()]
            sweeps += len(chosen) / len(active)
            if sweeps > 1:  # The variables may have grown, and the rounding with them.
                tolerance = max(tolerance, self.noise() / 16)
        return active

    def _chosen(
        self, active: Active, gains: Array, optimality: Optimality, kept: Array
    ) -> tuple[Array, bool]:
        """Return the working set, sorted by group, and whether it has every violating pair. It
        keeps some or all of the free variables of the last set."""
        if self.is_held:
            room = min(4 * self.size, LARGEST_SET)
            fresh = min(FRESH + int(FRESH_SHARE * len(active)) + len(kept) // 4, self.size)
        else:
            room = self.size // 2
            fresh = (self.size - min(len(kept), room)) // 2
        if len(active) <= 1.6 * (min(len(kept), room) + 2 * fresh):
            kept = np.arange(len(active))
        elif len(kept) > room:
            kept = self.random.permutation(kept)[:room]
        ends = optimality.violation, optimality.extremes
        return loops.working_set(gains, *ends, active.group, kept, fresh)

    def _subproblem(self, part: Active, slopes: Array) -> tuple[Array, Subproblem]:
        """Return the Hessian of these variables, and their problem with the coupling rows
        penalised."""
        penalised = hessian = self.box.hessian.block(part.places, self.deadline)
        if len(self.multipliers):
            penalised = np.dot(part.coupling * self.penalties, part.coupling.T)
            penalised += hessian
        block = Subproblem(penalised, part.lower, part.upper, part.group)
        sides = [np.flatnonzero(side[part.places]) for side in self.box.unbounded_sides]
        if sides and (pair := block.unbounded_pair(slopes, *sides)) is not None:
            ray = np.zeros(len(self.x))
            ray[part.places[pair]] = 1, -1
            raise Unbounded(ray)
        return hessian, block
