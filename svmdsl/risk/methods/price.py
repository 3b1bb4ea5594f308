"""A risk with one limit, `limit(x) <= 0`, such as a budget on the losses or a ball for the weights.

At any price p, `risk + p * limit` is a risk that the methods take, and the limit's value at its
minimum falls as p rises. The search finds the price at which that value is 0. Two answers on either
side of it mix into one that meets the limit, since the limit is convex.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import FEASIBLE, Certificate, certify
from svmdsl.risk.methods.job import Job, Minimiser
from svmdsl.risk.methods.newton import distance
from svmdsl.risk.risk import Iterate, Risk

MOST_PRICES, LONGEST_STRIDE = 40, np.log(30)
"""The search tries at most so many prices, each within this of the last in its logarithm."""

LOOSE = 3
"""If the limit is met with room to spare at so many falling prices, the price of 0 is tried."""

FARTHEST = np.log(1e16)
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
    """Search from this price, by secants in its logarithm."""
    sides: dict[bool, Priced] = {}
    prices: list[float] = []
    first, last, stride, inner = price, None, np.log(3), replace(job, tolerance=job.tolerance / 4)
    for _ in range(MOST_PRICES):
        found = method(risk.plus(limit, price), start, inner)
        best = now = _priced(price, found, limit)
        sides[now.excess > 0] = now
        if len(sides) == 2 and _lost_by_mixing(*sides.values()) <= found.allowance(job.tolerance):
            best = _mixed(risk, limit, sides[True], sides[False])
        if best.certificate(limit).meets(max(job.tolerance, RELATIVE / 100 * (best is not now))):
            return best
        if (
            not found.meets(RELATIVE**0.5)
            or job.deadline.passed
            or abs(np.log(price / first)) > FARTHEST
        ):
            break
        if (
            now.excess < 0
            and len(sides) == 1
            and len(prices := [*prices, price]) == LOOSE
            and (free := _unlimited(method, risk, limit, job))
        ):
            return free
        if last and (slope := (now.excess - last.excess) / np.log(price / last.price)) < 0:
            stride = min(abs(now.excess / slope) * (1 if len(sides) == 2 else 1.1), LONGEST_STRIDE)
        else:
            stride = min(2 * stride, LONGEST_STRIDE)
        new = price * np.exp(stride if now.excess > 0 else -stride)
        if len(sides) == 2 and not sides[True].price < new < sides[False].price:
            new = np.sqrt(sides[True].price * sides[False].price)
        change, count = abs(np.log(new / price)), len(risk.costs)
        movement = np.inf
        if last:
            movement = (
                distance(found.scores, last.found.scores) * change / abs(np.log(price / last.price))
            )
        scaled = [
            *found.multipliers[:count],
            *(u * (new / price) for u in found.multipliers[count:]),
        ]
        start, last, price = (
            Iterate(found.x, scaled, np.clip(30 / change, 1, 1e5), movement),
            now,
            new,
        )
    return best


def _unlimited(method: Minimiser, risk: Risk, limit: Risk, job: Job) -> Priced | None:
    """The answer at a price of 0, if the risk has one that meets the limit."""
    if not risk.costs or risk.kernel:
        return None
    found = method(risk, None, job)
    unused = [np.zeros(len(cost.offset)) for cost in limit.costs]
    found = replace(found, multipliers=[*found.multipliers, *unused])
    return (
        Priced(0.0, found, excess) if found.meets() and (excess := limit.at(found.x)) <= 0 else None
    )


def _priced(price: float, found: Certificate, limit: Risk) -> Priced:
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
    return _priced(price, found, limit)
