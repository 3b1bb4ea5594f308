"""Whether an infimum may be only approached, as that of exp(x) is. No gap can show that.

Suppose that a cone has a constant entry, and a price, and that some direction keeps every
constraint, does not raise the objective, and moves the cone's other entries. It leads from any
feasible point to the inside of that cone, from where the objective can be lowered. So no point is
optimal. Finding such a direction takes a solve, which the tests here usually save.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from svmdsl.certify.sequential import curvature, hessian_of
from svmdsl.problem import Answer, Array, Feature, Flat, Point, Problem, flatten
from svmdsl.problem.cones.base import totals
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

FAINT = 1e-10
"""Of the objective: a gain that may hide in the rounding of a bound."""

MISS = RELATIVE / 10
"""Of its unit: how far a point may be outside a cone, which hides a gain too."""

DISTANT = 1e3
"""A cone with no constant entry, as for `x^2 / u`, is suspect once its values are this large. Then
only a direction that leads further out the same way counts, and so it gets a small weight."""

MOST_COLUMNS = 1000
"""For a dense test of curvature."""


def constant_rows(flat: Flat) -> Array:
    return flat.matrix.absolute_dot(np.ones(flat.matrix.shape[1])) == 0


def loosening(problem: Problem, answer: Answer, deadline: Deadline) -> Point | None:
    """Weights on the cones' entries, whose sum grows along just such directions. None if there can
    be no such direction."""
    if not problem.cones or problem.objective is None:
        return None
    flat = flatten(problem)
    x = flat.join_point(answer.x) if answer.x else np.zeros(problem.width)
    fixed, s = constant_rows(flat), flat.slacks(x)
    units = _for_each_entry(flat, np.abs(flat.constant) * fixed)
    for batch in flat.cones:
        # A semidefinite cone's faces are wider than a ray, so a direction may stay within one.
        units[batch.place] *= batch.kind.feature is not Feature.SEMIDEFINITE
    sizes = _for_each_entry(flat, np.abs(s))
    distant = (units == 0) & (sizes > DISTANT)
    units[distant] = 1
    if not units.any():
        return None
    y = flat.join_duals(answer.duals) if answer.duals and answer.x else np.zeros(len(fixed))
    dearest = max(np.abs(y).max(), np.abs(flat.objective.gradient(x)).max()) or 1.0
    if answer.status == "optimal" and answer.bound is not None:
        value = flat.objective.value(x)
        most = 10 * abs(value - answer.bound) + FAINT * abs(value) + MISS * dearest * units.max()
        if _is_curved(flat, x, y, (units * ~fixed)[flat.plain :], most, deadline):
            return None
    prices = _for_each_entry(flat, np.abs(y) * ~fixed) / dearest
    weights = {}
    for cones, batch in zip(problem.cones.values(), flat.cones, strict=True):
        unit, price = units[batch.place][: batch.count], prices[batch.place][: batch.count]
        slack = -batch.kind.excess(s[batch.place], batch.owners)
        priced = (price > RELATIVE) & (price * unit > slack)
        helper = problem.variables.get(cones.defines or "")
        if helper and helper.size == cones.size:
            priced |= flat.objective.linear[flat.columns[helper.name]] > 0
        share = np.divide(priced, unit, out=np.zeros(cones.size), where=unit > 0)
        inside = batch.kind.dual_interior(batch.count, batch.owners)
        if (far := distant[batch.place]).any():
            outward = batch.kind.into_dual(s[batch.place], batch.owners)
            inside[far] = outward[far] / sizes[batch.place][far] / DISTANT
        weights[cones.name] = inside * np.append(share, share[batch.owners])
    return weights if any(each.any() for each in weights.values()) else None


def _for_each_entry(flat: Flat, values: Array) -> Array:
    """The total over its cone."""
    spread = np.zeros(len(values))
    for batch in flat.cones:
        total = totals(values[batch.place], batch.owners)
        spread[batch.place] = np.append(total, total[batch.owners])
    return spread


def _is_curved(
    flat: Flat, x: Array, y: Array, units: Array, most: float, deadline: Deadline
) -> bool:
    """Whether the Lagrangian's curvature makes it cost more than `most` to move any tail by its
    unit. Along an asymptote it costs less than is left to gain."""
    for batch in flat.cones:
        units[batch.place.start - flat.plain :][: batch.count] = 0
    across, along = curvature(flat, flat.slacks(x), y)
    least = np.divide(most, units**2, out=np.zeros(len(units)), where=units > 0)
    if np.all(across.diagonal()[units > 0] > least[units > 0]):
        return True
    # Some cones are flat here, as they are at any row that is far on the right side. Others may
    # still hold every variable that the objective's own curvature does not.
    rows = flat.matrix.take(np.arange(flat.plain, len(y)))
    free = (flat.objective.hessian.diagonal == 0) & (np.isinf(flat.lower) | np.isinf(flat.upper))
    columns = np.flatnonzero(free & (rows.power_tdot(1.0 * (units > 0)) > 0))
    if not 0 < len(columns) <= MOST_COLUMNS:
        return not len(columns)
    anchored = sparse.diags_array(1.0 * (units > 0))
    spare = across - sparse.diags_array(least)
    bend = hessian_of(anchored @ rows.sparse(columns), spare, along, deadline)
    if bend is None or not np.all((diagonal := bend.diagonal()) > 0):
        return False
    scaled = bend.toarray() / np.sqrt(np.outer(diagonal, diagonal))
    return bool(np.linalg.eigvalsh(scaled)[0] > ROUNDING * len(columns))
