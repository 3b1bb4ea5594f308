"""One stage of decomposition, as in SVMlight and ThunderSVM.

Round by round, the most violating variables are solved for. The gradient follows, perhaps in
float32, and only for the variables that may yet move. The coupling rows are in an augmented
Lagrangian, whose multipliers are updated after each round.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.methods.smo import loops
from svmdsl.risk.methods.smo.block import Subproblem
from svmdsl.risk.methods.smo.box import BoxQP

WORKING_SET, LARGEST_SET, SWEEPS = 256, 2048, 12
"""The first and the largest size of the working set. It doubles whenever it has passed over the
active variables SWEEPS times. Once it cannot, the stage ends after three times as many."""

MANY = 8000
"""With more variables, a round costs more to choose than to solve, so the set starts doubled."""

ROUND = 0.1
"""The share of the violation that a round leaves in its set."""

SHRINK_AFTER, SHRINK_TO = 8, 0.9
"""Shrinking sets aside the variables that seem to stay on their bounds. From a cold start it waits
for SHRINK_AFTER rounds, and it is done only if it leaves under the share SHRINK_TO."""

PENALTY = 0.3
"""The penalty on the coupling rows, as a share of the mean curvature. More shortens the steps."""


class Unbounded(Exception):
    """The dual is unbounded along the direction that is this exception's argument."""


@dataclass(frozen=True, eq=False)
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
        return Active(*(each[which] for each in vars(self).values()))

    @property
    def state(self) -> tuple[Array, Array, Array, Array]:
        """The point, the bounds and the groups, as the compiled loops take them."""
        return self.x, self.lower, self.upper, self.group

    def movable(self, marked: Array) -> Array:
        """Return the marked variables that share their group with another, as one cannot move
        alone."""
        places = np.flatnonzero(marked)
        return places[np.bincount(self.group[places])[self.group[places]] > 1]


@dataclass(frozen=True, eq=False)
class Optimality:
    """The optimality (KKT) conditions of each group, at one point."""

    multipliers: Array
    """The multipliers of the coupling rows."""
    slopes: Array
    """The gradient of the augmented Lagrangian."""
    ends: Array
    """Each group's least slope of a variable that can rise, and greatest of one that can fall."""
    extremes: Array
    """The variables that have those slopes, or -1."""

    @property
    def violation(self) -> float:
        """The gap in slope of the maximal violating pair, which is 0 at an optimum."""
        return max(float((self.ends[1] - self.ends[0]).max()), 0.0)


class Rounds:
    """The rounds of a solve, which move x and the coupling rows' multipliers in place."""

    def __init__(self, box: BoxQP, x: Array, multipliers: Array, deadline: Deadline) -> None:
        self.box, self.x, self.multipliers, self.deadline = box, x, multipliers, deadline
        squares = box.coupling**2
        typical = squares.sum(axis=1) / np.maximum(np.count_nonzero(squares, axis=1), 1)
        curvature = box.hessian.diagonal.mean() or 1.0
        self.penalties = PENALTY * curvature / np.where(typical > 0, typical, 1)
        self.size = WORKING_SET * (2 if len(x) > MANY else 1)
        self.random = np.random.default_rng(0)

    def optimality(self, active: Active) -> Optimality:
        """Return the optimality conditions of the active variables."""
        multipliers = self.multipliers - self.penalties * self.box.residual(self.x)
        slopes = active.gradient
        if len(multipliers):
            slopes = slopes - active.coupling @ multipliers
        ends, extremes = loops.extremes(slopes, *active.state, len(self.box.totals))
        return Optimality(multipliers, slopes, ends, extremes)

    def descend(
        self, gradient: Array, tolerance: float, dtype: type, cold: bool, updates: bool = True
    ) -> Active:
        """Run rounds until the violation is within the tolerance. Return the variables that were
        active to the end, with their gradient as it was updated.

        Without `updates`, the multipliers of the coupling rows stay as they are.
        """
        active, kept = Active.of(self.box, self.x, gradient), np.zeros(0, dtype=int)
        sweeps, held = 0.0, None
        for number in count():
            optimality = self.optimality(active)
            if not optimality.violation > tolerance or self.deadline.passed or sweeps > 3 * SWEEPS:
                break
            if sweeps > SWEEPS and self.size < min(LARGEST_SET, len(active)):
                sweeps, self.size = 0.0, 2 * self.size
            gains = loops.gains(optimality.slopes, *active.state, optimality.ends.mean(axis=0))
            if len(active) > self.size and (number >= SHRINK_AFTER or not cold):
                near = np.maximum(*gains) >= -optimality.violation * (0.5 if cold else 1)
                if np.count_nonzero(near) < SHRINK_TO * len(active):
                    near = active.movable(near)
                    kept = np.flatnonzero(np.isin(near, kept, kind="table"))
                    active = active.take(near)
                    continue
            chosen = self._chosen(active, gains, optimality.extremes, kept)
            part, whole = active.take(chosen), len(chosen) == len(active)
            if held is None or not np.array_equal(held[0], part.places):
                held = part.places, *self._subproblem(part, optimality.slopes[chosen])
            aim = max(tolerance / 2, 0.0 if whole else ROUND * optimality.violation)
            x = held[2].minimum(optimality.slopes[chosen], part.x, aim, self.deadline)
            self.x[part.places] = active.x[chosen] = x
            if updates:
                self.multipliers -= self.penalties * self.box.residual(self.x)
            change = x - part.x
            if not len(moved := np.flatnonzero(change)):
                break
            if whole:
                active.gradient[chosen] += change @ held[1]
            else:
                step = active.places, chosen[moved], change[moved], dtype, self.deadline
                active.gradient[:] += self.box.hessian.partial_dot(*step)
            free = chosen[part.movable((x > part.lower) & (x < part.upper))]
            kept = self.random.permutation(free)[: self.size // 2]
            sweeps += len(chosen) / len(active)
        return active

    def _chosen(self, active: Active, gains: Array, extremes: Array, kept: Array) -> Array:
        """Return the working set, sorted by group. It has the free variables kept from the last
        set, the best of the others to rise and to fall, the extremes of their groups, and the last
        variable, which has no bounds."""
        chosen = np.arange(len(active))
        if len(active) > 1.5 * self.size:
            gains[:, kept], fresh = -np.inf, (self.size - len(kept)) // 2
            chosen = np.concatenate([kept, *(_largest(each, fresh) for each in gains)])
            partners = extremes[:, active.group[chosen]]
            chosen = np.unique(np.concatenate([chosen, partners[partners >= 0], [len(active) - 1]]))
        return chosen[np.argsort(active.group[chosen], kind="stable")]

    def _subproblem(self, part: Active, slopes: Array) -> tuple[Array, Subproblem]:
        """Return the Hessian of these variables, and their problem with the coupling rows
        penalised."""
        penalised = hessian = self.box.hessian.block(part.places)
        if len(self.multipliers):
            penalised = np.dot(part.coupling * self.penalties, part.coupling.T)
            penalised += hessian
        block = Subproblem(penalised, part.lower, part.upper, part.group)
        rises, falls = (np.flatnonzero(side[part.places]) for side in self.box.unbounded_sides)
        if (pair := block.unbounded_pair(slopes, rises, falls)) is not None:
            ray = np.zeros(len(self.x))
            ray[part.places[pair]] = 1, -1
            raise Unbounded(ray)
        return hessian, block


def _largest(values: Array, count: int) -> Array:
    """Return the places of the `count` largest values. `argpartition` is many times slower where
    most values are -inf."""
    least = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > least)
    return np.append(above, np.flatnonzero(values == least)[: count - len(above)])
