"""The matrix that stands for the Hessian of a smooth risk, from step to step.

It is the Hessian of a sample of the rows, which BFGS updates correct for as long as that is less
work than a new one. With too many variables for any factorisation, the updates correct a diagonal
instead, which is L-BFGS. Where that stalls, or its history would cost more than the data, as on
text, each step is solved by conjugate gradients.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.methods.systems import LONGEST, Hessian, Solver, product_work
from svmdsl.risk.risk import Risk

FEWEST_ROWS, DENSE_ROWS, SPARSE_ROWS = 2000, 8, 200
"""The first sample has at least so many rows, and so many for each weight of an output. A
sparse one needs more, or it would miss the rare features."""

NARROW = 300
"""A piecewise quadratic risk in up to so many variables takes no sample, since its exact Hessian
ends the search in a few steps, and is cheap to update."""

GROWTH_FAR, GROWTH_NEAR = 1.4, 4.0
"""Each sample is so many times the last, far from the optimum and near it."""

NEAR, SLOW = 0.1, 0.5
"""A step that leaves less than the first share of the decrement is near the optimum. After one that
leaves more than the second, the Hessian is always formed again."""

LOSS_COST = 1000
"""A step's work on each score, in multiplications of dense matrices."""

BUDGET = 4.0
"""At first, a factorisation may cost so many products with the data."""

RESIDUAL, ITERATIONS, ROWS_SHARE = 0.1, 10, 0.01
"""Conjugate gradients leaves this share of the gradient, or takes at least so many products. The
rows count for this share in its preconditioner, as in LIBLINEAR: on text, the whole diagonal would
spread out the eigenvalues that the ridge keeps together."""

FRESH_SHARE = 1e-3
"""The share of the decrement that a step with a new Hessian is expected to leave."""

LEVEL = 1e-9
"""A softmax is level along a change in all its classes alike, and rounding would send the variables
with no square far that way. So they are damped by this share of their curvature. With
less, that noise would outweigh the decrement before the intercepts of many rows are balanced."""

UNCHECKED = 1e-4, 1e-2
"""The least such share for steps that keep a factorisation, and for those of L-BFGS."""

HISTORY = 30
"""The number of steps that L-BFGS remembers."""


