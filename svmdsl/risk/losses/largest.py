"""The largest of several scores in each group, as one slack that serves several constraints is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.losses.base import Curvature, Grouped, Step, renumbered
from svmdsl.risk.losses.hinge import Hinge


@dataclass(frozen=True, eq=False)
class Largest(Grouped):
    """A `Hinge` of each group's largest score. Its slopes must not be negative.

    The multipliers of a group are 0 or more, and their sum is the hinge's multiplier. So with both
    of the hinge's slopes equal to C they lie on a simplex, and the loss is C times the largest.
    """

    outer: Hinge
    owners: Array

    is_kinked = True

    @property
    def slope_size(self) -> float:
        return self.outer.slope_size or float(np.mean(self.outer.upper))

    @cached_property
    def _count(self) -> int:
        return self.examples(len(self.owners))

    def largest(self, z: Array) -> Array:
        """Return each group's largest score."""
        np.maximum.at(top := np.full(self._count, -np.inf), self.owners, z)
        return top

    def _sums(self, u: Array) -> Array:
        return np.bincount(self.owners, u, self._count)

    def _level(self, v: Array, total: Array | float, rate: Array | float = 0.0) -> Array:
        """Return the θ of each group at which `Σ max(0, v - θ)` is `total + rate * θ`, where every
        group's largest v is 0. Michelot's method rises to it, and drops the scores below."""
        owners, levels = self.owners, np.zeros(self._count) - total / (1 + rate)
        while True:
            kept = np.flatnonzero(v >= np.minimum(levels, 0)[owners])
            if len(kept) == len(v) and owners is not self.owners:
                return levels
            v, owners = v[kept], owners[kept]
            sums, counts = (np.bincount(owners, each, self._count) for each in (v, None))
            levels = (sums - total) / (counts + rate)

    def _projected(self, v: Array, step: Step) -> tuple[Array, Array, Array]:
        """Return `v - θ`, θ, and whether each group's sum of multipliers is on one of its bounds.

        The multipliers are `step * max(0, v - θ)` for a level θ in each group, as in the projection
        on a simplex. The work is relative to each group's largest score, so that a large step loses
        no digits.
        """
        top, outer = self.largest(v), self.outer
        v, free = v - top[self.owners], -top
        if not outer.is_kinked:
            rate = 1 / (outer.softness * step)
            free = np.maximum(self._level(v, rate * top, rate), free)
        levels = np.maximum(free, self._level(v, outer.upper / step))
        if np.any(outer.lower):
            levels = np.minimum(levels, self._level(v, outer.lower / step))
        return v - levels[self.owners], levels + top, levels != free

    def value(self, z: Array) -> float:
        return self.outer.value(self.largest(z))

    def slopes(self, v: Array, step: Step) -> Array:
        return step * np.maximum(self._projected(v, step)[0], 0)

    def curvature(self, v: Array, step: Step) -> Curvature:
        excess, _, at_end = self._projected(v, step)
        active = 1.0 * (excess > 0)
        counts, share = self._sums(active), self.outer.softness * step
        active *= ~(at_end & (counts == 1))[self.owners]
        weights = np.where(at_end, 1 / np.maximum(counts, 1), share / (1 + share * counts))
        return Curvature.less_squares(step * active, active, self.owners, step * weights)

    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        u, largest = np.maximum(u, 0), self.largest(z)
        below = largest[self.owners] - z
        u = np.where((self._sums(u) == 0)[self.owners] & (below == 0), np.finfo(float).tiny, u)
        sums, gap = self.outer.gap(largest, given := self._sums(u))
        u = u / given[self.owners] * sums[self.owners]
        u[u <= np.finfo(float).tiny] = 0
        return u, gap + float(u @ below)

    def take(self, rows: Array) -> Largest:
        groups, owners = renumbered(self.owners[rows])
        return Largest(self.outer.take(groups), owners)

    def scaled(self, factor: float) -> Largest:
        return replace(self, outer=self.outer.scaled(factor))

    def kink_distance(self, v: Array, step: Step) -> Array:
        """Return how far each score can move with no change in any slope. A score that has its
        group's whole multiplier can move as far as the next largest."""
        excess, levels, at_end = self._projected(v, step)
        spare = -excess
        rival = -self.largest(np.where(spare < 0, -np.inf, -spare))
        if not np.any(self.outer.lower):
            rival = np.minimum(rival, levels * self.outer.is_kinked)
        alone = at_end & (self._sums(spare < 0) == 1)
        return np.where(spare < 0, np.where(alone, rival, 0)[self.owners], spare)

    def beyond(self, z: Array) -> Array:
        """Return how far each score lies past the edge. One that is not its group's largest falls
        short."""
        short = z - self.largest(z)[self.owners]
        return short if np.any(self.outer.lower) else np.where(short < 0, np.minimum(z, short), z)
