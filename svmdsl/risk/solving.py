"""Choosing the methods for a risk, and running them until one has a certified answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module

import numpy as np

from svmdsl import progress
from svmdsl.problem import Array
from svmdsl.problem.limits import MAX_ENTRIES
from svmdsl.problem.threads import pooled_threads
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk import ties
from svmdsl.risk.centring import Centring
from svmdsl.risk.features import WORTH_BLOCKS, WhitenedFeatures
from svmdsl.risk.gap import Certificate, score_size
from svmdsl.risk.margins import Margin
from svmdsl.risk.methods import descent, price, proximal, rows, smo, smooth_kernel
from svmdsl.risk.methods.job import Job, Minimiser
from svmdsl.risk.methods.scales import sharers
from svmdsl.risk.reading.instance import Instance, Optimum
from svmdsl.risk.risk import Cost, Iterate, Risk

SHARP = 1e3
"""The `Iterate.sharpness` with which Newton's method starts from another method's answer."""

FEW_POINTS, WIDE = 300, 1000
"""The fewest points of a kernel for `smo`, below which Newton's method is done before Numba has
loaded, and the fewest weights for which a sparse product is shared among threads, or for which
`proximal` is worth loading."""

LARGE, LOOSER = 200_000, 5e-7
"""With more numbers in its designs than the first, Newton's method has the second as its tolerance,
since further digits are no longer cheap. So has coordinate descent, on a loss with no kinks."""

MANY_TIES = 200
"""Newton's method finds the ties in a maximum a few at a time, which is slow if there are more."""


@dataclass(frozen=True)
class Method:
    """A way to minimise a risk, with the test of which risks it `takes`."""

    name: str
    minimise: Minimiser
    takes: Callable[[Risk], bool]
    tolerance: float
    """The relative gap to aim at. A method that converges quickly at the end aims far below
    1e-6."""
    why: str
    """The end of the sentence "smo, because ..."."""
    loops: str | None = None
    """The module of the method's compiled loops, if it has any."""

    def load(self) -> bool:
        """Import the compiled loops ahead of any time limit, and return whether that worked."""
        with suppress(ImportError):
            return bool(import_module(self.loops or __name__))
        return False

    def finished(self, risk: Risk, start: Iterate | None, job: Job) -> Certificate:
        """Run the method. If its gap is small beside the objective but not beside the penalty, go
        on from its answer by Newton's method.

        That happens at a large C, where weights that are added up from the multipliers lose their
        digits.
        """
        is_text = any(c.design.is_sparse and c.design.stored > WORTH_BLOCKS for c in risk.costs)
        with pooled_threads() if is_text and risk.width >= WIDE else nullcontext():
            found = self.minimise(risk, start, job)
        is_near = found.is_balanced and found.gap <= RELATIVE * abs(found.objective)
        if self.minimise is rows.minimise or found.meets() or not (is_near and _can_be_held(risk)):
            return found
        return rows.minimise(risk, Iterate(found.x, found.multipliers, SHARP), job)


def _is_large(risk: Risk) -> bool:
    return sum(cost.design.stored for cost in risk.costs) > LARGE


def _formed(risk: Risk) -> Risk:
    """Return the risk with its features as the methods take them."""

    def formed(cost: Cost) -> Cost:
        products = tuple(replace(e, features=e.features.formed()) for e in cost.design.products)
        return replace(cost, design=replace(cost.design, products=products))

    kinds = {type(each.features) for cost in risk.costs for each in cost.design.products}
    return (
        replace(risk, costs=tuple(map(formed, risk.costs))) if WhitenedFeatures in kinds else risk
    )


def _can_be_held(risk: Risk) -> bool:
    """Whether the risk has no kernel that is too large to be held whole."""
    return not risk.kernel or risk.kernel.gram.shape[0] ** 2 <= MAX_ENTRIES


