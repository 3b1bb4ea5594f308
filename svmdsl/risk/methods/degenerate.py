"""Certifying an optimum at which very many scores lie on their kinks.

Newton's method only creeps towards such a point, and its sharp kinks magnify the rounding of all
those scores in their multipliers. But with so many multipliers free to move, a projection makes
rough ones exact.

Most often the weights are all 0. So it is for a hinge when one class is rare and the features say
little of it, and for a ν-SVM when the classes overlap too much.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.gap import Certificate, certify, score_size
from svmdsl.risk.losses import Curvature, Hinge, Loss
from svmdsl.risk.losses.hinge import NOISE
from svmdsl.risk.methods.factors import factorised
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Risk

SLIGHT, STILL = 1e-2, 1e-10
"""The weights may be 0 if they add less than the first share to the size of the scores, and their
penalty is that share of the gap. The method has stalled if a round moves the scores by less than
the second."""

MOST_VARIABLES, REFINEMENTS = 3000, 3
"""The most variables for a projection, and how often it is made to win back the lost digits."""

ONLY_ROUNDING = 1e-3
"""The `Certificate.imbalance` that the weights may have at an optimum of 0."""


def settled(newton: Newton, found: Certificate) -> Certificate | None:
    """Return the optimum if it is of this kind, from the answer of the method's last round."""
    return next((each for each in _candidates(newton, found) if each.meets()), None)


def _candidates(newton: Newton, found: Certificate) -> Iterator[Certificate]:
    risk, size, x = newton.risk, newton.scales.score, found.x * newton.risk.free
    has_kinks = not newton.is_smooth
    has_stalled = found.gap <= found.rounding or newton.movement < STILL * size
    if has_kinks and has_stalled and not found.is_balanced:
        # If no row costs anything, the multipliers are only rounding, which nothing can balance.
        pairs = zip(risk.costs, found.multipliers, strict=True)
        yield certify(risk, found.x, [u * (np.abs(u) > _noise(cost.loss)) for cost, u in pairs])
        yield certify(risk, *_projected(risk, found.x, found.multipliers, risk.free))
    is_slight = 0 < (found.penalty or 0) < max(SLIGHT * found.gap * has_kinks, found.rounding)
    if is_slight and all(score_size(cost, found.x - x) < SLIGHT * size for cost in risk.costs):
        x, multipliers = _projected(risk, x, found.multipliers, np.ones(len(x), dtype=bool))
        yield certify(risk, x, multipliers)
        if risk.is_piecewise_linear and not (
            risk.kernel or any(e.offset.any() for e in risk.costs)
        ):
            # No gap is small beside an optimum of 0. But if 0 is optimal with no ridge, it is so
            # with one.
            proof = certify(replace(risk, ridge=0 * x), np.zeros(len(x)), multipliers)
            yield replace(proof, penalty=0.0, is_balanced=proof.imbalance <= ONLY_ROUNDING)


def _noise(loss: Loss) -> float:
    return NOISE * loss.slope_size if loss.slope_size < np.inf else 0.0


def _room(loss: Loss, u: Array) -> Array:
    """Return each multiplier's distance from the bounds of a kink, up to the size of the largest.
    It is 0 for any other loss."""
    if not (isinstance(loss, Hinge) and loss.is_kinked):
        return 0 * u
    return np.minimum(np.minimum(u - loss.lower, loss.upper - u), np.abs(u).max(initial=0))


def _projected(
    risk: Risk, x: Array, multipliers: list[Array], balanced: Array
) -> tuple[Array, list[Array]]:
    """Move the variables with no square so that each score with a free multiplier is on its kink,
    and then those multipliers so that the gradient is 0 in the variables marked as `balanced`. Each
    multiplier counts by its distance from its bounds. Nothing moves if too few are free."""
    costs, free, x = risk.costs, risk.free, x.copy()
    rooms = [_room(cost.loss, u) for cost, u in zip(costs, multipliers, strict=True)]
    if risk.kernel or risk.width > min(MOST_VARIABLES, sum(map(np.count_nonzero, rooms))):
        return x, multipliers
    matrix = Hessian(replace(risk, ridge=0 * x), list(map(Curvature, rooms))).dense()
    by_free, by_balanced = (factorised(matrix[np.ix_(each, each)]) for each in (free, balanced))
    for _ in range(REFINEMENTS):
        misses = [room * cost.scores(x) for cost, room in zip(costs, rooms, strict=True)]
        x[free] -= by_free(risk.gradient(0 * x, misses, 0.0)[free])
        pairs, step = zip(costs, multipliers, strict=True), np.zeros(len(x))
        slopes = [u if e.loss.is_kinked else e.loss.slopes(e.scores(x), 0.0) for e, u in pairs]
        step[balanced] = by_balanced(-risk.gradient(x, slopes)[balanced])
        parts = zip(costs, slopes, rooms, strict=True)
        multipliers = [u + room * cost.design.dot(step) for cost, u, room in parts]
    return x, multipliers
