"""The interface of a kind of cone, and the array functions that the kinds share."""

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
"""The x at which the second derivative of `|x|^p` is taken in place of 0, where it has none if p <
2."""


class Cone(ABC):
    """A kind of convex cone: `head >= f(tail)`, with f convex and `f(λ·tail) == λ·f(tail)`. A point
    stays in the cone when all its entries are multiplied by one positive number.

    Each method works on a whole batch of cones. The batch's values s, or multipliers y, are the
    heads of all its cones and then their tails. `owners` gives the cone of each entry of the tails.
    """

    feature: Feature
    """The feature that a solver must have to take this kind of cone."""
    has_unit = False
    """Whether the last entry of a tail, most often a constant, sets the scale of the other
    entries."""
    constant: str | None = None
    """The name in its module of the kind's one instance, if it has only one."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle a kind that has one instance by its name, so that a child process can still
        compare it by identity."""
        return self.constant or super().__reduce_ex__(protocol)

    @abstractmethod
    def excess(self, s: Array, owners: Array) -> Array:
        """Return how far s lies outside each cone, in the units of s. The result is negative
        inside."""

    @abstractmethod
    def into_dual(self, y: Array, owners: Array) -> Array:
        """Return a point of the dual cone near y: y itself, to the last bit, if it is there
        already."""

    @abstractmethod
    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Return directions, as columns, that keep y in the dual cone to first order, and how far y
        may go either way along each."""

    @abstractmethod
    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        """Return the normals at s, as columns. The first are one for each cone, whose plane
        `normal @ s >= 0` touches it. Any further columns are equations, which hold s at a tip or an
        edge that is within `near`."""

    @abstractmethod
    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        """Return W and V, where `W - V @ V.T` is what the cones add to the Hessian in s of the
        Lagrangian."""

    @abstractmethod
    def standard(self, count: int, owners: Array) -> list[Standard]:
        """Return the same set, written in the standard cones that solvers take."""

    def units(self, sizes: Array, owners: Array) -> Array:
        """Return a divisor for each entry that maps the cone to itself, and brings entries of about
        these sizes near 1. A size of 0 means that it is not known."""
        peaks, tails = heads_and_tails(sizes.copy(), owners)
        np.maximum.at(peaks, owners, tails)
        return power_of_two(np.append(peaks, peaks[owners]))

    def recession(self, count: int, owners: Array, fixed: Array) -> csr_array | None:
        """Return linear rows that describe the cone among the s that are 0 at the `fixed` entries:
        s is in the cone exactly where no row is negative. Return None if linear rows cannot do
        that."""
        return None

    def interior(self, count: int, owners: Array) -> Array:
        """Return a direction along which any point comes to lie inside."""
        return np.append(np.ones(count), np.zeros(len(owners)))

    def dual_interior(self, count: int, owners: Array) -> Array:
        """Return multipliers whose product with every point of the cone is positive, except at its
        tip."""
        return np.append(np.ones(count), np.zeros(len(owners)))


def heads_and_tails(s: Array, owners: Array) -> tuple[Array, Array]:
    """Split a batch's entries into the heads and the tails."""
    count = len(s) - len(owners)
    return s[:count], s[count:]


def totals(s: Array, owners: Array) -> Array:
    """Return the sum of each cone's entries."""
    heads, tails = heads_and_tails(s, owners)
    return heads + np.bincount(owners, tails, len(heads))


def tail_norms(s: Array, owners: Array) -> Array:
    """Return the Euclidean norm of each cone's tail."""
    heads, tails = heads_and_tails(s, owners)
    return np.sqrt(np.bincount(owners, tails**2, len(heads)))


def by_cone(s: Array, owners: Array) -> csr_array:
    """Return a column for each cone, which holds that cone's entries of s."""
    kept, count = np.flatnonzero(s), len(s) - len(owners)
    return csr_array((s[kept], (kept, np.append(np.arange(count), owners)[kept])), (len(s), count))
