"""Convex steps from one start, until the step at the last point offers no improvement.

A step is taken only if it lowers the merit, which is the model's own objective plus a price for
each unit by which its constraints that are not convex are broken. Every point is the certified
optimum of some step, so it meets the convex constraints.
"""

from __future__ import annotations

import time
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.fitting.local.slopes import Slopes
from svmdsl.fitting.stage import Stage, solve_stage
from svmdsl.normal.directions import uses_in
from svmdsl.normal.steps import Step
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results.solution import Solution
from svmdsl.risk.reading.affine import Layout
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk
from svmdsl.risk.reading.model import RiskForm

SETTLED = RELATIVE / 10
"""A step offers no improvement if it gains at most this share of the objective."""
STILL = 1e-5
"""A step that offers no improvement is still taken if it moves the arguments by more than this
share, as it may where the objective is nearly all constant."""
STALLED = 1e-3
"""The price rises after a step that gains less than this share of the merit, and leaves the
constraints about as broken as they were."""
MOST_STEPS = 500
DIVERGED = 1e15
"""The steps are given up once the objective is so many times its first size below 0."""
PRICES, DAMPINGS = (1e-3, 1e12), (1e-4, 1e8)
"""The ranges of the price of a broken constraint, and of the factor on the added squares."""
MANY_ARGUMENTS = 2000
"""With more arguments than this, the steps stop at the accuracy to which each one is certified."""
MANY_WEIGHTS = 100
"""With this many variables, the first step takes its tangents at 0 and not along a chord. A chord
charges the variables less, so fewer of them are 0, and that step is slow to solve."""
NUDGE = 1e-6
"""A tie in a subtracted `max` is broken by moving the arguments by this share of their size."""


class Unsettled(Exception):
    """The steps reached no local point. The argument is the reason."""


