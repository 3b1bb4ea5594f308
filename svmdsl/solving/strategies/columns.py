"""The working set for a dense Hessian, as in a kernel's dual: most variables end on a bound.

Greedy coordinate descent, with the few equality rows in an augmented Lagrangian, shows which. Those
are fixed there, the solver gets the others, and any whose reduced cost has the wrong sign is freed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl import progress
from svmdsl.problem import Answer, Array, Dense, Expression, Feature, Flat, Problem, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.problem import Grid, Rows, Variables
from svmdsl.problem.structure.arrow import FEW
from svmdsl.problem.threads import threads_for
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.strategies.direct import Strategy

LEAST_COLUMNS = 400
"""Below this, factorising the whole Hessian is quicker than the descent."""

SWEEPS, UPDATES, ROUGH = 30, 20, 1e-3
"""Descent takes at most SWEEPS steps a variable, and updates the multipliers UPDATES times a sweep.
It stops once its steps are ROUGH times the first, as it need only tell which bounds are active."""

PENALTY = 0.3
"""On the equalities, against the mean curvature. More would shorten every step."""

SPARE_SHARE, SPARE = 1.3, 30
"""More are freed than seem to need it, which costs less than another round."""

ROUNDS, MOST = 6, 0.7
"""After so many rounds, or past this share of the variables, the whole problem is solved."""

SETTLED = 1e-9
"""A reduced cost of the wrong sign is rounding if it is this share of the largest."""


class ColumnStrategy(Strategy):
    name = "columns"

    @classmethod
    def of(cls, problem: Problem, features: frozenset[Feature]) -> Strategy | None:
        return cls(problem, features) if _applies(problem) else None

    @property
    def summary(self) -> str:
        return (
            "hold the variables that rest on their bounds, solve for the others, and check them all"
        )

    def answers(self, attempt: Attempt, start: Answer | None = None) -> Iterator[Answer]:
        return super().answers(_OnFreeColumns(**vars(attempt)), start)


class _OnFreeColumns(Attempt):
    """It changes only how the claim is made, so the whole problem is certified as ever."""

    def claim(self, problem: Problem, start: Answer | None = None) -> Answer:
        found = self._by_rounds(flatten(problem), start) if _applies(problem) else None
        return found or super().claim(problem, start)

    def _by_rounds(self, flat: Flat, start: Answer | None) -> Answer | None:
        rows = flat.matrix.dense(np.arange(len(flat.lower)))
        progress.report("finding the variables that rest on their bounds")
        x, reduced = _descend(flat, rows, start, self.deadline)
        inside = (x > flat.lower) & (x < flat.upper)
        firmness = np.where(inside, 0, np.abs(reduced))
        wanted = min(len(x) - 1, int(SPARE_SHARE * inside.sum()) + SPARE)
        free = firmness <= np.sort(firmness)[wanted]
        for _ in range(ROUNDS):
            if free.mean() > MOST:
                break
            progress.report(f"solving for {free.sum():,} variables")
            part = _restricted(flat, rows, x, np.flatnonzero(free))
            with threads_for(part.coefficients):
                answer = super().claim(part)
            if answer.status != "optimal" or answer.x is None or answer.duals is None:
                break
            x[free], y = answer.x["free"], answer.duals["rows"]
            reduced = flat.objective.gradient(x) - y @ rows
            wrong = np.where(x <= flat.lower, -reduced, reduced) * ~free * (flat.lower < flat.upper)
            if wrong.max() <= SETTLED * np.abs(reduced).max():
                return replace(answer, x=flat.point(x), duals=flat.duals(y))
            free[np.argsort(np.where(free, np.inf, -wrong))[: 2 * np.sum(wrong > 0) + SPARE]] = True
        return None


def _applies(problem: Problem) -> bool:
    if problem.width < LEAST_COLUMNS or problem.height > FEW or problem.cones:
        return False
    flat = flatten(problem)
    hessian = flat.objective.hessian
    dense = hessian.matrix.is_dense and len(hessian.columns) == problem.width
    return dense and bool(flat.equal.all() and np.all(hessian.full_diagonal() > 0))


def _descend(
    flat: Flat, rows: Array, start: Answer | None, deadline: Deadline
) -> tuple[Array, Array]:
    """A rough optimum, and the reduced costs there."""
    hessian = flat.objective.hessian.matrix
    assert isinstance(hessian, Dense)
    diagonal = flat.objective.hessian.full_diagonal()
    weights = PENALTY * diagonal.mean() / np.maximum((rows**2).max(axis=1), np.finfo(float).tiny)
    penalty = np.ascontiguousarray((rows * weights[:, None]).T)
    # In units in which each variable's own curvature is 1, the best step is the gain's root.
    root = np.sqrt(diagonal + np.sum(penalty * rows.T, axis=1))
    x = np.clip(0, flat.lower, flat.upper)
    slope = flat.objective.gradient(x) + penalty @ (rows @ x + flat.constant)
    first = np.abs((np.clip(x - slope / root**2, flat.lower, flat.upper) - x) * root).max()
    if start is not None and start.x is not None:
        x = np.clip(flat.join_point(start.x), flat.lower, flat.upper)
        slope = flat.objective.gradient(x) + penalty @ (rows @ x + flat.constant)
        slope -= flat.join_duals(start.duals) @ rows if start.duals else 0
    down, up, shrink = (flat.lower - x) * root, (flat.upper - x) * root, -1 / root
    step = np.empty(len(x))
    for _ in range(SWEEPS * UPDATES):
        for _ in range(max(len(x) // UPDATES, 2 * UPDATES)):
            np.multiply(slope, shrink, out=step)
            np.minimum(np.maximum(step, down, out=step), up, out=step)
            high, low = step.argmax(), step.argmin()
            j = high if step[high] > -step[low] else low
            move = step[j] / root[j]
            down[j] -= step[j]
            up[j] -= step[j]
            x[j] = flat.lower[j] if down[j] == 0 else flat.upper[j] if up[j] == 0 else x[j] + move
            slope += (move * hessian.scale[j]) * hessian.matrix[j] + (move * penalty[j]) @ rows
        update = penalty @ (rows @ x + flat.constant)
        slope += update
        if not max(abs(step[j]), np.abs(update * shrink).max()) > ROUGH * first or deadline.passed:
            break
    return x, slope


def _restricted(flat: Flat, rows: Array, x: Array, free: Array) -> Problem:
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
