"""What can be proved at a point: a bound from the terms' tangents, or that there is no optimum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmdsl.certify import check_point
from svmdsl.certify.bound import measure
from svmdsl.certify.multipliers import RESIDUAL
from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Answer, Array, Point, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.sizes import without_negligible
from svmdsl.solving.attempt import NO_OPTIMUM
from svmdsl.solving.auxiliary import recession
from svmdsl.solving.strategies.newton.reading import DENSE, Smooth
from svmdsl.solving.strategies.newton.steps import Curvatures, unit_diagonal
from svmdsl.solving.strategies.newton.terms import Expansion, weighted_slopes

CORRECTIONS = 5

SINGULAR = 1e-13
"""An eigenvalue below this, on a unit diagonal, is 0."""

NEGLIGIBLE = 1e-9
"""Of a ray's largest entry. What is smaller is what Newton's method has left of a 0."""

FAR = 1e30
"""So far along a ray, every slope is at its limit."""


def prove_optimal(
    smooth: Smooth, x: Array, at: Sequence[Expansion], duals: Point, deadline: Deadline
) -> Answer:
    """`optimal`, or `unsolved` with any bound. Tangents taken anywhere give a relaxation, and the
    certifier bounds that. It is the bound by conjugates, as f*(f′(e)) = e·f′(e) - f(e)."""
    point, (tangents, sizes) = smooth.flat.point(x), _levelled(smooth, x, at, duals)
    relaxation = smooth.linearised({each.term.name: each for each in tangents})
    if check_point(relaxation, point).broken:
        return Answer("unsolved", reason="its point breaks the constraints")
    flat = flatten(relaxation)
    gap = measure(Slacks.of(relaxation), x, flat.join_duals(duals), deadline, sizes)
    duals = flat.duals(gap.y)
    pairs = zip(smooth.prices(duals), tangents, at, strict=True)
    lost = sum(price @ np.abs(t.above_tangent(here.e, here.value)) for price, t, here in pairs)
    answer = gap.unsolved(point)
    if replace(gap, error=gap.error + float(lost)).closes():
        return replace(answer, status="optimal", duals=duals)
    return replace(answer, reason="its point could not be shown to be optimal")


def _levelled(
    smooth: Smooth, x: Array, at: Sequence[Expansion], duals: Point
) -> tuple[Sequence[Expansion], Array]:
    """Tangents nearby at which the Lagrangian is level, to rounding, along each variable that has
    no other curvature; and the size of the terms of its slope along those."""
    flat, prices = smooth.flat, smooth.prices(duals)
    curved = flat.objective.hessian.full_diagonal() > 0
    names = [name for name in smooth.columns if not curved[flat.columns[name]].all()]
    columns = smooth.plain.columns(names)
    own = np.concatenate([np.arange(0), *(np.arange(len(x))[flat.columns[n]] for n in names)])
    free = (~curved & (x > flat.lower) & (x < flat.upper))[own]
    sizes, moving, inverse = np.zeros(len(x)), own[free], None
    for each, weights in zip(at, weighted_slopes(at, prices), strict=True):
        for name in each.term.argument.linear.keys() & names:
            block = each.term.argument.linear[name]
            sizes[flat.columns[name]] += block.mapped(np.abs).tdot(np.abs(weights))
    others = flat.join_point(reduced_costs(smooth.plain, flat.point(x), duals))
    for _ in range(CORRECTIONS if len(own) <= DENSE else 0):
        slope = (others + smooth.slope(weighted_slopes(at, prices), names))[moving]
        if np.all(np.abs(slope) <= RESIDUAL / 10 * sizes[moving]):
            break
        if inverse is None:
            curvatures = [each.curvature(price) for each, price in zip(at, prices, strict=True)]
            unit, scale = unit_diagonal(Curvatures(curvatures, columns).hessian[np.ix_(free, free)])
            inverse = np.linalg.pinv(unit, SINGULAR, hermitian=True) * scale * scale[:, None]
        change = np.zeros(len(x))
        change[moving] = -inverse @ slope
        shift = flat.point(change)
        moved = [e.term.at(e.e + e.term.within(names).change(shift)) for e in at]
        if not all(np.isfinite(each.value).all() for each in moved):
            break
        at = moved
    return at, sizes


def prove_unattained(
    smooth: Smooth, x: Array, at: Sequence[Expansion], ray: Array
) -> Answer | None:
    """If the objective is strictly convex along a feasible ray, and its slope rises only to 0, it
    falls all the way from any point. So no point is optimal."""
    flat, ray = smooth.flat, without_negligible(ray, NEGLIGIBLE)
    if smooth.in_rows or flat.objective.hessian.dot(ray).any():
        return None
    linear, size = float(flat.objective.linear @ ray), np.abs(flat.objective.linear) @ np.abs(ray)
    slope, strict = linear, False
    for each, price in zip(at, smooth.costs, strict=True):
        term = each.term
        change = without_negligible(term.argument.change(flat.point(ray)), NEGLIGIBLE)
        far = term.at(each.e + FAR * change / (np.abs(change).max() or 1.0))
        if term.atom.curvature == "concave" or not np.isfinite(far.value).all():
            return None
        slope += float(price @ term.totals(far.first * change))
        bending = np.abs(term.drift(change)) * term.spread(price > 0)
        strict |= bool(bending.max() > NEGLIGIBLE**0.5 * np.abs(change).max())
    unbounded = linear < 0 and slope < -NEGLIGIBLE * size
    if unbounded or not (strict and slope <= RESIDUAL * size):
        return None
    direction, point = flat.point(ray / np.abs(ray).max()), flat.point(x)
    if (
        check_point(smooth.plain, point).broken
        or check_point(recession(smooth.plain), direction).broken
    ):
        return None
    return Answer("unsolved", point, ray=direction, reason=NO_OPTIMUM)
