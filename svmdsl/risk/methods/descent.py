"""Coordinate descent on the dual, shuffled and with shrinking (Hsieh and others, 2008).

It suits large sparse data, as a step in one multiplier reads one row. The intercepts are not
penalised: they are the multipliers of the dual's balance, found by the method of multipliers.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.features import ShiftedFeatures, SparseFeatures
from svmdsl.risk.gap import Certificate, certify
from svmdsl.risk.losses import Largest
from svmdsl.risk.methods.dual import Dual, has_dual, rebalanced
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Iterate, Risk

LOOPS = "svmdsl.risk.methods.descent_loops"

TIGHTENING = 0.05
"""Between two looks at all the rows, the largest violation falls to this share."""

BATCH = 50_000_000
"""Entries that one call of the loop may read, which takes about a tenth of a second."""

MOST_PASSES = 5000
"""The method gives up after so many passes over the data, though never within ten batches."""

LEVEL_WEIGHT = 0.1
"""An intercept's mean square in the rows, as a share of that of a whole row of features. More
would shorten every step, and less would leave the intercept lagging."""


def takes(risk: Risk) -> bool:
    products = [each for cost in risk.costs for each in cost.design.products]
    is_shifted = any(isinstance(each.features, ShiftedFeatures) for each in products)
    floors = (cost.loss.outer.lower for cost in risk.costs if isinstance(cost.loss, Largest))
    return has_dual(risk) and not (risk.kernel or is_shifted or any(map(np.any, floors)))


def minimise(risk: Risk, start: Iterate | None, job: Job) -> Certificate:
    """The method that `--solver descent` names."""
    descent, due = _Descent(risk, start), np.inf
    left = job.max_passes * descent.sweep or max(MOST_PASSES * descent.sweep, 10 * BATCH)
    noise = ROUNDING * np.abs(descent.offset).max()
    while True:
        active, worst = descent.active_rows()
        is_over = left <= 0 or job.deadline.passed or not worst < np.inf
        if worst <= max(due, noise) or is_over:
            job.report("descent", found := descent.answer())
            if is_over or found.meets(job.tolerance) or (worst <= noise and found.meets()):
                return found
            # The gap of a kink falls with the violation, and that of a square with its square.
            # Weights of 0 have no penalty yet, and so allow no gap at all.
            share = max(found.allowance(job.tolerance) / max(found.gap, 1e-300), job.tolerance)
            due = worst * min(np.sqrt(share) if descent.softness.all() else 10 * share, 0.5)
        descent.shift_intercepts()
        # With no offsets, as in the ν-SVM, the start violates nothing and gives no scale.
        aim, due = max(TIGHTENING * worst, noise / 2) or np.inf, due or np.inf
        left -= descent.run(active, aim, int(min(BATCH, left + 1))) + descent.sweep


class _Descent:
    """The dual in units in which every square has the weight 1, and a point of it."""

    def __init__(self, risk: Risk, start: Iterate | None) -> None:
        from svmdsl.risk.methods import descent_loops as loops

        self.risk, self.dual, self.loops = risk, Dual(risk), loops
        dual, self.intercepts = self.dual, np.flatnonzero(risk.free)
        self.lower, self.upper, self.softness = dual.box
        self.units = np.sqrt(1 / np.where(risk.free, np.inf, risk.ridge))
        self.matrix = matrix = dual.design.without(risk.free).sparse()
        matrix.resize(len(dual.group), risk.width)
        if np.any(self.units[~risk.free] != 1):
            matrix.data *= self.units[matrix.indices]
        lengths = SparseFeatures(matrix).lengths()
        self.balance = dual.padded(dual.design.columns(self.intercepts))
        squares, wanted = np.sum(self.balance**2, axis=0), LEVEL_WEIGHT * (lengths.sum() or 1.0)
        self.level_units = np.sqrt(wanted / np.where(squares > 0, squares, wanted))
        self.levels = levels = self.balance * self.level_units
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        self.rows = matrix.indptr.astype(np.uint64), columns, matrix.data, levels
        self.sweep = matrix.nnz + loops.VISIT * len(lengths)
        """The work of one pass over the rows."""
        steps = 1 / np.maximum(lengths + np.sum(levels**2, axis=1) + self.softness, 1e-150)
        given = dual.start(start)
        first = np.clip(0.0 if given is None else given, self.lower, self.upper)
        self.offset = dual.padded(dual.offset)
        self.table = np.column_stack([self.offset, *dual.box, steps, first, _circles(dual.group)])
        self.u = self.table[:, loops.ALPHA]
        b = start.x[self.intercepts] / self.level_units if start else 0 * self.level_units
        self.x = np.append(-risk.linear * self.units - (first @ matrix if first.any() else 0), b)
        self.lacking, self.step = np.inf, 1 / (lengths.mean() or 1.0)
        self.shift, self.share = 0 * b, 1.0
        self.centre = b - self._lacking() * self.level_units

    def _lacking(self) -> Array:
        return -self.risk.linear[self.intercepts] - self.u @ self.balance

    def shift_intercepts(self) -> None:
        """If the balance has hardly improved, move the intercepts to where one step in every
        multiplier would restore it. The method of multipliers moves them by only about C a
        sweep. A shift that turns back halves all later ones, or they could go round in a cycle."""
        last, self.lacking = self.lacking, float(np.abs(self._lacking()).sum())
        if last / 2 < self.lacking > 1e-3 * np.abs(self.u).max():
            risk, point = self.risk, self._point()
            part = risk.in_intercepts(risk.free, point, [cost.scores(point) for cost in risk.costs])
            scales = replace(Scales.of(part), steps=[self.step] * len(part.costs))
            start = Iterate(np.zeros(part.width), self.dual.split(self.u))
            newton = Newton(part, scales, start, NEVER)
            newton.round(exactly=True)
            self.share /= 2 if newton.x @ self.shift < 0 else 1
            self.shift = self.share * newton.x
            self.x[risk.width :] += self.shift / self.level_units
            self.centre += self.shift / self.level_units

    def _point(self) -> Array:
        w, b = np.split(self.x, [self.risk.width])
        point = w * self.units
        point[self.intercepts] = b * self.level_units
        return point

    def run(self, active: Array, tolerance: float, most: int) -> int:
        """Sweep over these rows until no violation passes the tolerance. It gives the work done."""
        state = self.table, self.x, self.centre
        return self.loops.sweeps(*self.rows, *state, active, tolerance, most)

    def active_rows(self) -> tuple[Array, float]:
        """The rows with no more room than the largest violation, and that violation."""
        u, (w, b), group = self.u, np.split(self.x, [self.risk.width]), self.dual.group
        slopes = self.offset - self.softness * u + self.levels @ b
        slopes += self.matrix @ w if w.any() else 0
        spare = np.select([u >= self.upper, u <= self.lower], [slopes, -slopes], -np.abs(slopes))
        if group[-1] >= 0:
            least = np.full(group[-1] + 2, np.inf)
            np.minimum.at(least, group, np.where(u > self.lower, slopes, np.inf))
            spare = np.where(group < 0, spare, np.where(u < self.upper, least[group] - slopes, 0))
        worst = max(float(-spare.min()), 0.0)
        return np.flatnonzero(spare <= worst), worst

    def answer(self) -> Certificate:
        lacking, group = self._lacking(), self.dual.group
        u = rebalanced(self.u, self.lower, self.upper, self.balance, lacking, group)
        return certify(self.risk, self._point(), self.dual.split(u))


def _circles(group: Array) -> Array:
    """For each variable, the next of its group round a circle, or itself if it has no group."""
    following = np.arange(len(group))
    members = np.flatnonzero(group >= 0)
    members = members[np.argsort(group[members], kind="stable")]
    firsts = np.flatnonzero(np.diff(group[members], prepend=-1))
    following[members] = np.roll(members, -1)
    following[members[np.roll(firsts, -1) - 1]] = members[firsts]
    return following
