"""Certifying an optimum at which every weight is 0.

That is the optimum of a hinge when one class is rare and the features say little of it. All the
rows of the other class then lie on the kink. Newton's method only creeps towards such a point,
since the gap must close beside a penalty of 0. But with so many multipliers free to move, a
projection makes rough ones exact.
"""

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.gap import Certificate, certify, score_size
from svmdsl.risk.losses import Curvature, Hinge, Loss
from svmdsl.risk.losses.hinge import NOISE
from svmdsl.risk.methods.factors import factorised
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Risk

SLIGHT = 1e-2
"""The weights may be 0 if they add less than this share to the size of the scores."""

CLOSED = 1e-8
"""Where nothing can be projected, weights of 0 are tried only once the gap is this share."""

MOST_VARIABLES, REFINEMENTS = 3000, 3
"""The most variables for a projection, and how often it is made to win back the lost digits."""


def attempt(risk: Risk, found: Certificate, size: float) -> Certificate | None:
    """Return the optimum if its weights are 0, from an answer near it. A typical score has this
    size."""
    x, costs = found.x * risk.free, risk.costs
    if not found.is_balanced and found.gap <= found.rounding:
        # If no row costs anything, the multipliers are only rounding, which nothing can balance.
        pairs = zip(costs, found.multipliers, strict=True)
        cleaned = [u * (np.abs(u) > _noise(cost.loss)) for cost, u in pairs]
        if (proof := certify(risk, found.x, cleaned)).meets():
            return proof
    if not 0 < (found.penalty or 0) < max(found.gap, found.rounding):
        return None
    are_hinges = all(isinstance(cost.loss, Hinge) and cost.loss.is_kinked for cost in costs)
    if risk.kernel or risk.width > MOST_VARIABLES or not are_hinges:
        if not found.gap < CLOSED * abs(found.objective):
            return None
        proof = certify(risk, x, found.multipliers)
    elif all(score_size(cost, found.x - x) < SLIGHT * size for cost in costs):
        proof = certify(risk, *_projected(risk, x, found.multipliers))
    else:
        return None
    return proof if proof.meets() else None


def _noise(loss: Loss) -> float:
    return NOISE * loss.slope_size if loss.slope_size < np.inf else 0.0


def _room(loss: Loss, u: Array) -> Array:
    """Return each multiplier's distance from its bounds, up to the size of the largest."""
    assert isinstance(loss, Hinge)
    return np.minimum(np.minimum(u - loss.lower, loss.upper - u), np.abs(u).max())


def _projected(risk: Risk, x: Array, multipliers: list[Array]) -> tuple[Array, list[Array]]:
    """Move the intercepts so that each score with a free multiplier is on its kink, and then those
    multipliers so that the gradient is 0. Each counts by its distance from its bounds."""
    rooms = [_room(cost.loss, u) for cost, u in zip(risk.costs, multipliers, strict=True)]
    matrix = Hessian(replace(risk, ridge=0 * x), list(map(Curvature, rooms))).dense()
    by_intercepts, by_all = factorised(matrix[np.ix_(risk.free, risk.free)]), factorised(matrix)
    for _ in range(REFINEMENTS):
        misses = [room * cost.scores(x) for cost, room in zip(risk.costs, rooms, strict=True)]
        x[risk.free] -= by_intercepts(risk.gradient(0 * x, misses, 0.0)[risk.free])
        step = by_all(-risk.gradient(x, multipliers))
        parts = zip(risk.costs, multipliers, rooms, strict=True)
        multipliers = [u + room * cost.design.dot(step) for cost, u, room in parts]
    return x, multipliers
