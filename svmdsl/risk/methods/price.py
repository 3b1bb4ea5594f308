"""A risk with one limit, `limit(x) <= 0`, such as a budget on the losses or a ball for the weights.

At any price p, `risk + p * limit` is a risk that the methods take, and the limit's value at its
minimum falls as p rises. The search finds the price at which that value is 0. Two answers on either
side of it mix into one that meets the limit, since the limit is convex.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import FEASIBLE, Certificate, certify
from svmdsl.risk.methods import rows
from svmdsl.risk.methods.job import Infeasible, Job, Minimiser, NoOptimum
from svmdsl.risk.methods.parts import sample
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Iterate, Risk

MOST_PRICES, LONGEST_STRIDE = 40, np.log(30)
"""The search tries at most so many prices, each within this of the last in its logarithm."""

LOOSE = 3
"""If the limit is met with room to spare at so many falling prices, the price of 0 is tried."""

FARTHEST = np.log(1e12)
"""A limit that does not bind, or cannot be met, sends the price off by more than this."""


@dataclass(frozen=True, eq=False)
class Priced:
    """An answer at one price. Its multipliers are those of the risk's costs, then the limit's."""

    price: float
    found: Certificate
    excess: float
    """The limit's value."""

    def certificate(self, limit: Risk) -> Certificate:
        """The certificate for the risk itself, whose gap also has what the excess is worth."""
        found, worth = self.found, self.price * self.excess
        return replace(
            found,
            objective=found.objective - worth,
            gap=found.gap + abs(worth),
            violation=max(found.violation, self.excess),
            is_feasible=found.is_feasible and self.excess <= FEASIBLE * abs(limit.constant),
        )


def minimise(
    method: Minimiser, risk: Risk, limit: Risk, start: Iterate | None, price: float, job: Job
) -> Priced:
    """Search from this price, by secants in its logarithm. With many rows and no start, a rough
    search on a sample of them comes first."""
    sides: dict[bool, Priced] = {}
    stride, whole = np.log(3), risk.plus(limit, 1.0)
    if start is None and (error := rows.sampling_error(whole)):
        with suppress(Infeasible, NoOptimum):
            own, its = sample(risk).risk, sample(limit).risk
            near = minimise(rows.minimise, own, its, None, price, replace(job, error=error))
            if near.price and abs(np.log(near.price / price)) < FARTHEST * 2 / 3:
                price, stride = near.price, error / 4
                start = rows.after_sample(whole, own.plus(its, price), near.found)
    first, last, inner = price, None, replace(job, tolerance=job.tolerance / 4)
    for tried in range(1, MOST_PRICES + 1):
        found = method(risk.plus(limit, price), start, inner)
        best = now = priced(price, found, limit)
        sides[now.excess > 0] = now
        if len(sides) == 2 and _lost_by_mixing(*sides.values()) <= found.allowance(job.tolerance):
            best = _mixed(risk, limit, sides[True], sides[False])
        if best.certificate(limit).meets(max(job.tolerance, RELATIVE / 100 * (best is not now))):
            return best
        is_lost = not (job.error or found.meets(RELATIVE**0.5))
        if is_lost or abs(np.log(price / first)) > FARTHEST or job.deadline.passed:
            break
        is_loose = True not in sides and (tried == LOOSE or not risk.costs)
        if is_loose and (free := _unlimited(risk, limit, found.x, job)):
            return free
        if last and (slope := (now.excess - last.excess) / np.log(price / last.price)) < 0:
            stride = min(abs(now.excess / slope) * (1 if len(sides) == 2 else 1.1), LONGEST_STRIDE)
        else:
            stride = min(2 * stride, LONGEST_STRIDE)
        price *= np.exp(stride if now.excess > 0 else -stride)
        if len(sides) == 2 and not sides[True].price < price < sides[False].price:
            price = np.sqrt(sides[True].price * sides[False].price)
        if abs(np.log(price / now.price)) < job.error / 4:
            return now
        start, last = _start_at(price, now, last, len(risk.costs), whole), now
    return best


def first_price(risk: Risk, limit: Risk) -> float:
    """Return the price at which the limit is about as curved in the weights as the risk is. Unlike
    any fixed number, it follows the units of the data and the number of rows."""
    weights = risk.weights | limit.weights
    own, its = (Scales.of(each).stiffness if each.costs else each.ridge for each in (risk, limit))
    both = weights & (own > 0) & (its > 0)
    price = np.median(own[both] / its[both]) if both.any() else 1.0
    return float(price) if 0 < price < np.inf else 1.0


def _start_at(price: float, now: Priced, last: Priced | None, count: int, whole: Risk) -> Iterate:
    """A start for this price from the last two answers. The limit's costs follow the first
    `count`, and their multipliers grow with the price."""
    found, change, movement = now.found, abs(np.log(price / now.price)), np.inf
    if last:
        moved = whole.distance(found.scores, last.found.scores)
        movement = moved * change / abs(np.log(now.price / last.price))
    own = [u * (price / now.price) for u in found.multipliers[count:]]
    sharpness = np.clip(30 / change, 1, 1e5)
    return Iterate(found.x, [*found.multipliers[:count], *own], sharpness, movement)


def _unlimited(risk: Risk, limit: Risk, x: Array, job: Job) -> Priced | None:
    """The answer at a price of 0, if the risk has one that meets the limit. The weights may then
    have no square, which only Newton's method can do without. With no costs the weights are 0, and
    the intercepts are those of x."""
    if risk.costs and risk.kernel:
        return None
    try:
        found = rows.minimise(risk, None, job) if risk.costs else certify(risk, x * risk.free, [])
    except NoOptimum:  # The risk falls for ever, so the limit binds at some lower price.
        return None
    unused = [np.zeros(len(cost.offset)) for cost in limit.costs]
    found = replace(found, multipliers=[*found.multipliers, *unused])
    excess = limit.at(found.x)
    return Priced(0.0, found, excess) if found.meets() and excess <= 0 else None


def priced(price: float, found: Certificate, limit: Risk) -> Priced:
    """Return an answer at this price, with the limit's value there."""
    own = found.scores[len(found.scores) - len(limit.costs) :]
    return Priced(price, found, limit.value(found.x, limit.image(found.x), own))


def _lost_by_mixing(one: Priced, other: Priced) -> float:
    """A bound on what mixing two answers from either side adds to their gaps."""
    share = one.excess / (one.excess - other.excess)
    return share * (1 - share) * abs((one.price - other.price) * (one.excess - other.excess))


def _mixed(risk: Risk, limit: Risk, over: Priced, under: Priced) -> Priced:
    share = over.excess / (over.excess - under.excess)
    price = over.price + share * (under.price - over.price)
    x = over.found.x + share * (under.found.x - over.found.x)
    pairs = zip(over.found.multipliers, under.found.multipliers, strict=True)
    found = certify(risk.plus(limit, price), x, [u + share * (v - u) for u, v in pairs])
    return priced(price, found, limit)
