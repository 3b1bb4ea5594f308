"""Coordinate descent on the dual, shuffled and with shrinking (Hsieh and others, 2008).

It suits data with many features or classes, since a step reads one example. The sweeps are those of
the method of multipliers: the variables are drawn to a centre, which follows them after each sweep.
That finds the intercepts, which have no penalty. For the weights it acts as momentum, which cuts
the number of sweeps to about its square root. `descent_finish` ends a search that is still slow.

All work is counted in multiplications of dense matrices.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.features import ShiftedFeatures
from svmdsl.risk.gap import Certificate
from svmdsl.risk.losses import Hinge, Largest
from svmdsl.risk.methods import descent_finish
from svmdsl.risk.methods.descent_table import Table, examples_read
from svmdsl.risk.methods.dual import Dual, has_dual
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Cost, Iterate, Risk

LOOPS = "svmdsl.risk.methods.descent_loops"

TIGHTENING, BETWEEN = 0.05, 10
"""All the rows are visited again when the largest violation has fallen to this share, or after the
work of so many passes over them."""

SPARE, MOST_SPARE = 0.2, 5
"""A variable is set aside if its slope holds it on a bound by SPARE times the worst violation. With
too few rows left, momentum can carry the point far off. If those that were set aside then prove to
have large violations, the factor grows."""

WORST, FEW_WORST = 0.1, 4
"""Blocks with the share WORST of the largest violation are revisited between sweeps, if they are
under one in FEW_WORST. Two documents that are alike but for their labels need that."""

RAMP = 30
"""The pull to the centre grows by the strength of the ridge in so many sweeps."""

GROWTH, CREEP, MOST_PULL = 1.2, 0.01, 3000
"""While more multipliers are active than there are weights, most are creeping towards a bound. The
pull then grows by GROWTH in a sweep, up to CREEP times their reach and their number per weight."""

CALL = 300_000
"""The work of the Python around a call of a loop."""

MOST_PASSES, LEAST_WORK = 5000, 5e10
"""The method gives up after so many passes over the data, though never before so much work."""

NEWTON_STEPS, GRAMS, NEWTON_SCORE = 100, 20, 1e6
"""Newton's method is expected to take so many steps, to form so many Gram matrices of wide data,
and to need so much work in all for each score of a model with several classes."""

LOADING, SCORE = 5e9, 1.5e5
"""The work that the loops must save to be worth loading, and that of all the visits to a score."""

MOST_REACH, MOST_EXAMPLES = 300, 80
"""With several classes, Newton's method catches up if a multiplier needs more steps than the first
number to cross its range, or if each weight has more examples than the second."""

LARGEST_GROUP = 200
"""A visit moves only a few of a group's multipliers, which is slow for a group of more scores."""

PATIENCE = 5
"""Under `auto`, the method gives up after so many times the work expected of Newton's method."""


def takes(risk: Risk) -> bool:
    """Whether the risk has a dual in a box, and features whose rows can be read one by one."""
    products = [each for cost in risk.costs for each in cost.design.products]
    is_shifted = any(isinstance(each.features, ShiftedFeatures) for each in products)
    floors = (cost.loss.outer.lower for cost in risk.costs if isinstance(cost.loss, Largest))
    return has_dual(risk) and not (risk.kernel or is_shifted or any(map(np.any, floors)))


def budget(risk: Risk, many: bool) -> float:
    """Return the work that the method should be given before Newton's method takes over, which is 0
    if that is expected to be quicker. With `many` fits, the loops are loaded once for all of them.

    Both methods pass over the data some tens of times, so only their other work is compared.
    """
    scores, designs = sum(len(c.offset) for c in risk.costs), [c.design for c in risk.costs]
    outputs = max((each.outputs for design in designs for each in design.products), default=1)
    classes = sum(cost.size for cost in risk.costs if outputs > 1 and _has_few_sweeps(risk, cost))
    size = min(scores, risk.width)
    gram = size**2 * (scores / outputs if scores > size else GRAMS * risk.width)
    newton = gram + NEWTON_STEPS * size**3 / 3 + NEWTON_SCORE * classes
    if newton < LOADING / (10 if many else 1) + SCORE * scores or not takes(risk):
        return 0.0
    if any(cost.size > LARGEST_GROUP * cost.examples for cost in risk.costs):
        return 0.0
    if not all(design.is_sparse for design in designs):
        # Newton's method soon solves least squares, or refutes many more constraints than weights.
        loss = max(risk.costs, key=lambda cost: cost.design.stored).loss
        is_pinned = isinstance(loss, Hinge) and loss.is_pinned
        is_crowded = loss.slope_size == np.inf and scores > 3 * size
        if is_pinned or is_crowded or examples_read(Dual(risk)) is None:
            return 0.0
    return PATIENCE * newton


def _has_few_sweeps(risk: Risk, cost: Cost) -> bool:
    """Whether the cost's multipliers are likely to settle soon. They do not where the features are
    unscaled or C is large, or where there are very many examples for each weight."""
    square = np.sum(cost.design.mean_squares / risk.ridge, where=~risk.free)
    is_near = not MOST_REACH < cost.loss.slope_size * square < np.inf
    return bool(is_near and cost.examples < MOST_EXAMPLES * risk.width)


