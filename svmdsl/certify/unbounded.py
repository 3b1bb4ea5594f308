"""Proving that the objective falls for ever, by a feasible point and a ray."""

from __future__ import annotations

import numpy as np

from svmdsl.certify.multipliers import RESIDUAL
from svmdsl.certify.rows import check_point
from svmdsl.problem import Array, Expression, Point, Problem
from svmdsl.problem.choices import decided
from svmdsl.problem.cones.base import tail_norms
from svmdsl.problem.tolerances import ROUNDING


def is_unbounded(problem: Problem, x: Point, ray: Point) -> bool:
    """Return whether x + s·ray is feasible for every s >= 0, while the objective falls without
    end."""
    problem = decided(problem, x, ray)
    if problem.objective is None or check_point(problem, x).broken:
        return False
    for name, block in problem.variables.items():
        ahead = np.where(ray[name] < 0, block.lower, block.upper)
        if np.any((ray[name] != 0) & np.isfinite(ahead)):
            return False
    for rows in problem.rows.values():
        for trend in _trends(rows.body, x, ray):
            if np.any(trend != 0 if rows.relation == "==" else trend < 0):
                return False
    for cones in problem.cones.values():
        s = np.append(*(_trends(part, x, ray)[0] for part in (cones.head, cones.tail)))
        excess = cones.kind.excess(s, cones.owners)
        # Only a cone that the ray leaves still is sure to stay on its boundary.
        if s.any() if cones.exact else not np.all(excess <= RESIDUAL * tail_norms(s, cones.owners)):
            return False
    slope, bend = _trends(problem.objective, x, ray)
    return bool(bend[0] < 0 or (bend[0] == 0 and slope[0] < 0))


def _trends(expression: Expression, x: Point, ray: Point) -> tuple[Array, Array]:
    """Return the coefficients of s and s² in the expression at x + s·ray, with rounding put to
    0."""
    linear = Expression(np.zeros(expression.size), expression.linear)
    slope, slope_size = linear.value(ray), linear.magnitude(ray)
    bend, bend_size = np.zeros(expression.size), np.zeros(expression.size)
    for each in expression.products:
        left, right = (_trends(factor, x, ray)[0] for factor in (each.left, each.right))
        first = left * each.right.value(x) + right * each.left.value(x)
        slope, bend = slope + each.weights.dot(first), bend + each.weights.dot(left * right)
        slope_size = slope_size + each.weights.absolute_dot(first)
        bend_size = bend_size + each.weights.absolute_dot(left * right)
    slope = np.where(np.abs(slope) > RESIDUAL * slope_size, slope, 0)
    return slope, np.where(np.abs(bend) > ROUNDING * bend_size, bend, 0)