class Steps:
    """A problem with its step, which is read once for all the starts."""

    def __init__(self, stage: Stage, step: Step, deadline: Deadline) -> None:
        self.stage, self.step, self.deadline = stage, step, deadline
        self.form = RiskForm(step.program(), step.stage)
        self.data = Bindings(stage.inputs)
        self.slopes = [Slopes(step, each, self.data) for each in step.tangents]
        self.is_damped = any(each.squares for each in step.tangents)
        arguments = (each for tangent in step.tangents for each in tangent.arguments)
        used = {use.entry.name for each in arguments for use in uses_in(step.problem, each, bool)}
        shape, variables = self.data.shape, step.problem.variables
        self.layout = Layout({n: shape(v.entry.shape) for n, v in variables.items() if n in used})
        """The variables on which the tangents depend."""
        self.seconds = dict.fromkeys(("compile", "solve", "certify"), 0.0)
        self.loading = 0.0
        """The seconds that the steps spent on loading solvers, which no time limit counts."""
        self.last: Solution | None = None
        """The last step that was solved, however that ended."""
        pieces, rows = step.problem.pieces, (row for row, _ in step.relaxed)
        self._constraints = [(row, [KnownSum((e,), pieces) for e in row.body]) for row in rows]
        """Each constraint that is not convex, with its terms."""
        self._ends = np.cumsum([each.constants.size for each in self.slopes])
        """Where the arguments of each tangent end, in the vector of all the arguments."""
        self.is_large = self._ends[-1] > MANY_ARGUMENTS
        self.least_gain = RELATIVE if self.is_large else SETTLED
        """The share of the objective that a step must gain to count as an improvement."""

    def origin(self) -> Array:
        """Return the point that is nearest to 0 within the bounds of the variables."""
        point, named = self.data, self.layout.named(np.zeros(self.layout.width))
        for name, value in named.items():
            own = self.step.problem.variables[name]
            for side, end in own.bounds.items():
                bound = KnownSum(end).each(point.cells(own.at)).reshape(value.shape)
                value[...] = side * np.maximum(side * value, side * bound)
        return self.layout.joined(named)

    @np.errstate(all="ignore")
    def first_arrays(self, x: Array, damping: float, is_origin: bool) -> dict[str, Any] | None:
        """Return the arrays of the step from a start, or None if a function has no slope there."""
        point = self.data.given(self.layout.named(x))
        with suppress(NotRisk, SvmError):
            if not is_origin:
                return self.arrays(self._arguments(point), damping)
            is_wide = self.layout.width >= MANY_WEIGHTS
            return dict(ChainMap(*(each.first(point, damping, is_wide) for each in self.slopes)))
        return None

    def arrays(self, arguments: Array, damping: float) -> dict[str, Any] | None:
        """Return the arrays of the tangents at these arguments, or None if one has no slope."""
        found: dict[str, Array] = {}
        with suppress(NotRisk):
            for each, own in zip(self.slopes, np.split(arguments, self._ends[:-1]), strict=True):
                found |= each.at(own.reshape(each.constants.shape), damping)
            return found
        return None

    def _arguments(self, point: Bindings) -> Array:
        return np.concatenate([each.values(point).ravel() for each in self.slopes])

    def nudge(self, arguments: Array) -> Array:
        """Return a slight random increase in each argument that is not a constant."""
        sizes = (each.is_unknown * np.ones(each.constants.shape) for each in self.slopes)
        shares = np.random.default_rng(0).uniform(NUDGE / 2, NUDGE, len(arguments))
        return shares * np.concatenate([*map(np.ravel, sizes)]) * (np.abs(arguments).mean() or 1.0)

    def given(self, arrays: Mapping[str, Any], price: float) -> Stage:
        """Return the step with these arrays and this price, ready to be solved."""
        stage, settings = self.stage, self.stage.settings_until(self.deadline)
        priced = {**stage.inputs.arrays, **arrays, self.step.price.name: price}
        inputs = replace(stage.inputs, program=self.form.written, arrays=priced)
        return replace(stage, form=self.form, inputs=inputs, settings=settings, many=True)

    def solve(self, arrays: Mapping[str, Any], price: float, start: Point | None) -> Point | None:
        """Solve the step that has these arrays. None if it has no optimum, or the model has no
        value there."""
        started = time.perf_counter()
        with progress.listening(None):
            found = solve_stage(self.given(arrays, price), start and start.solution.next_start)
        self.last, loading = found, time.perf_counter() - started - sum(found.seconds.values())
        self.deadline, self.loading = self.deadline.extended(loading), self.loading + loading
        self.seconds = {name: each + found.seconds[name] for name, each in self.seconds.items()}
        try:
            return found.read(lambda: self._point(found, arrays, price)) if found.solved else None
        except (NotRisk, SvmError):
            return None

    def _point(self, found: Solution, arrays: Mapping[str, Any], price: float) -> Point | None:
        """Evaluate the model itself at a step's answer."""
        stage = self.step.model.stages[self.step.stage]
        values = {var.name: found.values.solved[var.name] for var in stage.variables}
        point, sense = self.data.given(values), self.step.problem.sense
        goal = point.cells().evaluated(stage.objective.value) if stage.objective else 0.0
        excess, worst, is_feasible = 0.0, 0.0, True
        for row, parts in self._constraints:
            each = np.array([part.each(point.cells(row.at, row.guards)) for part in parts])
            misses = np.maximum(-each.sum(axis=0), 0)
            is_feasible &= bool(np.all(misses <= RELATIVE / 2 * np.abs(each).sum(axis=0)))
            excess, worst = excess + misses.sum(), max(worst, misses.max(initial=0))
        if not np.isfinite(goal):
            return None
        measures = sense * float(goal), sense * (found.objective or 0.0), excess, worst, is_feasible
        return Point(found, arrays, price, values, self._arguments(point), *measures)


@dataclass(frozen=True, eq=False)
class Point:
    """The answer to the step that has these arrays and this price."""

    solution: Solution
    arrays: Mapping[str, Any]
    price: float
    values: Mapping[str, Any]
    """The model's variables."""
    arguments: Array
    """The values of all the arguments of the functions that have tangents."""
    objective: float
    """What the model minimises."""
    promised: float
    """What the step minimises."""
    excess: float
    violation: float
    """The sum of the amounts by which the constraints that are not convex are broken, and the
    largest of them."""
    is_feasible: bool