class QuasiNewton:
    """The source of the solver for each step on a smooth risk."""

    def __init__(self, risk: Risk, diagonal: Array) -> None:
        self.risk, self.diagonal = risk, diagonal
        stored = sum(cost.design.stored for cost in risk.costs)
        self.is_sparse = all(cost.design.is_sparse for cost in risk.costs)
        outputs = max((p.outputs for cost in risk.costs for p in cost.design.products), default=1)
        rows = max(
            FEWEST_ROWS, (SPARSE_ROWS if self.is_sparse else DENSE_ROWS) * risk.width // outputs
        )
        is_whole = risk.kernel or (risk.is_piecewise_quadratic and risk.width <= NARROW)
        self.rows = float(stored if is_whole else rows)
        scores = sum(len(cost.offset) for cost in risk.costs)
        self.product = product_work(risk, stored) + LOSS_COST * scores
        has_ridge = not np.any(risk.free & risk.weights)
        self.has_history = has_ridge and stored > 4 * HISTORY * risk.width
        self.history: list[tuple[Array, Array]] = []
        self.products = 0
        """The number of products with the data that a factorisation would have saved."""
        self.budget = BUDGET * (4 if is_whole or all(c.loss.is_square for c in risk.costs) else 1)
        """The most that a factorisation may cost. It grows if the steps without one are slow."""
        self.most = LONGEST / self.product
        """The most that the budget may become."""
        self.farthest = 1.0
        """The least share that has been `wanted`, which shows how far the steps have come."""
        self.cost = 0.0
        """The work of the last Hessian's factorisation, in products with the data."""
        self.hessian: Hessian | None = None
        self.kept: Solver | None = None

    def solver(self, points: list[Array], damping: Array, wanted: float, until: Deadline) -> Solver:
        """Return the solver at these scores. The decrement must yet fall to the share `wanted`."""
        if self.kept:
            return self.kept
        self.farthest = min(self.farthest, wanted)
        left = self.products * np.log(wanted) / min(np.log(self.farthest / wanted), -1e-3)
        self.budget = min(max(self.budget, min(left, 2 * self.products)), self.most)
        if self.products > HISTORY and left > 4 * self.products:
            self.has_history, self.history = False, []
        if self.history and self.cost > self.budget:
            return self._from_history(damping)
        hessian = self._hessian_at(points)
        damping = damping + LEVEL * _level_curvatures(hessian)
        if self.cost <= self.budget:
            return hessian.factorised(damping)
        if self.has_history:
            return self._from_history(damping)
        if hessian.risk is not self.risk:
            self.rows = float(max(map(len, points)))
            hessian = self._hessian_at(points)
        most = max(self.cost, ITERATIONS) if self.cost < self.most else np.inf
        if not self.is_sparse:
            return hessian.iterative(damping, until, most=most)
        return hessian.iterative(damping, until, max(wanted**0.5 / 2, RESIDUAL), ROWS_SHARE, most)

    def _hessian_at(self, points: list[Array]) -> Hessian:
        """Return the Hessian of the sample at these scores, and note its cost."""
        risk, last = self.risk, self.hessian
        samples = [cost.sample(int(self.rows)) for cost in risk.costs]
        parts, costs = zip(samples, points, strict=True), tuple(cost for _, cost in samples)
        curvatures = [cost.loss.curvature(z[rows], 0.0) for (rows, cost), z in parts]
        risk = risk if costs == risk.costs else replace(risk, costs=costs)
        self.hessian = Hessian(risk, curvatures, last if last and last.risk is risk else None)
        self.cost = min(self.hessian.work) / self.product
        return self.hessian

    def _from_history(self, damping: Array) -> Solver:
        scale = 1 / (self.diagonal + damping)
        for step, change in self.history[-1:]:
            scale *= step @ change / (change @ (scale * change))
        solver = Solver(scale.__mul__, scale.__mul__)
        for step, change in self.history:
            solver = solver.updated(step, change, self.risk)
        return solver

    def reach(self, wanted: float) -> float:
        """Return the share of the decrement down to which steps go on before the gap is measured.
        They stop at once if the next step needs a new Hessian."""
        return max(wanted, UNCHECKED[bool(self.history)]) if self.kept or self.history else np.inf

    def discard(self) -> None:
        """Drop the last solver, whose step did not descend. If that was a new factorisation, it has
        lost too many digits, and conjugate gradients takes its place from now on."""
        if not (self.kept or self.history) and self.cost > BUDGET:
            self.most, self.has_history = 0.0, False
        self.kept, self.history = None, []

    def learn(
        self, solver: Solver, step: Array, change: Array, share: float, wanted: float
    ) -> None:
        """Take in a step, with its change in the gradient. It left this share of the decrement."""
        self.kept = None
        if self.cost > self.budget:
            self.products += 1 + (self.hessian.products if self.hessian else 0)
            if self.has_history and step @ change > 0:
                self.history = [*self.history[1 - HISTORY :], (step, change)]
            return
        self.history = []
        is_whole = self.hessian and self.hessian.risk is self.risk
        growth = 1 if is_whole else GROWTH_NEAR if share < NEAR else GROWTH_FAR
        fresh = self.cost * growth + np.log(wanted) / np.log(FRESH_SHARE)
        if share < min(wanted ** (1 / fresh), SLOW):
            self.kept = solver.updated(step, change, self.risk)
        else:
            self.rows *= growth


def _level_curvatures(hessian: Hessian) -> Array:
    """Return the curvature that each variable with no square has from the diagonal part of the
    losses of several scores."""
    risk, total = hessian.risk, np.zeros(hessian.risk.width)
    for cost, own in zip(risk.costs, hessian.curvatures, strict=True):
        if own.low_rank:
            products = cost.design.products if np.any(risk.free & risk.weights) else ()
            total += replace(cost.design, products=products).squares(own.diagonal)
    return total * risk.free
