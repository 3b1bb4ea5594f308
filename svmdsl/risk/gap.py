"""The one check of an answer to a risk: the duality gap, from the conjugates.

For any multipliers u, the risk at x exceeds its minimum by at most

    Σ (f(z) + f*(u) - u·z)  +  Σ r² / (2 * ridge),

where z are a loss's scores, f* is its conjugate, and r is the slope of the Lagrangian. No term is
negative, so the gap is added up with no cancellation. A variable with no square must have r = 0.

The gap bounds the fit too: `Σ ridge * (x - x*)² / 2` is at most the gap. So it must be small beside
the penalty `Σ ridge * x² / 2`, and not only beside an objective that is nearly all constant.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.risk.losses import Hinge, Smooth
from svmdsl.risk.risk import Cost, Risk

BALANCED = 1e-11
"""The gradient that a variable with no square may have, as a share of the size of its terms."""

FEASIBLE = RELATIVE / 10
"""The violation that a hard constraint may have, as a share of its constant."""

NEGLIGIBLE = 1e-9
"""A weight with a kink at 0 may be only rounding if it is this share of the largest."""

MOST_PROJECTED = 200
"""The most variables for which `falls_for_ever` projects its direction on a null space."""


@dataclass(frozen=True, eq=False)
class Certificate:
    """A point and its multipliers, with what they prove."""

    x: Array
    multipliers: list[Array]
    scores: list[Array]
    objective: float
    gap: float
    penalty: float | None
    """The ridge's part of the objective, or None if there is no ridge."""
    rounding: float
    """The gap that rounding alone may leave."""
    violation: float
    """The largest violation of a hard constraint."""
    is_feasible: bool
    is_balanced: bool
    """Whether the multipliers are dual feasible, which is when the Lagrangian's gradient is 0 in
    each variable with no square. Otherwise they give no bound."""
    imbalance: float = 0.0
    """The largest of those gradients, as a multiple of what counts as 0."""

    def allowance(self, share: float) -> float:
        """Return the gap that is this share of the objective and of the penalty, allowing for
        rounding."""
        size = abs(self.objective)
        wanted = share * min(size, size if self.penalty is None else self.penalty)
        return max(wanted, min(self.rounding, RELATIVE * size))

    def meets(self, share: float = RELATIVE) -> bool:
        """Whether the point and the multipliers are feasible, and the gap is within
        `allowance(share)`."""
        is_bounded = self.is_balanced and self.gap < np.inf
        return self.is_feasible and is_bounded and self.gap <= self.allowance(share)


def certify(risk: Risk, x: Array, multipliers: list[Array]) -> Certificate:
    """Return the certificate of an answer, with the scores recomputed from the data.

    First each variable that its multiplier puts on a bound or a kink is moved exactly there.
    Weights that the gap cannot tell from 0 are set to 0, if the certificate then still holds. That
    may be all of them, or a few that only rounding keeps from a penalty's kink.
    """
    x, is_slight = x.copy(), np.zeros(len(x), dtype=bool)
    for cost, u in zip(risk.costs, multipliers, strict=True):
        if risk.is_penalty(cost) and (exact := cost.loss.on_kink(u)) is not None:
            (pick,), misses = cost.design.picks, cost.loss.misses(cost.scores(x))
            rows = np.flatnonzero((exact if misses is None else exact | (misses > 0)) * pick.scale)
            x[pick.places[rows]] = 0.0 - cost.offset[rows] / pick.scale[rows]
            sizes = np.abs(x[pick.places]) * (cost.offset == 0)
            is_slight[pick.places] |= (sizes > 0) & (sizes < NEGLIGIBLE * sizes.max(initial=0))
    found = _recomputed(risk, x, multipliers)
    if is_slight.any() and found.meets():
        clean = _recomputed(risk, x * ~is_slight + 0.0, multipliers)
        if clean.meets() and clean.gap <= 2 * found.gap + found.rounding:
            x, found = clean.x, clean
    if (found.penalty or 0) <= 4 * found.rounding and found.meets() and x[~risk.free].any():
        without = _recomputed(risk, x * risk.free, multipliers)
        # Weights that are only noise go even if the intercepts then need one more round.
        is_noise = max((found.penalty or 0) / RELATIVE, without.gap / 1e3) < found.rounding
        return without if without.meets() or is_noise else found
    if found.allowance(RELATIVE) < found.gap <= found.rounding:
        # A large C magnifies the rounding of scores on the margin. Longer weights clear it.
        longer = _recomputed(risk, x * (1 + RELATIVE / 100), multipliers)
        return longer if longer.meets() else found
    return found


def _recomputed(risk: Risk, x: Array, multipliers: list[Array]) -> Certificate:
    image = risk.image(x)
    return assess(risk, x, image, [cost.scores(image) for cost in risk.costs], multipliers)


