"""The proximal Newton method, for penalties that hold weights at exactly 0.

It has the rounds of Newton's method, which round any kinks in the losses. The penalty is never
rounded: each step minimises it plus a quadratic `model` of the rest of the risk, in a working set
of `columns`. Those are the variables that are not 0, and those that most want to leave 0.

A variable with a square need only close the gap, but one with none must be balanced to rounding. So
the last step of an elastic net moves the intercept alone.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.features import ShiftedFeatures
from svmdsl.risk.gap import BALANCED, Certificate
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.line_search import LineSearch
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.proximal.columns import Columns
from svmdsl.risk.methods.proximal.model import QuadraticModel
from svmdsl.risk.methods.proximal.penalty import UNROUNDED, Penalty, sparse_penalties
from svmdsl.risk.methods.rows import converged, from_sample, sampling_error
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Iterate, Risk

LOOPS = "svmdsl.risk.methods.proximal.loops"

MANY_COLUMNS, MANY_DENSE_COLUMNS = 200, 500
"""With a kinked loss and fewer variables, a working set of columns saves little. The second number
is for data with more rows than columns."""

FIRST_COLUMNS = 100
"""So many variables may leave 0 in one step, or as many as have left it already."""

ROUGH = 0.1
"""A step leaves this share of its model's gradient, and less near the optimum."""

WEAKEST = 30.0
"""A penalty that is more than so many times too weak to hold every weight at 0 would let too many
in at once. So a kinked loss then starts more widely rounded."""

NEAR = 0.2
"""A round ends only once the gradient is this share of the penalty's slopes."""

NEXT_DECREMENT = 1e-3
"""The next decrement is taken to be this share of `abs(gradient) @ abs(x)`."""


def takes(risk: Risk) -> bool:
    """Whether the weights have such a penalty, and the features can be read by columns."""
    features = (each.features for cost in risk.costs for each in cost.design.products)
    if risk.kernel or any(isinstance(each, ShiftedFeatures) for each in features):
        return False
    picks = (risk.costs[k].design.picks[0] for k in sparse_penalties(risk))
    return any(risk.weights[pick.index].any() for pick in picks)


def is_quicker(risk: Risk) -> bool:
    """Whether the method takes the risk, and is likely to be quicker than rounding its penalty."""
    exact = [risk.costs[k] for k in sparse_penalties(risk)]
    penalised = sum(cost.size for cost in exact if cost.loss.slope_size < np.inf)
    if 2 * penalised < np.sum(risk.weights) or not takes(risk):
        return False
    rest = [cost for cost in risk.costs if cost not in exact]
    if not (kinked := [cost for cost in rest if cost.loss.is_kinked]):
        return True
    has_more_rows = any(cost.size > risk.width for cost in rest)
    is_wide = risk.width >= (MANY_DENSE_COLUMNS if has_more_rows else MANY_COLUMNS)
    return is_wide and not (any(map(risk.is_penalty, kinked)) or sampling_error(risk))


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """Run the method that `--solver proximal` names."""
    start = start or from_sample(minimise, risk, job) or Iterate(np.zeros(risk.width))
    return converged(ProximalNewton(risk, start, job), job)[0]