NEWTON = Method(
    "newton",
    rows.minimise,
    lambda risk: _can_be_held(risk) or smooth_kernel.takes([risk]),
    1e-10,
    "this is a penalty plus a loss for each row",
)
DESCENT = Method(
    "descent",
    descent.minimise,
    descent.takes,
    1e-8,
    "this is a ridge penalty plus a loss for each row, with many features or classes",
    descent.LOOPS,
)
SMO = Method(
    "smo",
    smo.minimise,
    smo.takes,
    1e-6,
    "it has a kernel, and a loss with a simple dual",
    smo.LOOPS,
)
PROXIMAL = Method(
    "proximal",
    proximal.minimise,
    proximal.takes,
    1e-8,
    "this is a 1-norm or group penalty plus a loss for each row",
    proximal.LOOPS,
)
METHODS = {each.name: each for each in (NEWTON, PROXIMAL, DESCENT, SMO)}


@dataclass(frozen=True, eq=False)
class Start:
    """A warm start, which an answer leaves for the same model with other parameters."""

    iterate: Iterate
    sizes: list[float]
    """Each loss's `slope_size`, in proportion to which its multipliers are rescaled."""
    price: float
    earlier: Sequence[tuple[Array | None, float]] = ()
    """With a kernel, the multipliers and the size of each loss in the start before this one."""

    def rescaled(self, place: int, cost: Cost) -> Array | None:
        """Return the multipliers for the cost at this place, or None if its scores have changed.

        At a small C the multipliers grow in proportion to it, and once the rows are separated they
        stop. In between each is piecewise linear in C, so it continues the line through the last
        two fits, but never faster than in proportion.
        """
        given, size = self.iterate.multipliers, self.sizes[place]
        if not given or (u := given[place]) is None or len(u) != len(cost.offset):
            return None
        change = np.nan_to_num(np.divide(cost.loss.slope_size, size) - 1, posinf=0)
        for old, old_size in self.earlier[place : place + 1]:
            if old is not None and len(old) == len(u):
                elasticity = (1 - old / u) / (1 - np.divide(old_size, size))
                change = change * np.fmax(np.fmin(elasticity, 1), 0)
        return u + u * change