def assess(
    risk: Risk,
    x: Array,
    image: Array,
    scores: list[Array],
    multipliers: list[Array],
    slopes: Array | None = None,
) -> Certificate:
    """Return the certificate from the image, scores and gradient that a method has at hand. Those
    may have drifted, so the result only tells the method when to call `certify`."""
    sizes = risk.kernel.magnitudes(x) if risk.kernel else np.abs(x)
    gap, violation, is_feasible, valid = 0.0, 0.0, True, []
    terms = np.abs(risk.linear) + risk.ridge * np.abs(x)
    magnitude = float(terms @ sizes) + abs(risk.constant)
    for cost, z, u in zip(risk.costs, scores, multipliers, strict=True):
        u, own = cost.loss.gap(z, u)
        valid.append(u)
        gap, entries, total = gap + own, np.sqrt(cost.design.mean_squares), np.abs(u)
        size, weight = score_size(cost, sizes), float(total.sum())
        magnitude += float(total @ np.abs(cost.offset)) + weight * size
        if (exact := cost.loss.on_kink(u)) is not None and cost.loss.slope_size < np.inf:
            magnitude += cost.loss.slope_size * int(np.count_nonzero(exact)) * size / 16
        if (misses := cost.loss.misses(z)) is not None:
            constants = np.where(cost.offset, np.abs(cost.offset), size / 100)
            is_feasible &= bool(np.all(misses <= FEASIBLE * constants + ROUNDING * size))
            violation = max(violation, float(misses.max(initial=0)))
        terms = terms + entries * weight
    slopes = risk.gradient(x, valid) if slopes is None else slopes
    moves = np.divide(slopes, risk.ridge, out=np.zeros(risk.width), where=~risk.free)
    left = np.abs(slopes[risk.free])
    gap += abs(float(slopes @ risk.image(moves))) / 2 + float(left @ sizes[risk.free])
    allowed = np.maximum(BALANCED * (terms + risk.cancelled)[risk.free], np.finfo(float).tiny)
    imbalance = float((left / allowed).max(initial=0))
    penalty = None if risk.free.all() else max(float(risk.ridge * x @ image) / 2, 0.0)
    objective = risk.value(x, image, scores)
    gap = gap if math.isfinite(objective + gap) else np.inf
    found = objective, gap, penalty, ROUNDING * magnitude, violation
    return Certificate(x, valid, scores, *found, is_feasible, imbalance <= 1, imbalance)


def score_size(cost: Cost, sizes: Array) -> float:
    """Return the size of the terms in a typical score, where the variables have these sizes."""
    return math.sqrt(cost.design.mean_squares @ sizes**2)


def refutes(risk: Risk, multipliers: list[Array]) -> bool:
    """Whether these multipliers are a Farkas certificate, which adds the hard constraints up to the
    contradiction `1 <= 0`."""
    slopes, terms, total, magnitude = np.zeros(risk.width), np.zeros(risk.width), 0.0, 0.0
    for cost, u in zip(risk.costs, multipliers, strict=True):
        if len(rows := np.flatnonzero(u)):
            part, u = cost.take(rows), u[rows]
            misses = part.loss.misses(np.sign(u)) if isinstance(part.loss, Hinge) else None
            if misses is None or not misses.all():
                return False
            slopes += part.design.transposed_dot(u)
            terms += np.sqrt(part.design.squares(u**2) * len(u))
            total, magnitude = total + u @ part.offset, magnitude + np.abs(u) @ np.abs(part.offset)
    if risk.kernel:
        slopes, terms = risk.image(slopes), risk.kernel.magnitudes(terms)
    cancel = np.all(np.abs(slopes) <= BALANCED / 10 * terms)
    return bool(cancel and total > RELATIVE * magnitude)


def falls_for_ever(risk: Risk, direction: Array) -> bool:
    """Whether the risk keeps falling along this direction towards a limit, so that it has no
    optimum, as logistic regression has none on separable data.

    The direction must change only the scores of smooth losses, and the derivative along it must
    rise from below 0 to 0.
    """
    direction = direction * risk.free
    changes = [cost.design.dot(direction) for cost in risk.costs]
    largest = max(float(np.abs(dz).max()) for dz in changes)
    # A direction that hardly changes many scores is projected, so that it changes none of them.
    still = [np.flatnonzero(np.abs(dz) < 1e-5 * largest) for dz in changes]
    if not risk.kernel and risk.width <= min(MOST_PROJECTED, sum(map(len, still))):
        parts = map(Cost.take, risk.costs, still)
        matrix = np.vstack([part.design.dense() for part in parts]) * risk.free
        direction = direction - np.linalg.lstsq(matrix, matrix @ direction, rcond=1e-12)[0]
        changes = [cost.design.dot(direction) for cost in risk.costs]
    rates, noise = np.full(2, risk.linear @ direction), 0.0
    for cost, change in zip(risk.costs, changes, strict=True):
        dz = change * (np.abs(change) > 1e-9 * largest)
        if isinstance(cost.loss, Smooth) and np.all(cost.loss.floor == -np.inf):
            ends = cost.offset, cost.offset + 1e12 * dz / largest
            rates += [cost.loss.slopes(z, 0.0) @ dz if dz.any() else 0 for z in ends]
            noise += cost.loss.slope_size * np.abs(change - dz).sum()
        elif dz.any():
            return False
    return bool(rates[0] < 0 and abs(rates[1]) < noise - 1e-9 * rates[0])