class ProximalNewton(Newton):
    """Newton's method with proximal steps. The penalty's multipliers are always the subgradient
    that comes nearest to balancing the `rest` of the risk."""

    name = "proximal"

    def __init__(self, risk: Risk, start: Iterate, job: Job) -> None:
        self.exact, scales = sparse_penalties(risk), Scales.of(risk)
        self.others = [k for k in range(len(risk.costs)) if k not in self.exact]
        self.rest = rest = replace(risk, costs=tuple(risk.costs[k] for k in self.others))
        self.penalty, self.columns = Penalty.of(risk, self.exact), Columns(rest.costs)
        first = [c.loss.slopes(c.offset, s) for c, s in zip(risk.costs, scales.steps, strict=True)]
        slopes = rest.gradient(0 * start.x, [first[k] for k in self.others])
        excess = max(1.0, self.penalty.weakness(slopes) / WEAKEST)
        steps = [UNROUNDED if k in self.exact else s / excess for k, s in enumerate(scales.steps)]
        scales = replace(scales, steps=steps, proximal=scales.proximal / excess)
        super().__init__(risk, scales, start, job.deadline, job.tolerance)
        self.is_smooth = not any(cost.loss.is_kinked for cost in rest.costs)
        squares = np.sum([cost.design.mean_squares for cost in rest.costs], axis=0)
        self._sizes = np.sqrt(np.where(squares > 0, squares, squares.max() or 1.0))

    def round(self, exactly: bool = False, region: float = np.inf) -> Certificate:
        found = super().round(exactly, region)
        self.movement = np.inf  # A working set of rows would be solved with the penalty rounded.
        self.tolerance /= 100  # If another round is needed, this one stopped too soon.
        return found

    def _differentiate(self) -> None:
        """Choose the penalty's multipliers, and measure the gradient that they leave: as an error
        beside the losses' multipliers, and as an imbalance beside the penalty's. Once the variables
        with a square are within the tolerance, only the others have an error."""
        if self.is_smooth:  # With no multipliers to settle, the pull only damps each step.
            self._centre = self.x
        drawn, given = self._pull * (self.x - self._centre), self.multipliers
        self._slopes = self.rest.gradient(self.x, [given[k] for k in self.others]) + drawn
        left = self._slopes.copy()
        for k in self.exact:
            (pick,) = self.risk.costs[k].design.picks
            self.scores[k] = z = pick.scale * self.x[pick.index]
            wanted = z * UNROUNDED - left[pick.index] / pick.scale
            given[k] = self.losses[k].slopes(wanted, 1.0)
            pick.scatter(pick.scale * given[k], left)
        self._gradient, self._left = left - drawn, np.abs(left) / self._sizes
        ridge, free = self.risk.ridge, self.risk.free
        gap = np.sum(left**2 / ridge, where=~free) if self.is_smooth else 0
        self._enough = np.sqrt(self.tolerance / 2 * (ridge @ self.x**2) / gap) if gap else 0.0
        """The share of their gradient that the variables with a square may keep."""
        self._left *= free | (self._enough < 1)
        self._error = self._left.max() / (sum(np.abs(given[k]).sum() for k in self.others) or 1.0)
        held = np.abs((left - self._slopes) / self._sizes).max()
        self._imbalance = self._left.max() / held if held else 0.0

    def _working_set(self) -> Array:
        """Return the variables of the next step, a group at a time."""
        owners, chosen = self.penalty.norm.owners, self.penalty.is_absent.copy()
        is_used = (self.x != 0) & (self.risk.free | (self._enough < 1))
        chosen[owners[is_used]] = True
        entering = np.flatnonzero((self._left > 0) & ~chosen[owners])
        if len(entering) > (most := max(FIRST_COLUMNS, int(is_used.sum()))):
            entering = entering[np.argpartition(-self._left[entering], most)[:most]]
        chosen[owners[entering]] = True
        variables = np.flatnonzero(chosen[owners])
        return variables[np.argsort(owners[variables], kind="stable")]

    def _step(self) -> tuple[float, float]:
        """Take a proximal Newton step. Return its decrement, and an estimate of the next."""
        error, self._moves = self._error, []
        if not error > 0:
            return 0.0, 0.0
        variables = self._working_set()
        states: list[list[Any]] = [self.losses, self._points, self._steps, self.multipliers]
        losses, points, steps, last = ([each[k] for k in self.others] for each in states)
        curvatures = [f.curvature(v, s) for f, v, s in zip(losses, points, steps, strict=True)]
        x, slopes, ridge = self.x[variables], self._slopes[variables], self.risk.ridge[variables]
        pull = self._pull[variables] * (min(error, 1) if self.is_smooth else 1)
        diagonal = ridge + pull + np.abs(self.scales.damping * self._gradient)[variables]
        penalty, hessian = self.penalty.take(variables), self.columns.hessian(curvatures, variables)
        share = min(
            ROUGH, max(error**0.5, BALANCED / 10 / error, self._enough / 3 * (self._enough < 1))
        )
        model = QuadraticModel(*hessian, diagonal, slopes, penalty, x, self.is_smooth)
        moved = model.minimum(share, self.deadline)
        step, rise = moved - x, penalty.rise(x, moved)
        if not 0 < (decrement := -float(slopes @ step) - rise) < np.inf:
            return 0.0, 0.0
        # The penalty is convex, so up to a length of 1 it lies below its chord.
        linear = self.risk.linear[variables] + ridge * x + pull * (x - self._centre[variables])
        changes, curvature = self.columns.changes(step), float((ridge + pull) @ step**2)
        line = LineSearch(losses, steps, points, changes, float(linear @ step) + rise, curvature)
        length, points, found = line.minimum(-decrement, last, 1.0, self._harmless)
        self.direction = np.bincount(variables, step, len(self.x))
        self.x = self.image = self.x + length * self.direction
        self.multipliers, self.scores = list(self.multipliers), list(self.scores)
        for k, v, u, dz in zip(self.others, points, found, changes, strict=True):
            self._points[k], self.multipliers[k] = v, u
            self.scores[k] = self.scores[k] + length * dz
        if not self.rest.is_piecewise_quadratic:
            self._moves = list(zip(losses, changes, last, found, strict=True))
        self._differentiate()
        if self._error <= BALANCED / 2 or not length:
            return 0.0, 0.0
        left = NEXT_DECREMENT * float(self._left * self._sizes @ np.abs(self.x))
        return decrement, left if self._imbalance < NEAR else np.inf
