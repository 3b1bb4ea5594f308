"""The questions that every kind of cone answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, SupportsIndex

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem.cones.standard import Standard
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array
from svmdsl.problem.sizes import power_of_two

FLATTEST = 1e-12
"""`|x|^p` has no second derivative at 0 if p < 2. That at this x stands in for it."""

STEEPEST = 1e100
"""The ratio x/y, where y is 0."""


class Cone(ABC):
    """A kind of convex cone: `head >= f(tail)`, with f convex and `f(λ·tail) == λ·f(tail)`.

    So one positive factor on all of a cone's entries keeps it.

    Each question is about a whole batch. The batch's values s, or multipliers y, are the heads of
    all its cones and then their tails; `owners` gives the cone of each entry of the tails.
    """

    feature: Feature
    """The feature that a solver must have to take this kind of cone."""
    has_unit = False
    """Whether one entry, most often a constant, is what the others are measured against."""
    constant: str | None = None
    """For a kind with only one instance, the name that it has in its module."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A kind with one instance is compared by identity, which a child process must keep."""
        return self.constant or super().__reduce_ex__(protocol)

    @abstractmethod
    def excess(self, s: Array, owners: Array) -> Array:
        """How far s lies outside each cone, in the units of s. It is negative inside."""

    @abstractmethod
    def into_dual(self, y: Array, owners: Array) -> Array:
        """A point of the dual cone near y: y itself, to the last bit, if it is there already."""

    @abstractmethod
    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Directions, as columns, that keep y in the dual cone to first order, and how far y may
        go either way along each."""

    @abstractmethod
    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        """The normals at s, as columns: first one for each cone, whose plane `normal @ s >= 0`
        touches it. Any more are equations, which hold s at a tip or an edge that it is `near`."""

    @abstractmethod
    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        """W and V, where `W - V @ V.T` is what the cones add, beyond their tangents, to the
        Hessian in s of the Lagrangian."""

    @abstractmethod
    def standard(self, count: int, owners: Array) -> list[Standard]:
        """The same set, in the cones that solvers take."""

    def units(self, sizes: Array, owners: Array) -> Array:
        """A divisor for each entry, which keeps the cone and brings entries of about these sizes
        near 1. A size of 0 is not known."""
        peaks, tails = heads_and_tails(sizes.copy(), owners)
        np.maximum.at(peaks, owners, tails)
        return power_of_two(np.append(peaks, peaks[owners]))

    def recession(self, count: int, owners: Array, fixed: Array) -> csr_array | None:
        """Rows that are not negative just where s is in the cone, among the s that are 0 at the
        `fixed` entries. None if that takes a cone."""
        return None

    def interior(self, count: int, owners: Array) -> Array:
        """A direction along which any point comes to lie inside."""
        return np.append(np.ones(count), np.zeros(len(owners)))

    def dual_interior(self, count: int, owners: Array) -> Array:
        """Multipliers that put a price on every point of the cone but those of its tip."""
        return np.append(np.ones(count), np.zeros(len(owners)))


def heads_and_tails(s: Array, owners: Array) -> tuple[Array, Array]:
    count = len(s) - len(owners)
    return s[:count], s[count:]


def totals(s: Array, owners: Array) -> Array:
    """The sum of each cone's entries."""
    heads, tails = heads_and_tails(s, owners)
    return heads + np.bincount(owners, tails, len(heads))


def tail_norms(s: Array, owners: Array) -> Array:
    heads, tails = heads_and_tails(s, owners)
    return np.sqrt(np.bincount(owners, tails**2, len(heads)))


def by_cone(s: Array, owners: Array) -> csr_array:
    """A column for each cone, which holds that cone's entries of s."""
    kept, count = np.flatnonzero(s), len(s) - len(owners)
    return csr_array((s[kept], (kept, np.append(np.arange(count), owners)[kept])), (len(s), count))


def ratio(x: Array, y: Array) -> Array:
    """x/y, kept finite where y is not positive."""
    return x / np.maximum(y, np.maximum(np.abs(x) / STEEPEST, np.finfo(float).tiny))


def logarithm(m: Array) -> Array:
    """The logarithm, kept finite at 0 so that `m * logarithm(m)` is 0 there."""
    return np.log(np.maximum(m, np.finfo(float).tiny))