class Iteration:
    """The steps from one start."""

    def __init__(self, steps: Steps) -> None:
        self.steps, self.price, self.damping = steps, PRICES[0], 1.0
        self.points: list[Point] = []
        """The latest point and the one before it, as far as there are any."""
        self.objectives: list[float] = []
        """What the model minimises, at each point so far."""
        self._streak = 0
        """How many moves have been made since the momentum last failed, or the price changed."""

    @property
    def point(self) -> Point:
        return self.points[-1]

    def run(self, start: Array, is_origin: bool) -> None:
        """Go on to a local point, or raise `Unsettled`."""
        steps = self.steps
        for _ in range(MOST_STEPS):
            if steps.last and steps.deadline.passed:
                raise Unsettled("the time limit was reached before the steps settled")
            progress.report(f"taking convex step {len(self.objectives) + 1}")
            if self._extrapolated():
                continue
            if self.points:
                arrays = steps.arrays(self.point.arguments, self.damping)
            else:
                arrays = steps.first_arrays(start, self.damping, is_origin)
            if arrays is None:
                raise Unsettled("the steps came to a point at which the model has no slope")
            if (trial := self._solved(arrays)) is None:
                self._restrain()
            elif not self.points or self._is_progress(trial) or self._is_restated(trial):
                self._take(trial)
            elif not self._is_settled(trial):
                self._restrain(by_price=False)
            elif not self._past_ties():
                if self.point.is_feasible:
                    return
                self._raise_price()
        raise Unsettled(f"the steps had not settled after {MOST_STEPS} of them")

    def _merit(self, point: Point) -> float:
        return point.objective + self.price * point.excess

    def _is_lower(self, trial: Point, share: float) -> bool:
        """Whether the trial's merit is below the point's by more than this share."""
        return self._merit(trial) < self._merit(self.point) - share * self._size

    @property
    def _size(self) -> float:
        """The size of the merit. One that falls to 0 is judged beside where it began."""
        return max(abs(self._merit(self.point)), RELATIVE * abs(self.objectives[0]))

    def _is_settled(self, trial: Point) -> bool:
        """Whether the step from the point offers no improvement.

        Damping shortens a step, so the gain that is allowed shrinks with it. A step whose optimum
        is clearly above the point's merit is inaccurate, and proves nothing. If the step's answer
        is the point itself, a slight gain is only the rounding of data that is far from 0.
        """
        gain = (self._merit(self.point) - trial.promised) / (self._size or 1.0)
        most = self.steps.least_gain if self._has_moved(trial, RELATIVE) else 10 * RELATIVE
        return -10 * RELATIVE <= gain <= most / max(self.damping, 1)

    def _has_moved(self, trial: Point, share: float) -> bool:
        before, after = self.point.arguments, trial.arguments
        return bool(np.linalg.norm(after - before) > share * np.linalg.norm(after))

    def _is_progress(self, trial: Point) -> bool:
        """Whether the trial is worth moving to, because it is lower or is still converging."""
        is_moving = self._has_moved(trial, STILL) and not self.steps.is_large
        if self._is_lower(trial, ROUNDING):
            return is_moving or not self._is_settled(trial)
        # Rounding can hide the last gains of steps that are sure to gain, and still closing in.
        moves = np.diff([each.arguments for each in (*self.points, trial)], axis=0)
        is_closing = np.linalg.norm(moves[-1]) < 0.99 * np.linalg.norm(moves[0])
        is_sure = not (self.steps.is_damped or self.steps.step.relaxed)
        return bool(is_moving and is_sure and is_closing and self._is_lower(trial, -RELATIVE))

    def _is_restated(self, trial: Point) -> bool:
        """Whether the trial is as good as the point, which came from quite another step. The
        multipliers and ties that are reported must be those of the step at the last point."""
        is_new = self.objectives[-2:-1] != self.objectives[-1:] and not self.steps.is_damped
        is_as_good = trial.is_feasible and self._merit(trial) <= self._merit(self.point)
        return is_new and is_as_good and not _are_alike(self.point.arrays, trial.arrays, 0.1)

    def _solved(self, arrays: Mapping[str, Any]) -> Point | None:
        """Solve a step, unless it is the very step whose answer the point is."""
        last = self.point if self.points else None
        if last and last.price == self.price and _are_alike(last.arrays, arrays, ROUNDING):
            return last
        return self.steps.solve(arrays, self.price, last)

    def _take(self, trial: Point) -> None:
        """Move to the trial, and adjust the price and the damping for the next step."""
        self._streak += bool(self.points)
        is_stalled = self.points and not self._is_lower(trial, STALLED)
        if is_stalled and not trial.is_feasible and trial.excess > 0.9 * self.point.excess:
            self._raise_price()
        self.points = [*self.points[-1:], trial]
        self.damping = max(self.damping / 3, DAMPINGS[0])
        self.objectives.append(trial.objective)
        if trial.is_feasible and trial.objective < -DIVERGED * (abs(self.objectives[0]) + 1):
            raise Unsettled("the objective keeps falling, so the model seems to have no optimum")
        if (needed := 3 * _largest_multiplier(self.steps.step, trial)) < self.price / 3:
            self.price, self._streak = max(needed, 1 / PRICES[1]), 0

    def _extrapolated(self) -> bool:
        """Try the step whose tangents are taken further along the last move, with Nesterov's
        momentum. Return whether it made progress. It is not tried on a small problem whose tangents
        are all of `max` and `abs`, since those jump between pieces and follow no trend."""
        is_switching = all(each.piece.lines for each in self.steps.step.tangents)
        if not self._streak or (is_switching and not self.steps.is_large):
            return False
        before, after = (each.arguments for each in self.points)
        x = after + (after - before) * (self._streak + 1) / (self._streak + 3)
        arrays = self.steps.arrays(x, self.damping)
        trial = arrays and self._solved(arrays)
        is_progress = bool(trial and self._is_lower(trial, self.steps.least_gain))
        if trial and self._is_lower(trial, ROUNDING):
            self._take(trial)
        self._streak *= is_progress
        return is_progress

    def _past_ties(self) -> bool:
        """Try the steps on either side of any kink at which a tangent was taken, and return whether
        one of them made progress."""
        x, steps = self.point.arguments, self.steps
        here = steps.arrays(x, self.damping) or {}
        nudge = steps.nudge(x)
        for near in (x + nudge, x - nudge):
            arrays = steps.arrays(near, self.damping) or here
            trial = None if _are_alike(here, arrays, 0.1) else self._solved(arrays)
            if trial and self._is_lower(trial, self.steps.least_gain):
                self._take(trial)
                return True
        return False

    def _restrain(self, by_price: bool = True) -> None:
        """Shorten a step that had no answer, or did not go down."""
        last, can_price = self.steps.last, by_price and bool(self.steps.step.relaxed)
        assert last is not None
        if self.steps.is_damped and self.damping < DAMPINGS[1] and last.status != "infeasible":
            self.damping *= 5
        elif can_price and last.status == "unbounded" and self.price < PRICES[1]:
            self.price *= 10
        elif last.status == "unbounded":
            raise Unsettled("a step is unbounded, so the model seems to have no optimum")
        elif not last.solved:
            raise Unsettled(f"a step is {last.status}" + f": {last.reason}" * bool(last.reason))
        elif by_price:
            raise Unsettled("the steps came to a point at which the model has no value")
        else:
            raise Unsettled("a step did not lower the objective as its tangents foretold")

    def _raise_price(self) -> None:
        self.price, self._streak = 10 * self.price, 0
        if self.price > PRICES[1] and not self.point.is_feasible:
            raise Unsettled(
                "the steps found no point that meets the constraints, though there may be one: "
                f"the nearest misses one by {self.point.violation:.3g}"
            )


def _are_alike(first: Mapping[str, Any], second: Mapping[str, Any], share: float) -> bool:
    """Whether each array is within this share of the largest entry of its counterpart."""
    return all(
        np.max(abs(second[name] - each)) <= share * np.max(abs(each))
        for name, each in first.items()
        if np.size(each)
    )


def _largest_multiplier(step: Step, point: Point) -> float:
    """Return the largest multiplier of a constraint that is not convex, if one is an equation, and
    otherwise infinity. A price far above that would keep the steps along the equation short."""
    if not any(row.operator == "==" for row in step.problem.relations if row.name in step.changed):
        return np.inf
    duals, net = point.solution.read(lambda: point.solution.values.duals), dict[Any, Any]()
    for key, row in zip(step.keys(), step.relations, strict=True):
        own = abs(duals.get(key, np.inf))
        net[row.name, row.link] = abs(own - net.get((row.name, row.link), 0))
    return max(np.max(each) for each in net.values())
