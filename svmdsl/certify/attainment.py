"""Testing whether an infimum is only approached, as that of exp(x) is. No gap can show that.

Suppose that a cone has a constant entry and a non-zero multiplier, and that some direction keeps
every constraint, does not raise the objective, and moves the cone's other entries. It leads from
any feasible point to the inside of that cone, from where the objective can be lowered. So no point
is optimal. Finding such a direction takes a solve, whose objective is made here.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Answer, Array, Feature, Flat, Point, Problem, flatten
from svmdsl.problem.cones.base import totals
from svmdsl.problem.tolerances import RELATIVE

DISTANT = 1e3
"""A cone with no constant entry, as for `x^2 / u`, is suspect once its values are this large. Then
only a direction that leads further out the same way counts, and so it gets a small weight."""


def constant_rows(flat: Flat) -> Array:
    return flat.matrix.absolute_dot(np.ones(flat.matrix.shape[1])) == 0


def loosening(problem: Problem, answer: Answer) -> Point | None:
    """Return weights on the cones' entries, whose weighted sum grows along exactly such directions.
    Return None if there can be no such direction."""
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
    """Return, for each entry of a cone, the total of the values over that cone."""
    spread = np.zeros(len(values))
    for batch in flat.cones:
        total = totals(values[batch.place], batch.owners)
        spread[batch.place] = np.append(total, total[batch.owners])
    return spread