class RiskSolver:
    """The driver of the methods for one instance. It centres the features where that helps, and
    takes and returns points in the instance's own variables."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.risks = instance, list(map(_formed, [instance.risk, *instance.limits]))
        self.centring = Centring.of(self.risks)
        self.risks = list(map(self.centring.risk, self.risks)) if self.centring else self.risks

    @cached_property
    def whole(self) -> Risk:
        """The risk plus its limit at a price of 1, which has every cost that a method will meet."""
        return self.risks[0].plus(self.risks[1], 1.0) if self.risks[1:] else self.risks[0]

    def converted(self, x: Array, sign: float) -> Array:
        """Return x in the centred variables for a sign of 1, or back from them for -1."""
        return self.centring.converted(x, sign) if self.centring else x

    def is_outrun(self) -> bool:
        """Whether an interior-point method would be quicker than any of these on a linear or
        quadratic programme that has few rows beside its variables.

        That is so for a linear programme with a limit, whose excess is a staircase in the price,
        and for a maximum in which hundreds of scores may tie, as in `norm(w, inf)`.
        """
        risk = self.whole
        is_staircase = bool(self.risks[1:]) and risk.is_linear
        has_ties = any(sharers(risk, cost) > MANY_TIES for cost in risk.costs)
        is_affordable = risk.is_piecewise_quadratic and not (risk.kernel or _is_large(risk))
        return is_affordable and (is_staircase or has_ties)

    def methods(self, many: bool, fits: float) -> list[Method]:
        """Return the methods that `auto` tries, in order. With `many`, the fit is one of many, of
        which there are about `fits`."""
        risk, first = self.whole, []
        is_large = _is_large(risk)
        if risk.kernel and (many or risk.kernel.gram.shape[0] >= FEW_POINTS):
            first = [SMO]
        elif (many or is_large or risk.width >= WIDE) and proximal.is_quicker(risk):
            first = [PROXIMAL]
        elif budget := descent.budget(risk, many):
            is_smooth = not any(cost.loss.is_kinked for cost in risk.costs)
            own = replace(DESCENT, tolerance=LOOSER) if is_large and is_smooth else DESCENT
            first = [replace(own, minimise=partial(descent.minimise, budget=budget))]
        elif not self.risks[1:] and smo.suits_features(risk, fits):
            first = [replace(SMO, why="this is one of many small fits of a hinge")]
        newton = replace(NEWTON, tolerance=LOOSER) if is_large else NEWTON
        if smooth_kernel.takes(self.risks):
            newton = replace(NEWTON, tolerance=RELATIVE)
            # Decomposition gains from the multipliers that rest on a bound, and squares have none.
            if all(cost.loss.is_square for cost in risk.costs):
                return [newton]
        return [each for each in (*first, newton) if each.takes(risk)]

    def solve(self, method: Method, start: Start | None, job: Job) -> tuple[Optimum, Certificate]:
        """Return the method's best answer and its certificate. Whatever the method raises passes
        on."""
        progress.report(f"solving with {method.name}")
        first, cost = (self._warm(start), start.price) if start else (None, 0.0)
        found, cost = self._minimum(method, first, cost, job)
        bound = found.objective - found.gap if found.is_balanced else -np.inf
        x = self.converted(found.x, -1)
        return Optimum(x, found.multipliers, found.objective, bound, cost), found

    def _minimum(
        self, method: Method, first: Iterate | None, cost: float, job: Job
    ) -> tuple[Certificate, float]:
        """Return the method's best answer from this point and price, and the price of the limit
        there. Newton's method holds a large kernel whole only if it fails without doing so."""
        risk, *limits = self.risks
        if method.name == NEWTON.name and smooth_kernel.takes(self.risks):
            answer = smooth_kernel.minimise(self.risks, first, cost, job)
            if answer[0].meets() or job.deadline.passed or not _can_be_held(risk):
                return answer
            if answer[0].objective < abs(risk.at(np.zeros(risk.width))) and not limits:
                first = Iterate(answer[0].x)
        if not limits:
            return method.finished(risk, first, job), cost
        cost = cost or price.first_price(risk, limits[0])
        priced = price.minimise(method.finished, risk, limits[0], first, cost, job)
        return priced.certificate(limits[0]), priced.price

    def start(self, optimum: Optimum, last: Start | None = None) -> Start:
        """Return the warm start from this answer. The scores are expected to move as far as they
        did from the `last` start."""
        risk, movement = self.whole, np.inf
        if last and last.iterate.x.shape == optimum.x.shape and not risk.kernel:
            change = self.converted(optimum.x - last.iterate.x, 1)
            movement = max(score_size(cost, change) for cost in risk.costs) or np.inf
        sizes = [cost.loss.slope_size for cost in risk.costs]
        iterate, earlier = Iterate(optimum.x, optimum.multipliers, 10.0, movement), []
        if last and risk.kernel:
            earlier = list(zip(last.iterate.multipliers or (), last.sizes, strict=False))
        return Start(iterate, sizes, optimum.price, earlier)

    def _warm(self, start: Start) -> Iterate | None:
        """Return the start's point, with the multipliers of each cost whose number of scores is
        unchanged. Return None if the start is for a risk of another shape."""
        risk, given = self.whole, start.iterate
        if len(given.x) != risk.width or len(start.sizes) != len(risk.costs):
            return None
        multipliers = [start.rescaled(place, cost) for place, cost in enumerate(risk.costs)]
        return replace(given, x=self.converted(given.x, 1), multipliers=multipliers)

    def margins(
        self, x: Array, multipliers: list[Array] | None = None, price: float = 0.0
    ) -> list[Margin]:
        """Return how the rows lie against the edges of the losses at x. The multipliers of the
        limit's losses are at this price, and the losses themselves are at a price of 1."""
        if multipliers and price:
            count = len(self.risks[0].costs)
            multipliers = [*multipliers[:count], *(u / price for u in multipliers[count:])]
        seen = self.centring.cost if self.centring else lambda cost: cost
        return self.instance.margins(self.converted(x, 1), multipliers, seen)

    def middle(self, x: Array) -> tuple[Array, Sequence[ties.Tie]]:
        """Return the optimum x with any tied intercepts moved to the middle, and those ties. A
        tie in a threshold alone is none in the model."""
        moved, found = ties.middle(self.risks, self.converted(x, 1))
        added = list(self.instance.thresholds)
        found = [e for e in found if not added or np.delete(e.direction, added).round(12).any()]
        return self.converted(moved, -1) if found else x, found
