"""Mehrotra's predictor-corrector method for  min ½xᵀHx + qᵀx  subject to rows and bounds.

Inequality rows and finite bounds together are written G x + h = s >= 0, with multipliers z >= 0.
Equality rows have free multipliers. Each step drives the residuals and s·z towards zero.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np

from svmdsl import progress
from svmdsl.backends.external import Claim
from svmdsl.backends.schur.kkt import KKT
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE

FIXING = 1e30
"""The curvature that keeps a variable with equal bounds where it is."""

GOOD_ENOUGH = 1e-7
"""An error at which a stalled method still claims an optimum, as the certifier can polish it."""

PATIENCE = ((1e-9, 0), (1e-6, 3), (np.inf, 30))
"""Below each error, the steps allowed that cut it by less than a tenth."""

ROUGH = 1e-3
"""Above this error a direction needs no refining, and below it, refining to this share of it."""

ENDLESS = 1e9
"""Iterates this much larger than the problem's own numbers are running off to infinity."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, or a step. `y` has every row's multiplier; `z` repeats those of the inequalities."""

    x: Array
    y: Array
    s: Array
    z: Array

    def plus(self, step: Iterate, primal: float, dual: float) -> Iterate:
        x, s = self.x + primal * step.x, self.s + primal * step.s
        return Iterate(x, self.y + dual * step.y, s, self.z + dual * step.z)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The amounts by which an iterate misses the optimality conditions."""

    dual: Array
    """H x + q - Aᵀy, less the bounds' multipliers."""
    rows: Array
    """A x + c."""
    primal: Array
    """G x + h - s."""
    combination: Array
    """Aᵀy, and the bounds' multipliers."""
    objective: float
    error: float
    """The largest of the relative gap and residuals."""


def minimise(
    flat: Flat, deadline: Deadline, verbose: bool, tolerance: float, max_iterations: int
) -> Claim:
    """Return the best point and multipliers that were seen, or a certificate that there is no
    optimum. `tolerance` is for the relative gap and residuals."""
    method = _Method(flat)
    at = method.start()
    best, least, patience = at, np.inf, 0
    for iteration in range(max_iterations):
        # Measure, and stop if the point is good enough or proves that there is no optimum.
        r = method.residuals(at)
        progress.report(f"interior point, step {iteration}")
        if verbose:
            line = f"{iteration:3}  objective {r.objective:+.10e}  error {r.error:.1e}"
            print(line, file=sys.stderr, flush=True)
        patience = 0 if r.error < 0.9 * least else patience + 1
        if r.error < least:
            best, least = at, r.error
        if r.error <= tolerance:
            return Claim("optimal", at.x, at.y)
        if certificate := method.divergence(at, r):
            return certificate
        if deadline.passed:
            return Claim("time limit", best.x, best.y)
        if not np.isfinite(r.error) or patience > next(n for e, n in PATIENCE if least <= e):
            break

        # Factorise once for both directions.
        try:
            method.factorise(at)
        except np.linalg.LinAlgError:
            break

        # Predict: aim straight at s·z = 0, and see how far that gets.
        products = at.s * at.z
        affine = method.direction(at, r, -products, np.inf)
        primal, dual = _longest(at.s, affine.s), _longest(at.z, affine.z)
        reached = (at.s + min(primal, 1) * affine.s) @ (at.z + min(dual, 1) * affine.z)

        # Correct: centre by as much as the prediction fell short, and allow for its curvature.
        centre = products.mean() * min(1, reached / products.sum()) ** 3 if len(products) else 0
        target = centre - products - affine.s * affine.z
        step = method.direction(at, r, target, np.inf if r.error > ROUGH else ROUGH * r.error)

        # Step, stopping short of the boundary by 1% at first and by 0.01% in the end.
        caution = 1 - min(0.01, max(r.error, 1e-4))
        primal = min(1, caution * _longest(at.s, step.s))
        dual = min(1, caution * _longest(at.z, step.z))
        if method.curved:  # which ties x to the dual residual, so both must take one length
            primal = dual = min(primal, dual)
        at = at.plus(step, primal, dual)
    return Claim("optimal" if least <= GOOD_ENOUGH else "stalled", best.x, best.y)


def _longest(values: Array, change: Array) -> float:
    """Return the longest step that keeps the values positive."""
    fastest = np.min(change / values, initial=0)
    return -1 / fastest if fastest < 0 else np.inf


