"""The dual bound: the minimum of the Lagrangian, taken variable by variable."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.certify.multipliers import RESIDUAL, Dual, repair
from svmdsl.certify.slacks import Slacks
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


def measure(slacks: Slacks, x: Array, y: Array, deadline: Deadline) -> Gap:
    """Return the gap at x, from multipliers near y."""
    flat = slacks.flat
    hessian = flat.objective.hessian
    terms = np.abs(flat.objective.linear) + np.abs(hessian.diagonal * x)
    terms[hessian.columns] += hessian.matrix.absolute_dot(x[hessian.columns])
    dual = Dual(flat.into_dual(y), flat.objective.gradient(x), terms, np.zeros(len(x)))
    dual, size = repair(slacks, dual, deadline)
    gap, drops = _gap(flat, x, dual, size)
    if gap.closes():
        return gap
    # A variable with very little curvature, or distant bounds, is as good as free.
    costly = drops > RELATIVE * abs(gap.value) / (10 * (1 + np.count_nonzero(drops)))
    costly &= (x > flat.lower) & (x < flat.upper) & np.isfinite(drops)
    if not costly.any():
        return gap
    second = _gap(flat, x, *repair(slacks, dual, deadline, costly))[0]
    return min(gap, second, key=lambda each: each.error)


def _gap(flat: Flat, x: Array, dual: Dual, size: Array) -> tuple[Gap, Array]:
    y, shift = dual.y, dual.shift
    drops = _column_drops(flat, x, dual.gradient - flat.matrix.tdot(y), size)
    fall = drops.sum()
    if shift is not None and shift.any():  # at x, the tangent lies this far below the objective
        fall += abs(shift @ flat.objective.hessian.dot(shift)) / 2
    products = y * flat.slacks(x)
    cones = sum(np.abs(totals(products[b.place], b.owners)).sum() for b in flat.cones)
    value = flat.objective.value(x)
    error = np.abs(products[: flat.plain]).sum() + cones + fall
    sizes = size @ np.abs(x) + np.abs(y) @ np.abs(flat.constant) + abs(flat.objective.constant)
    bound = value - products.sum() - fall
    floor, coupled = ROUNDING * float(sizes), flat.objective.hessian.columns
    if 0 < RELATIVE * np.abs(flat.objective.linear[coupled]) @ np.abs(x[coupled]) < floor:
        floor = 0.0  # the Hessian's rounding hides the linear terms, and so the optimum
    return Gap(x, y, value, float(bound), float(error), floor), drops


def _column_drops(flat: Flat, x: Array, reduced: Array, size: Array) -> Array:
    """Return how far the Lagrangian can fall along each variable.

    Where the Hessian is not diagonal its tangent stands in for it, which can only lower the bound.
    """
    curvature, slope = flat.objective.hessian.diagonal, np.abs(reduced)
    reach = np.where(reduced > 0, x - flat.lower, flat.upper - x)
    with np.errstate(all="ignore"):
        step = np.where(curvature > 0, np.minimum(reach, slope / curvature), reach)
        drops = np.where(curvature > 0, step * (slope - curvature * step / 2), step * slope)
    drops[slope == 0] = 0
    return np.where(slope <= RESIDUAL * size, np.minimum(drops, slope * np.abs(x)), drops)
