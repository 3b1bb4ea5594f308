"""A loss of scores that are not affine, as `max(0, 1 - y * f + radius * norm(w))` is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.risk.losses.base import Curvature, Loss, Step, members, renumbered
from svmdsl.risk.losses.smooth import Smooth, SmoothGroups


@dataclass(frozen=True, eq=False)
class Composed(Loss):
    """The loss `outer(a + factors * inner(e)[links])`, where the scores are a and then e.

    The outer loss must rise with each of its arguments, and the factors must not be negative, so
    that the whole is convex. Its slopes and curvature follow by the chain rule.
    """

    outer: Loss
    inner: Smooth
    links: Array
    """The number of the inner function that is added to each argument of the outer loss."""
    factors: Array

    @property
    def is_kinked(self) -> bool:  # type: ignore[override]
        return self.outer.is_kinked

    @property
    def slope_size(self) -> float:
        return self.outer.slope_size

    @cached_property
    def _count(self) -> int:
        return len(self.links)

    def _owners(self, size: int) -> Array:
        """Return the inner function of each inner score, where there are `size` scores in all."""
        inner = self.inner
        return inner.owners if isinstance(inner, SmoothGroups) else np.arange(size - self._count)

    def arguments(self, z: Array) -> Array:
        """Return the arguments of the outer loss."""
        return z[: self._count] + self.factors * self.inner.each(z[self._count :])[self.links]

    def _weighted(self, u: Array) -> Smooth:
        """Return the inner functions, weighted as the chain rule has them for the outer multipliers
        u."""
        weights = np.bincount(self.links, self.factors * u, len(self.inner.weights))
        return replace(self.inner, weights=weights)

    def _with_inner(self, u: Array, z: Array) -> Array:
        """Return the outer multipliers u, followed by the inner ones that the chain rule gives."""
        return np.concatenate([u, self._weighted(u).slopes(z[self._count :], 0.0)])

    def value(self, z: Array) -> float:
        return self.outer.value(self.arguments(z))

    def centred(self, z: Array, u: Array, step: Step) -> Array:
        own = slice(self._count)
        return np.concatenate([self.outer.centred(z[own], u[own], step), z[self._count :]])

    def slopes(self, v: Array, step: Step) -> Array:
        return self._with_inner(self.outer.slopes(self.arguments(v), step), v)

    def _inner_curvature(self, u: Array, z: Array) -> Curvature:
        """Return the curvature of the inner functions, where the outer loss has the slopes u."""
        count, inner = self._count, self._weighted(u).curvature(z[self._count :], 0.0)
        low_rank = tuple(
            (sparse.csr_array((e.data, e.indices + count, e.indptr), (len(s), len(z))), s)
            for e, s in inner.low_rank
        )
        return Curvature(np.concatenate([np.zeros(count), inner.diagonal]), low_rank)

    def curvature(self, v: Array, step: Step) -> Curvature:
        count, arguments, rest = self._count, self.arguments(v), v[self._count :]
        outer = self.outer.curvature(arguments, step)
        places = self._owners(len(v)), count + np.arange(len(rest))
        shape = len(self.inner.weights), len(v)
        gradients = sparse.csr_array((self.inner.derivatives(rest)[0], places), shape)
        rows = np.flatnonzero(outer.diagonal)
        own = sparse.eye_array(count, len(v), format="csr")[rows]
        jacobian = own + sparse.diags_array(self.factors[rows]) @ gradients[self.links[rows]]
        inner = self._inner_curvature(self.outer.slopes(arguments, step), v)
        return replace(inner, low_rank=((jacobian, outer.diagonal[rows]), *inner.low_rank))

    def held(self, z: Array, u: Array, kept: Array) -> tuple[Array, Curvature]:
        own = super().held(z, u, kept)[0][: self._count]
        return self._with_inner(own, z), self._inner_curvature(own, z)

    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        own, gap = self.outer.gap(self.arguments(z), u[: self._count])
        return self._with_inner(own, z), gap

    def take(self, rows: Array) -> Composed:
        own, rest = rows[rows < self._count], rows[rows >= self._count] - self._count
        links = renumbered(self.links[own])[1]
        return Composed(self.outer.take(own), self.inner.take(rest), links, self.factors[own])

    def scaled(self, factor: float) -> Composed:
        return replace(self, outer=self.outer.scaled(factor))

    def neutral(self, size: int) -> Array:
        return np.append(self.outer.neutral(self._count), np.zeros(size - self._count))

    def misses(self, z: Array) -> Array | None:
        own = self.outer.misses(self.arguments(z))
        return None if own is None else np.append(own, np.zeros(len(z) - self._count))

    def completed(self, rows: Array, size: int) -> Array:
        own = rows[rows < self._count]
        return np.concatenate([own, self._count + members(self._owners(size), self.links[own])])

    def examples(self, size: int) -> int:
        return self._count

    def scores_of(self, examples: Array, size: int) -> Array:
        return self.completed(examples, size)

    def kink_distance(self, v: Array, step: Step) -> Array:
        own = self.outer.kink_distance(self.arguments(v), step)
        return np.append(own, np.full(len(v) - self._count, np.inf))

    def beyond(self, z: Array) -> Array | None:
        own = self.outer.beyond(self.arguments(z))
        return None if own is None else np.append(own, np.full(len(z) - self._count, -np.inf))
