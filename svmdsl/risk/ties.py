"""Optima that are not unique, and the middle of a tie, so that a fit does not depend on the solver.

When no row lies on the margin, as happens at a small C, a whole interval of intercepts is optimal.
A simplex method returns one end, which may put every row in one class. LIBSVM returns the middle,
and so does svmdsl, whether the model's variable is the intercept or its multiplier is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.risk.design import SAMPLE, Design
from svmdsl.risk.losses import Hinge, Smooth
from svmdsl.risk.margins import tolerance
from svmdsl.risk.methods.curved import CHUNK
from svmdsl.risk.methods.dual import MOST_INTERCEPTS
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

FLAT = 1e-9
"""A slope counts as 0 if it is within this share of the size of its terms."""

NARROW, FARTHEST = 10, 1e24
"""A tie is at least NARROW tolerances wide, and one that reaches FARTHEST of them is unbounded."""

INSIDE = 1e-2
"""A multiplier is well inside its bounds if it is this share of the largest one away from them."""

MOST_WEIGHTS = 500
"""Weights are tested for ties only if at most this many variables have no square."""


@dataclass(frozen=True, eq=False)
class Tie:
    """A segment of optima, which reaches `reach * direction` either way from its middle."""

    direction: Array
    reach: float


def middle(risks: Sequence[Risk], x: Array) -> tuple[Array, list[Tie]]:
    """Return the optimum with its intercepts in the middle of their ties, and those ties. The risks
    are the objective and any limits, and none of them rises along a tie."""
    first = risks[0]
    moving = np.all([each.free & ~each.weights for each in risks], axis=0)
    if not 0 < np.count_nonzero(moving) <= MOST_INTERCEPTS:
        return x, []
    image, x, ties, parts = first.image(x), x.copy(), [], []
    tolerances: dict[Cost, float] = {}
    for risk in risks:
        parts.append(risk.in_intercepts(moving, x, [cost.scores(image) for cost in risk.costs]))
        for cost, own in zip(risk.costs, parts[-1].costs, strict=True):
            if own.design.picks:
                tolerances[own] = tolerance(first, cost, x, image, own.offset)
    slopes, shift = _slopes(parts), np.zeros(moving.sum())
    curvature = _smooth_curvature(parts[0])
    for direction in _directions(slopes) if slopes.any() else ():
        terms = np.outer(direction, direction) * curvature
        if (size := np.abs(slopes @ direction).max()) and terms.sum() <= FLAT * np.abs(terms).sum():
            way = direction / size
            up = min(_reach(part, shift, way, tolerances) for part in parts)
            down = min(_reach(part, shift, -way, tolerances) for part in parts)
            if 0 < up + down < np.inf:
                shift += way * (up - down) / 2
                ties.append(Tie(np.zeros(len(x)), (up + down) / 2))
                ties[-1].direction[moving] = way
    x[moving] += shift
    return x, ties


def is_untied(risk: Risk, multipliers: list[Array] | None) -> bool:
    """Whether the multipliers show that a single intercept has no tie. A score whose multiplier is
    well inside its bounds is on its kink at every optimum, so it fixes an intercept that it has."""
    free = risk.free & ~risk.weights
    for cost, u in zip(risk.costs, multipliers or (), strict=False) if free.sum() == 1 else ():
        if isinstance(loss := cost.loss, Hinge):
            room = np.minimum(u - loss.lower, loss.upper - u) > INSIDE * np.abs(u).max(initial=0)
            slopes = np.abs(Design(cost.design.shape, cost.design.picks).dot(free))
            if (slopes[room] > INSIDE * slopes.max(initial=0)).any():
                return True
    return False


def ray(risk: Risk) -> Array | None:
    """Return a direction in the intercepts along which the risk is unbounded below, if one of
    `_directions` is. A ν-SVM has one if ν is too large for its smaller class."""
    moving = risk.free & ~risk.weights
    is_sloped = risk.is_piecewise_linear and risk.linear[moving].any()
    if not is_sloped or np.count_nonzero(moving) > MOST_INTERCEPTS:
        return None
    part = risk.in_intercepts(moving, np.zeros(risk.width), [cost.offset for cost in risk.costs])
    directions = _directions(_slopes([part]))
    for way in np.round(np.vstack([directions, -directions]), 12):
        lines = [(c.loss, c.offset, c.design.dot(way)) for c in part.costs]
        rise, fall = sum(loss.value(dz) for loss, _, dz in lines), -part.linear @ way
        is_blocked = any(np.any(f.misses(z)) or np.any(f.misses(dz)) for f, z, dz in lines)
        if rise < fall - FLAT * abs(fall) and not is_blocked:
            direction = np.zeros(risk.width)
            direction[moving] = way
            return direction
    return None


def _slopes(parts: Sequence[Risk]) -> Array:
    """Return a sample of the rows of each design of these risks, which are in the intercepts
    alone."""
    designs = (cost.design for part in parts for cost in part.costs)
    samples = (each.take(np.arange(0, each.shape[0], each.shape[0] // 500 | 1)) for each in designs)
    return np.vstack([np.zeros(parts[0].width), *(each.dense() for each in samples)])


def _smooth_curvature(risk: Risk) -> Array:
    """Return the Hessian at 0 of a sample of the losses that are smooth everywhere. No tie lies
    along a direction in which they are curved."""
    smooth = (
        e for e in risk.costs if isinstance(e.loss, Smooth) and np.all(e.loss.floor == -np.inf)
    )
    costs = tuple(cost.sample(500)[1] for cost in smooth)
    curvatures = [cost.loss.curvature(cost.offset, 0.0) for cost in costs]
    return Hessian(replace(risk, costs=costs), curvatures).dense()


def _directions(slopes: Array) -> Array:
    """Return the directions in the intercepts along which to look for ties, as rows.

    If possible, each direction moves only one kind of row, as b ± ρ do the classes of the ν-SVM.
    Then each has its own interval, and their order does not matter. A budget that both kinds share
    can leave one intercept free by itself, so each is tried alone as well.
    """
    alone = np.eye(slopes.shape[1])
    if len(alone) == 1:
        return alone
    slopes = slopes[slopes.any(axis=1)]
    leading = slopes[np.arange(len(slopes)), np.argmax(slopes != 0, axis=1)]
    kinds = np.unique(np.round(slopes / leading[:, None], 12) + 0.0, axis=0)
    kinds = kinds[np.count_nonzero(kinds, axis=1) > 1] if len(kinds) > len(alone) else kinds
    is_separate = len(kinds) == len(alone) == np.linalg.matrix_rank(kinds)
    if is_separate and np.count_nonzero(kinds) > len(kinds):
        return np.vstack([np.linalg.inv(kinds).T, alone])
    return alone


def _reach(risk: Risk, start: Array, direction: Array, tolerances: dict[Cost, float]) -> float:
    """Return how many times the direction can be added before the risk begins to rise.

    A hard constraint can only end the move. Its slope is vast wherever rounding leaves it just
    missed, so only the slope on its allowed side is added to the others. That is 0, except in a
    dual whose variables have one bound, which is not 0. A coefficient that may be only rounding
    does not end the move, until it breaks the constraint by more than its tolerance.
    """
    lines = [(cost, cost.scores(start), cost.design.dot(direction)) for cost in risk.costs]
    near = max(tolerances.values()) or 1e-12

    def rises(length: float) -> bool:
        rates = [risk.linear * direction]
        for cost, z, dz in (line for line in lines if line[2].any()):
            loss = cost.loss
            before, after = loss.misses(z), loss.misses(z + length * dz)
            if before is None or after is None:
                rates.append(loss.slopes(z + length * dz, 100 / near * loss.slope_size) * dz)
            elif np.any(after > before + min(ROUNDING * length, tolerances[cost])):
                return True
            elif isinstance(loss, Hinge):
                ends = (np.where(np.isinf(end), 0, end) for end in (loss.lower, loss.upper))
                rates.append(sum(ends) * dz)
        return not sum(e.sum() for e in rates) <= FLAT * sum(np.abs(e).sum() for e in rates)

    low = high = NARROW * near
    while not rises(high):
        low, high = high, 16 * high
        if high > FARTHEST * near:
            return np.inf
    while high - low > max(near / 1e4, 1e-14 * high):
        half = (low + high) / 2
        low, high = (low, half) if rises(half) else (half, high)
    return low if high > NARROW * near else 0.0


def is_level_outwards(risk: Risk, x: Array) -> bool:
    """Whether twice x is optimal too, as with a hinge and no penalty on separable rows."""
    return bool(not risk.ridge.any() and x[risk.weights].any() and risk.at(2 * x) <= risk.at(x))


def has_tied_weights(risk: Risk, x: Array) -> bool:
    """Whether other weights are optimal too, as they are with a repeated column and no square.

    They are if some direction changes no score at which a loss is curved or has a kink. Such a
    direction is not looked for where a loss has groups, or where a weight would have to leave a
    kink. It is first looked for in a sample of each loss's scores, which often rules it out.
    """
    moving, curved = risk.free.copy(), []
    if not np.any(moving & risk.weights) or moving.sum() > MOST_WEIGHTS or risk.kernel:
        return False
    for cost in risk.costs:
        z, rows = cost.scores(x), np.arange(len(cost.offset))
        if isinstance(cost.loss, Hinge):
            rows = rows[cost.loss.kink_distance(z, np.inf) <= tolerance(risk, cost, x, x, z)]
        if risk.is_penalty(cost):
            (pick,) = cost.design.picks
            moving[pick.places[rows[pick.scale[rows] != 0]]] = False
        else:
            curved.append((cost.design, rows))

    def is_tied(samples: list[tuple[Design, Array]]) -> bool:
        gram = np.zeros((moving.sum(),) * 2)
        for design, rows in samples:
            for part in chunks(len(rows), risk.width, CHUNK):
                block = design.take(rows[part]).dense()[:, moving]
                gram += block.T @ block
        sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
        flat = vectors[:, values <= 1e-13 * len(gram)]
        return bool(np.any(np.abs(flat[risk.weights[moving]]) > 1e-6))

    samples = [(design, rows[:: 1 + len(rows) // SAMPLE]) for design, rows in curved]
    return bool(np.any(moving & risk.weights)) and is_tied(samples) and is_tied(curved)
