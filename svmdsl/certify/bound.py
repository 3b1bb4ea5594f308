"""The dual bound: the minimum of the Lagrangian, taken variable by variable."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.certify.multipliers import RESIDUAL, Dual, repair
from svmdsl.problem import Array, Flat
from svmdsl.problem.cones.base import totals
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

FAR = 1e5
"""The size beyond which a scaled variable is taken to be running off to infinity."""


@dataclass(frozen=True, eq=False)
class Gap:
    """The duality gap that a point and some multipliers prove together."""

    x: Array
    y: Array
    value: float
    bound: float
    error: float
    """The most by which the value can miss the optimum: the gap, plus the worth of missed rows."""
    floor: float
    """The rounding error in the value, which is all that an optimum of 0 can be held to."""

    def closes(self, relative: float = RELATIVE) -> bool:
        """Return whether the gap is within this share of the value, or both are only rounding."""
        if self.error <= relative * abs(self.value):
            return True
        # Far out along a ray, everything is rounding. That is no optimum of 0.
        near = np.abs(self.x).max(initial=0) <= FAR
        return bool(near and self.error <= self.floor and abs(self.value) <= 1000 * self.floor)


def measure(flat: Flat, x: Array, y: Array, deadline: Deadline) -> Gap:
    """Return the gap at x, from multipliers near y."""
    dual = repair(Dual(flat, flat.into_dual(y), x), deadline)
    gap = _gap(dual)
    if gap.closes():
        return gap
    # A variable with very little curvature, or distant bounds, is as good as free.
    drops = _column_drops(dual)
    costly = drops > RELATIVE * abs(gap.value) / (10 * (1 + np.count_nonzero(drops)))
    costly &= (x > flat.lower) & (x < flat.upper) & np.isfinite(drops)
    second = _gap(repair(dual, deadline, costly)) if costly.any() else gap
    return min(gap, second, key=lambda each: each.error)


def _gap(dual: Dual) -> Gap:
    flat, x, y, shift = dual.flat, dual.x, dual.y, sum(dual.shifts, 0 * dual.x)
    # At x, the tangent lies below the objective by the second term.
    fall = _column_drops(dual).sum() + abs(shift @ flat.objective.hessian.dot(shift)) / 2
    products = y * flat.slacks(x)
    cones = sum(np.abs(totals(products[b.place], b.owners)).sum() for b in flat.cones)
    value = flat.objective.value(x)
    error = np.abs(products[: flat.plain]).sum() + cones + fall
    sizes = dual.size @ np.abs(x) + np.abs(y) @ np.abs(flat.constant) + abs(flat.objective.constant)
    floor, coupled = ROUNDING * float(sizes), flat.objective.hessian.columns
    if 0 < RELATIVE * np.abs(flat.objective.linear[coupled]) @ np.abs(x[coupled]) < floor:
        floor = 0.0  # the Hessian's rounding hides the linear terms, and so the optimum
    return Gap(x, y, value, float(value - products.sum() - fall), float(error), floor)


def _column_drops(dual: Dual) -> Array:
    """Return how far the Lagrangian can fall along each variable.

    Where the Hessian is not diagonal its tangent stands in for it, which can only lower the bound.
    """
    flat, x = dual.flat, dual.x
    curvature, slope = flat.objective.hessian.diagonal, np.abs(dual.reduced)
    reach = np.where(dual.reduced > 0, x - flat.lower, flat.upper - x)
    step = np.where(curvature > 0, np.minimum(reach, slope / curvature), reach)
    drops = np.where(curvature > 0, step * (slope - curvature * step / 2), step * slope)
    # A slope that is only rounding counts over the size of x, and not out to infinity.
    return np.where(slope <= RESIDUAL * dual.size, np.fmin(drops, slope * np.abs(x)), drops)