def minimise(risk: Risk, start: Iterate | None, job: Job, budget: float = np.inf) -> Certificate:
    """Run the method that `--solver descent` names. It gives up after the work of the `budget`."""
    descent = _Descent(risk, start)
    if job.deadline.passed:
        return descent.answer()
    dual, worst, whole = descent.dual, descent.sweep(), descent.work
    most = job.max_passes * whole or min(max(MOST_PASSES * whole, LEAST_WORK), budget)
    # The gap of a kink falls with the violation, and that of a square with its square.
    scale, power = np.abs(dual.offset).max() or worst, 0.5 if dual.box[2].all() else 1.0
    due, noise, tried = 3 * scale * job.tolerance**power, ROUNDING * scale, 4 * whole
    while True:
        aim, until = max(TIGHTENING * worst, due, noise), min(descent.work + BETWEEN * whole, most)
        while descent.worst > aim and descent.work < until and not job.deadline.passed:
            worst = descent.sweep()
        is_over = descent.work >= most or job.deadline.passed or not worst < np.inf
        if worst <= max(due, noise) or is_over:
            job.report("descent", found := descent.answer())
            if is_over or found.meets(job.tolerance) or (worst <= noise and found.meets()):
                return found
            # Weights of 0 have no penalty yet, and so allow no gap at all.
            share = max(found.allowance(job.tolerance) / max(found.gap, 1e-300), job.tolerance)
            due = worst * min(share**power, 1) / 2
        if descent.reach < 3:
            descent.shift_intercepts()
        descent.active = descent.table.blocks.copy()
        before, worst = worst, descent.sweep()
        if worst > max(2 * before, scale):
            descent.spare = min(5 * descent.spare, MOST_SPARE)
        if descent.work > 1.5 * tried + descent_finish.work(dual, descent.moving, worst / scale):
            tried = descent.work
            if exact := descent_finish.finish(dual, descent.answer(), descent.moving, tried, job):
                return exact


class _Descent:
    """The state of the method, which each `sweep` moves on."""

    def __init__(self, risk: Risk, start: Iterate | None) -> None:
        from svmdsl.risk.methods import descent_loops as loops

        self.risk, self.dual, self.loops = risk, (dual := Dual(risk)), loops
        given = dual.start(start)
        u = np.clip(0.0 if given is None else given, *dual.box[:2])
        self.table = table = Table(dual, u)
        self.centre = (start.x * risk.free if start else np.zeros(risk.width)) / table.units
        slopes = risk.gradient(0 * self.centre, dual.split(u)) if u.any() else risk.linear
        self.v = np.full(table.entries, np.nan)
        self.v[table.places] = self.centre - slopes * table.units
        self.active, self.work, self.pull = table.blocks.copy(), 0.0, 0.0
        self.worst, self.moving = np.inf, 0.0
        """The last sweep's largest violation, and the ways in which the active variables move."""
        widest = max(cost.loss.slope_size for cost in risk.costs)
        step = np.abs(dual.offset).mean() / table.square
        self.reach = widest / step if step else 0.0
        """The steps that take a multiplier from one bound to the other, if there is no pull."""
        self.spare = SPARE
        self.lacking, self.shift, self.damping = np.inf, np.zeros(np.sum(risk.free)), 1.0

    def sweep(self) -> float:
        """Visit the active blocks once. Return the largest violation that they had, or the typical
        change in a score from the centre's move if that is greater."""
        share, loops = 1 / (1 + self.pull), self.loops
        visit = partial(loops.sweep, self.table.features, self.table.rows, self.v, share)
        self.worst, count, work = visit(self.active, self.spare * self.worst, 0.0)
        self.active, until = self.active[:count], 1.5 * work
        again = self.active[self.active[:, loops.VIOLATION] > WORST * self.worst]
        while 0 < len(again) < count // FEW_WORST and work < until:
            _, left, more = visit(again, np.inf, SPARE * WORST * self.worst)
            again, work = again[:left], work + more + CALL
        self.moving = self.active[:, loops.COUNT].sum() - self.active[:, loops.IS_GROUP].sum()
        crowding = self.moving / self.risk.width
        is_creeping = crowding > 1 and self.pull < min(CREEP * self.reach * crowding, MOST_PULL)
        self.pull = self.pull * (GROWTH if is_creeping else 1) + 1 / RAMP
        move = loops.recentre(self.v, self.centre, self.risk.free, share, 1 / (1 + self.pull))
        self.work += work + loops.DENSE * self.risk.width + 3 * CALL
        return max(self.worst, move * np.sqrt(self.table.square))

    def shift_intercepts(self) -> None:
        """If the balance has hardly improved, move the intercepts to where one step in every
        multiplier would restore it. The method of multipliers moves them by only about C a
        sweep. A shift that turns back halves all later ones, or they could go round in a cycle."""
        risk, (point, u) = self.risk, self._point()
        last, self.lacking = self.lacking, float(np.abs(self.dual.lacking(u)).sum())
        if last / 2 < self.lacking > 1e-3 * np.abs(u).max():
            part = risk.in_intercepts(risk.free, point, [cost.scores(point) for cost in risk.costs])
            scales = replace(Scales.of(part), steps=[1 / self.table.square] * len(part.costs))
            newton = Newton(part, scales, Iterate(np.zeros(part.width), self.dual.split(u)), NEVER)
            newton.round(exactly=True)
            self.damping /= 2 if newton.x @ self.shift < 0 else 1
            self.shift = self.damping * newton.x
            for each in self.v[: risk.width], self.centre:
                each[risk.free] += self.shift / self.table.units[risk.free]

    def _point(self) -> tuple[Array, Array]:
        """Return the variables of the risk and those of the dual."""
        table, u = self.table, np.empty(len(self.table.rows))
        u[table.rows[:, self.loops.NUMBER].astype(int)] = table.rows[:, self.loops.ALPHA]
        return self.centre[table.places] * table.units, u

    def answer(self) -> Certificate:
        """Return the certificate of the present point."""
        return self.dual.certified(*self._point())
