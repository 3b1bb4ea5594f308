"""Solving a flat problem, by a search over its price if it has one.

In the dual of a budget, one variable caps all the others. At any fixed price the rest is a `BoxQP`,
whose minimum is convex in the price, with a slope that the multipliers give. Two solutions whose
slopes have opposite signs mix into one whose slope is 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from svmdsl.backends.smo.reading import Reading
from svmdsl.backends.smo.search import Iterate, minimise
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline

GROWTH, STEPS = 4.0, 14
"""The price moves by this factor until its slope changes sign, at most so many times."""


@dataclass(frozen=True, eq=False)
class Solution:
    """In the flat problem's terms."""

    x: Array
    y: Array
    inner: Iterate
    price: float = 0.0
    slope: float = 0.0


def solve(reading: Reading, start: Array | None, share: float, deadline: Deadline) -> Solution:
    """Until the gap is this share of the objective."""
    inner = reading.inward(start) if start is not None and start.any() else None
    if reading.price is None:
        return _at(reading, 0.0, inner, share, deadline)
    search = _PriceSearch(reading, inner, share, deadline)
    lower, upper = reading.flat.lower[reading.price], reading.flat.upper[reading.price]
    price = lower if start is None else start[reading.price]
    if price <= lower:  # at this price, a variable on its cap moves a slope by about 1
        price = min(lower + 1 / (reading.flat.objective.hessian.full_diagonal().mean() or 1), upper)
    for step in range(STEPS, -1, -1):
        if not (slope := search.slope(price)) or len(search.sides) == 2:
            break
        reach = (price - lower) * (GROWTH if slope < 0 else (step > 1) / GROWTH)
        price = min(lower + reach, upper)
    if search.found is None and len(search.sides) == 2:
        ends = (each.price for each in search.sides.values())
        brentq(search.slope, *ends, xtol=np.finfo(float).tiny, maxiter=3 * STEPS, disp=False)
    return search.found or _ended(next(iter(search.sides.values())), "stalled")


def _at(
    reading: Reading, price: float, start: Iterate | Array | None, share: float, deadline: Deadline
) -> Solution:
    found = minimise(reading.box(price), start, share, deadline)
    y = reading.multipliers(found.levels, found.pulls, found.reduced, price)
    cost = 0.0 if reading.price is None else reading.flat.objective.linear[reading.price]
    return Solution(reading.outward(found.x), y, found, price, cost - reading.column @ y)


def _ended(solution: Solution, ending: str) -> Solution:
    return replace(solution, inner=replace(solution.inner, ending=ending))


class _PriceSearch:
    def __init__(
        self, reading: Reading, start: Array | None, share: float, deadline: Deadline
    ) -> None:
        self.reading, self.share, self.deadline = reading, share, deadline
        self.start: Iterate | Array | None = start
        self.sides: dict[bool, Solution] = {}
        """The latest solution whose slope is positive, and the latest whose slope is not."""
        self.found: Solution | None = None

    def slope(self, price: float) -> float:
        """0 once the search is over."""
        if known := [each for each in self.sides.values() if each.price == price]:
            return known[0].slope
        latest = _at(self.reading, price, self.start, self.share / 4, self.deadline)
        self.start = inner = latest.inner
        flat, place = self.reading.flat, self.reading.price
        end = flat.lower[place] if latest.slope > 0 else flat.upper[place]
        self.sides[bool(latest.slope > 0)] = latest
        if not inner.gap < abs(inner.value) and inner.ending != "optimal":
            self.found = _ended(latest, "stalled") if inner.ending == "infeasible" else latest
        elif inner.ending == "time limit" or price == end or not latest.slope:
            self.found = latest
        elif len(self.sides) == 2:
            self.found = self._mixed(self.sides[False], self.sides[True])
        return 0.0 if self.found else latest.slope

    def _mixed(self, low: Solution, high: Solution) -> Solution | None:
        """If the two are so near that mixing them adds little to their gaps."""
        weight = high.slope / (high.slope - low.slope)
        added = weight * (1 - weight) * abs((high.price - low.price) * (high.slope - low.slope))
        if added > self.share / 2 * min(abs(low.inner.value), abs(high.inner.value)):
            return None
        x, y = high.x + weight * (low.x - high.x), high.y + weight * (low.y - high.y)
        return _ended(replace(high, x=x, y=y), "optimal")
