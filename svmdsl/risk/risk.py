"""A model in risk form with its data, which is what the methods minimise.

A score is an affine function of the variables, such as `1 - y[i] * (w @ X[i] + b)`. In this package
x holds the variables, z the scores, and u the scores' multipliers.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import SAMPLE, Design, Pick
from svmdsl.risk.kernel import KernelWeights
from svmdsl.risk.losses import Composed, Hinge, Largest, Loss


@dataclass(frozen=True, eq=False)
class Cost:
    """A loss of the scores `design @ x + offset`."""

    loss: Loss
    design: Design
    offset: Array

    @property
    def size(self) -> int:
        """The number of scores, without those of any function inside the loss, which come last."""
        return len(self.loss.links if isinstance(self.loss, Composed) else self.offset)

    @cached_property
    def examples(self) -> int:
        """The number of terms in the loss, each of which has one score or several."""
        return self.loss.examples(len(self.offset))

    def scores(self, image: Array) -> Array:
        """Return the scores at the point that has this image: see `Risk.image`."""
        scores = self.design.dot(image)
        scores += self.offset
        return scores

    def take(self, rows: Array) -> Cost:
        """Return the cost of these scores alone."""
        return Cost(self.loss.take(rows), self.design.take(rows), self.offset[rows])

    def sample(self, fewest: int = 1, run: int = sys.maxsize) -> tuple[Array, Cost]:
        """Return the numbers of a sample's scores, and their cost, weighted to stand for all. It
        has one example in each `run`, or more if that would leave under the `fewest`."""
        size, total = len(self.offset), self.examples
        if (length := min(total // fewest, run)) < 2:
            return np.arange(size), self
        # One example is drawn from each run, so that rows in any order are sampled evenly.
        firsts = np.arange(0, total, length)
        within = np.random.default_rng(0).integers(length, size=len(firsts))
        rows = self.loss.scores_of(np.minimum(firsts + within, total - 1), size)
        part = self.take(rows)
        return rows, replace(part, loss=part.loss.scaled(size / len(rows)))


@dataclass(frozen=True, eq=False)
class Risk:
    """The function `Σ costs + Σ ridge * x² / 2 + linear @ x + constant` of the variables x.

    The costs are the losses, the constraints and every penalty but the squares of the variables.
    """

    costs: tuple[Cost, ...]
    ridge: Array
    linear: Array
    constant: float = 0.0
    kernel: KernelWeights | None = None
    cancelled: Array | float = 0.0
    """The size of the terms that were added up into `linear`, which its rounding follows."""

    @property
    def width(self) -> int:
        """The number of variables."""
        return len(self.ridge)

    @cached_property
    def free(self) -> Array:
        """Whether each variable is free of the ridge, as an intercept is."""
        return self.ridge == 0

    @cached_property
    def weights(self) -> Array:
        """Whether each variable multiplies features. The others, the intercepts, only shift the
        scores."""
        found = np.zeros(self.width, dtype=bool)
        blocks = [each for cost in self.costs for each in cost.design.products]
        for block in filter(None, (*blocks, self.kernel)):
            found[block.columns] = True
        return found

    @cached_property
    def is_piecewise_quadratic(self) -> bool:
        """Whether the risk is a linear or quadratic programme, whose dual has only linear rows."""
        return all(isinstance(cost.loss, Hinge | Largest) for cost in self.costs)

    @property
    def is_piecewise_linear(self) -> bool:
        """Whether every cost is piecewise linear, so that only the ridge has squares."""
        return self.is_piecewise_quadratic and all(cost.loss.is_kinked for cost in self.costs)

    @property
    def is_linear(self) -> bool:
        """Whether the risk is a linear programme."""
        return self.is_piecewise_linear and not self.ridge.any()

    def image(self, x: Array) -> Array:
        """Return the vector that the designs multiply: x, with a kernel's coefficients a as
        `K @ a`."""
        return self.kernel.image(x) if self.kernel else x

    def main_scores(self, scores: Sequence[Array]) -> Array:
        """Return the scores of the loss that has the most, by which movement is measured."""
        cost, z = max(zip(self.costs, scores, strict=True), key=lambda pair: pair[0].size)
        return z[: cost.size]

    def distance(self, scores: Sequence[Array], others: Sequence[Array]) -> float:
        """Return the root mean square of the differences in the main scores."""
        change = self.main_scores(scores) - self.main_scores(others)
        return float(np.linalg.norm(change) / np.sqrt(len(change)))

    def spread(self, scores: Sequence[Array]) -> float:
        """Return the typical size of the main scores, which is their distance from a kink."""
        z = self.main_scores(scores)
        return float(np.median(np.abs(z[:: len(z) // SAMPLE | 1])))

    def is_penalty(self, cost: Cost) -> bool:
        """Whether each of the cost's scores is a multiple of one variable, plus a constant."""
        if not cost.design.is_diagonal:
            return False
        return not (self.kernel and self.weights[cost.design.picks[0].index].any())

    def gradient(self, x: Array, multipliers: list[Array], linear: float = 1.0) -> Array:
        """Return the gradient of the Lagrangian, which is the risk with each loss replaced by
        `u @ z`. The risk's linear term counts `linear` times."""
        slopes = linear * self.linear + self.ridge * x
        for cost, u in zip(self.costs, multipliers, strict=True):
            slopes += cost.design.transposed_dot(u)
        return slopes

    def stationary(self, x: Array, multipliers: list[Array]) -> Array:
        """Return x with each variable in the ridge moved to where the Lagrangian's gradient is
        0."""
        slopes = self.gradient(np.zeros(self.width), multipliers)
        return np.divide(-slopes, self.ridge, out=x.copy(), where=~self.free)

    def value(self, x: Array, image: Array, scores: list[Array]) -> float:
        """Return the risk at x, given the image and the scores there."""
        losses = sum(cost.loss.value(z) for cost, z in zip(self.costs, scores, strict=True))
        return float((self.ridge * x / 2 + self.linear) @ image) + self.constant + losses

    def at(self, x: Array) -> float:
        """Return the risk at x."""
        image = self.image(x)
        return self.value(x, image, [cost.scores(image) for cost in self.costs])

    def plus(self, other: Risk, factor: float) -> Risk:
        """Return this risk plus a positive multiple of another in the same variables."""
        return Risk(
            (*self.costs, *(replace(each, loss=each.loss.scaled(factor)) for each in other.costs)),
            self.ridge + factor * other.ridge,
            self.linear + factor * other.linear,
            self.constant + factor * other.constant,
            self.kernel,
        )

    def in_intercepts(self, moving: Array, x: Array, scores: list[Array]) -> Risk:
        """Return the risk as a function of the changes from x in the intercepts marked as
        `moving`."""
        places = np.cumsum(moving) - 1
        costs = []
        for cost, z in zip(self.costs, scores, strict=True):
            picks = tuple(
                Pick(pick.scale * moving[pick.places], places[pick.places].clip(0))
                for pick in cost.design.picks
                if moving[pick.places].any()
            )
            costs.append(Cost(cost.loss, Design((len(z), places[-1] + 1), picks), z))
        return Risk(tuple(costs), self.ridge[moving], (self.linear + self.ridge * x)[moving])


@dataclass(frozen=True, eq=False)
class Iterate:
    """A method's starting point, perhaps with the multipliers of each cost's scores."""

    x: Array
    multipliers: Sequence[Array | None] | None = None
    sharpness: float = 1.0
    """The factor on the augmented Lagrangian's penalty in Newton's method. It starts at 1 and
    grows, so that the kinks are rounded less and less."""
    movement: float = np.inf
    """An estimate of how far a score may yet move on the way to the optimum. It may be infinite."""
