"""The penalties that hold weights at exactly 0, such as a 1-norm, a sign or the norms of groups."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Design, Pick
from svmdsl.risk.losses import Curvature, Hinge, Norm
from svmdsl.risk.risk import Cost, Risk

UNROUNDED = 1e60
"""The step of a Moreau envelope that cannot be told from its function."""


def sparse_penalties(risk: Risk) -> list[int]:
    """Return the numbers of the costs that make up the risk's `Penalty`, with the hinges first.
    Groups that overlap those of an earlier cost are left out."""
    hinges, norms, grouped = [], [], np.zeros(risk.width, dtype=int)
    for place, cost in enumerate(risk.costs):
        if not (risk.is_penalty(cost) and cost.loss.is_kinked) or cost.offset.any():
            continue
        loss, (pick,) = cost.loss, cost.design.picks
        counts = np.bincount(pick.places, minlength=risk.width)
        if isinstance(loss, Hinge) and counts.max() == 1 and pick.scale.all():
            hinges += [place] * bool(np.all((loss.lower <= 0) & (loss.upper >= 0)))
        elif isinstance(loss, Norm) and (grouped + counts).max() == 1 and np.all(pick.scale == 1):
            norms.append(place)
            grouped += counts
    return hinges + norms


@dataclass(frozen=True, eq=False)
class Penalty:
    """The function `Σ max(lower * x, upper * x) + norm(x)` of the variables. A variable that is in
    none of the model's groups is alone in one of weight 0."""

    lower: Array
    upper: Array
    norm: Norm

    @staticmethod
    def of(risk: Risk, places: list[int]) -> Penalty:
        """Return the sum of these costs, which `sparse_penalties` chose."""
        lower, upper, radii = np.zeros((3, risk.width))
        owners = np.arange(risk.width)
        for cost in (risk.costs[place] for place in places):
            loss, (pick,) = cost.loss, cost.design.picks
            if isinstance(loss, Hinge):
                ends = pick.scale * loss.lower, pick.scale * loss.upper
                pick.scatter(np.minimum(*ends), lower)
                pick.scatter(np.maximum(*ends), upper)
            elif isinstance(loss, Norm):
                owners[pick.places] = len(radii) + loss.owners
                radii = np.append(radii, loss.weights)
        return Penalty(lower, upper, Norm(radii, owners))

    @cached_property
    def is_absent(self) -> Array:
        """Whether each group is one variable with no penalty, such as an intercept."""
        is_free = np.bincount(self.norm.owners, self.lower == self.upper, len(self.norm.weights))
        return (is_free > 0) & (self.norm.weights == 0)

    def take(self, variables: Array) -> Penalty:
        """Return the penalty of these variables, in this order, where the others are 0."""
        return Penalty(self.lower[variables], self.upper[variables], self.norm.take(variables))

    def weakness(self, gradient: Array) -> float:
        """Return about how many times stronger the penalty must be to hold this gradient at 0."""
        held = np.where(gradient < 0, self.upper, -self.lower) + self.norm.weights[self.norm.owners]
        return float(np.max(np.abs(gradient) / held, where=held > 0, initial=0))

    def rise(self, x: Array, moved: Array) -> float:
        """Return the penalty at `moved` less that at x, keeping the digits of a small step."""
        norm, parts = self.norm, ((self.upper, np.maximum), (self.lower, np.minimum))
        hinges = sum(np.nansum(end * (part(moved, 0) - part(x, 0))) for end, part in parts)
        squares = np.bincount(norm.owners, (moved - x) * (moved + x))
        lengths = norm.lengths(x) + norm.lengths(moved)
        return float(hinges + norm.weights @ (squares / np.maximum(lengths, 1e-300)))

    def slopes(self, x: Array) -> Array:
        """Return the gradient in the variables that are not 0."""
        return np.where(x > 0, self.upper, self.lower) + self.norm.slopes(x, UNROUNDED)

    def curved(self, x: Array, gradient: Array) -> dict[Cost, Curvature]:
        """Return the norms, if there are any, with their Hessian at a point that has no zeros.

        A norm is straight along its group's length. It is given the curvature there that keeps a
        Newton step with this gradient from going far past 0.
        """
        norm, count = self.norm, len(x)
        if not norm.weights.any():
            return {}
        lengths = norm.lengths(x)
        along = np.abs(np.bincount(norm.owners, gradient * x)) / lengths
        straight = np.maximum(norm.weights - along, 0) / lengths**3
        across = (norm.weights / lengths)[norm.owners]
        design = Design((count, count), (Pick(np.ones(count), slice(0, count)),))
        return {Cost(norm, design, x): Curvature.less_squares(across, x, norm.owners, straight)}

    def stopped(self, x: Array, moved: Array) -> Array:
        """Return the moved point, with 0 for each variable or group that has passed its kink."""
        norm = self.norm
        has_turned = (np.bincount(norm.owners, x * moved) < 0) & (norm.weights > 0)
        is_past = has_turned[norm.owners] | ((x * moved < 0) & (self.lower < self.upper))
        return np.where(is_past, 0, moved)
