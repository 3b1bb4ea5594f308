"""Any smooth atom as a loss: the atom gives the value and two derivatives, and nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.problem import Array
from svmdsl.risk.losses.base import Curvature, Grouped, Loss, Step, at, renumbered
from svmdsl.risk.memory import Memory


def slopes_of(atom: Atom, z: Array) -> tuple[Array, Array]:
    """Return the first and second derivatives of an atom that is taken entry by entry."""
    return atom.derivatives([(z, None)], len(z))[:2]


@dataclass(frozen=True, eq=False)
class Smooth(Loss):
    """The sum of a weight times the atom's convex function of each score.

    Where u is the slope at z, the conjugate is `u * z - f(z)`. So the gap takes the slopes for its
    multipliers, and needs no formula for the conjugate.
    """

    atom: Atom
    weights: Array
    floor: Array | float = -np.inf
    """The score below which the function goes on along its tangent. With a floor of 0 and no slope
    there, the result is the function of `max(0, z)`. A slack with a linear cost sets a floor
    too."""
    memory: Memory = field(default_factory=Memory)
    """The last values and derivatives, which do not depend on the weights."""

    @property
    def slope_size(self) -> float:
        return float(self.weights.mean())

    @cached_property
    def _has_floor(self) -> bool:
        return bool(np.any(self.floor != -np.inf))

    def each(self, z: Array) -> Array:
        """Return the function's values, without the weights."""
        return self.memory.recall("each", z, self._each)

    def _each(self, z: Array) -> Array:
        inside = np.maximum(z, self.floor) if self._has_floor else z
        values = self.atom.helper_value([(inside, None)], len(z))
        return values + self.derivatives(z)[0] * (z - inside) if self._has_floor else values

    def derivatives(self, z: Array) -> tuple[Array, Array, Array | None]:
        """Return the gradient, and h and v for which each group's Hessian is
        `diag(h) - outer(v, v)`."""
        return self.memory.recall("derivatives", z, self._derivatives)

    def _derivatives(self, z: Array) -> tuple[Array, Array, Array | None]:
        first, second = slopes_of(self.atom, np.maximum(z, self.floor) if self._has_floor else z)
        if self.atom.domain and not self._has_floor:
            first = np.where(z < 0, np.nan, first)
        return first, np.where(z > self.floor, second, 0) if self._has_floor else second, None

    @cached_property
    def _score_weights(self) -> Array:
        """The weight of each score's group. Here a group has one score."""
        return self.weights

    def value(self, z: Array) -> float:
        return float(self.weights @ self.each(z))

    def slopes(self, v: Array, step: Step) -> Array:
        return self._score_weights * self.derivatives(v)[0]

    def curvature(self, v: Array, step: Step) -> Curvature:
        return Curvature(self.weights * self.derivatives(v)[1])

    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        return self.slopes(z, 0.0), 0.0

    def take(self, rows: Array) -> Smooth:
        return Smooth(self.atom, self.weights[rows], at(self.floor, rows))

    def scaled(self, factor: float) -> Smooth:
        return replace(self, weights=factor * self.weights)

    def beyond(self, z: Array) -> Array | None:
        if self._has_floor and not slopes_of(self.atom, np.atleast_1d(self.floor))[0].any():
            return z - self.floor
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothGroups(Smooth, Grouped):
    """A smooth atom of several scores at once, as the softmax loss is of a row's classes."""

    owners: Array
    """The group of each score. The weights have an entry for each group."""

    def _each(self, z: Array) -> Array:
        return self.atom.helper_value([(z, self.owners)], len(self.weights))

    def _derivatives(self, z: Array) -> tuple[Array, Array, Array | None]:
        return self.atom.derivatives([(z, self.owners)], len(self.weights))

    @cached_property
    def _score_weights(self) -> Array:
        return self.weights[self.owners]

    def curvature(self, v: Array, step: Step) -> Curvature:
        _, diagonal, rank_one = self.derivatives(v)
        assert rank_one is not None
        diagonal = self._score_weights * diagonal
        return Curvature.less_squares(diagonal, rank_one, self.owners, self.weights)

    def take(self, rows: Array) -> SmoothGroups:
        groups, owners = renumbered(self.owners[rows])
        return SmoothGroups(self.atom, self.weights[groups], owners=owners)