class _Method:
    """The steps of the method on one problem."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.kkt = flat, KKT(flat)
        self.fixed = flat.lower == flat.upper
        self.unequal = np.flatnonzero(~flat.equal) if flat.equal.any() else slice(None)
        # Each finite bound has a column, and a sign that is 1 for a lower and -1 for an upper one.
        # In G, the inequality rows come before `cut`, and the bounds after it.
        bounds = np.array([-flat.lower, flat.upper])
        sides, self.columns = np.nonzero(np.isfinite(bounds) & ~self.fixed)
        self.signs, self.cut = 1.0 - 2 * sides, np.count_nonzero(~flat.equal)
        self.h = np.append(flat.constant[self.unequal], bounds[sides, self.columns])
        hessian = flat.objective.hessian
        self.curved = bool(hessian.diagonal.any() or len(hessian.columns))
        self.no_objective = not (self.curved or flat.objective.linear.any())
        self.row_size = np.abs(flat.constant).max(initial=0) or 1.0

    def _stack(self, rows: Array, x: Array) -> Array:
        """Return G x, given A x."""
        return np.concatenate([rows[self.unequal], self.signs * x[self.columns]])

    def _on_columns(self, values: Array) -> Array:
        """Return the bounds' share of Gᵀ values."""
        return np.bincount(self.columns, self.signs * values[self.cut :], len(self.fixed))

    def start(self) -> Iterate:
        """Return the first iterate: one Newton step from the origin, shifted well inside the bounds
        with Mehrotra's constants."""
        flat, ones = self.flat, np.ones(len(self.h))
        x = np.clip(0, flat.lower, flat.upper)
        slack = np.maximum(self._stack(flat.matrix.dot(x), x) + self.h, 1)
        at = Iterate(x, (~flat.equal) * 1.0, slack, ones / slack)
        at.y[self.unequal] = at.z[: self.cut]
        self.factorise(at)
        at = at.plus(self.direction(at, self.residuals(at), -ones, np.inf), 1, 1)
        s, z = (v + max(-1.5 * v.min(initial=0), 0) + 1e-2 for v in (at.s, at.z))
        if len(s):
            usual = np.minimum(s, 1e3 * np.median(s))  # a far bound must not set the scale
            s, z = s + usual @ z / 2 / z.sum(), z + usual @ z / 2 / usual.sum()
        at.y[self.unequal] = z[: self.cut]
        return Iterate(at.x, at.y, s, z)

    def residuals(self, at: Iterate) -> Residuals:
        flat = self.flat
        curve, product = flat.objective.hessian.dot(at.x), flat.matrix.dot(at.x)
        rows, combination = product + flat.constant, flat.matrix.tdot(at.y) + self._on_columns(at.z)
        dual = np.where(self.fixed, 0, curve + flat.objective.linear - combination)
        primal = self._stack(product, at.x) + self.h - at.s
        objective = float(at.x @ (curve / 2 + flat.objective.linear)) + flat.objective.constant
        short = -(primal + at.s) if self.no_objective else np.abs(primal / (1 + at.s))
        error = np.append(short, np.abs(rows[flat.equal])).max(initial=0) / self.row_size
        # Each residual counts for what it could move the objective by. The floors are in the units
        # of a scaled problem, and let a variable or an optimum be 0.
        gap = at.s @ at.z + np.abs(dual) @ (np.abs(at.x) + 1e-3) + np.abs(primal) @ at.z
        if not self.no_objective:
            error = max(error, gap / max(abs(objective), 1e-9))
        return Residuals(dual, rows, primal, combination, objective, float(error))

    def factorise(self, at: Iterate) -> None:
        D = np.zeros(len(at.y))
        D[self.unequal] = at.s[: self.cut] / at.z[: self.cut]
        Z = np.bincount(self.columns, (at.z / at.s)[self.cut :], len(self.fixed))
        self.kkt.factorise(Z + FIXING * self.fixed, D)

    def direction(self, at: Iterate, r: Residuals, target: Array, accuracy: float) -> Iterate:
        """Return the Newton step that clears the residuals and changes s·z by `target`."""
        rows = self.cut
        spare = target - at.z * r.primal
        r2 = -r.rows
        r2[self.unequal] = spare[:rows] / at.z[:rows]
        dx, dy = self.kkt.solve(self._on_columns(spare / at.s) - r.dual, r2, accuracy)
        dx[self.fixed] = 0
        from_rows = (target[:rows] - at.s[:rows] * dy[self.unequal]) / at.z[:rows]
        ds = np.concatenate([from_rows, self.signs * dx[self.columns] + r.primal[rows:]])
        dz = (target - at.z * ds) / at.s
        dz[:rows] = dy[self.unequal]
        return Iterate(dx, dy, ds, dz)

    def divergence(self, at: Iterate, r: Residuals) -> Claim | None:
        """Return a claim of infeasibility or unboundedness, if the iterates are running off to
        infinity along a certificate of that."""
        flat = self.flat
        height = at.z @ self.h + at.y[flat.equal] @ flat.constant[flat.equal]
        height += r.combination[self.fixed] @ at.x[self.fixed]
        if height < 0 and np.abs(r.combination[~self.fixed]).max(initial=0) <= -height / ENDLESS:
            return Claim("infeasible", y=at.y / np.abs(at.y).max())
        size, slope = np.abs(at.x).max(initial=0), flat.objective.linear @ at.x
        if size <= ENDLESS * self.row_size or slope >= 0 or r.objective > 0.9 * slope:
            return None
        # As a direction, x must keep every row and bound whatever their constants.
        rows = r.rows - flat.constant
        missed = np.append(-self._stack(rows, at.x), np.abs(rows[flat.equal])).max(initial=0)
        is_ray = -slope > missed / RELATIVE * np.abs(flat.objective.linear).max()
        return Claim("unbounded", at.x / size) if is_ray else None
