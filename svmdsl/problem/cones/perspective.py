"""Cones of three entries, `head >= y·φ(x/y)` with the tail (x, y), for a smooth convex φ.

With y at 1, that holds the head above φ(x). The dual cone is the (λ, v, c) with `c >= λ·φ*(-v/λ)`,
where φ* is the conjugate. On its boundary, -v/λ is the slope of φ. The exponential, the
softplus and a power each have such a cone.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.cones.base import FLATTEST, Cone, by_cone
from svmdsl.problem.cones.standard import Standard, entries, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array
from svmdsl.problem.sizes import power_of_two, typical

STEEPEST = 1e100
"""The value that stands for the ratio x/y where y is 0."""

LARGEST = 600
"""The largest exponent that is evaluated. Its exponential is huge, and can still be multiplied
without overflow."""


class Perspective(Cone):
    """The cone of a smooth convex function φ of one number. A subclass gives φ and its
    conjugate."""

    has_unit = True
    slopes: tuple[float, float]
    """The limits of φ′, far to the left and to the right."""

    @abstractmethod
    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        """Return φ, φ′ and φ″ at r."""

    @abstractmethod
    def conjugate(self, m: Array) -> tuple[Array, Array]:
        """Return φ* and its derivative, at slopes m that lie within the limits."""

    def excess(self, s: Array, owners: Array) -> Array:
        """Return the lesser of the head's shortfall and the distance from the face where y is 0."""
        t, x, y = split(s)
        face = np.max([np.abs(y), *(-a * t - b * x for a, b in self._face())], axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            direct = y * self.derivatives(ratio(x, y))[0] - t
        return np.where(y > 0, np.minimum(direct, face), face)

    def into_dual(self, y: Array, owners: Array) -> Array:
        price, v, c = split(y)
        price = np.maximum(price, 0)
        least, most = np.clip(self.slopes, -STEEPEST, STEEPEST)
        v = np.clip(v, -most * price, -least * price)
        return joined(price, v, np.maximum(c, price * self.conjugate(self._slope(price, v))[0]))

    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Return three moves for each cone. The first scales all its multipliers. The second moves
        v, with c following it. The third moves c alone, as far as it lies above its bound."""
        price, v, c = split(y)
        m = self._slope(price, v)
        (cost, rate), zeros, ones = self.conjugate(m), 0 * price, 1 + 0 * price
        moves = (ones, -m, cost), (zeros, ones, -rate), (zeros, zeros, ones)
        columns = sparse.hstack([by_cone(joined(*each), owners) for each in moves], format="csr")
        reach = np.min([np.abs(m), m - self.slopes[0], self.slopes[1] - m], axis=0)
        return columns, np.concatenate([price, price * reach, np.maximum(c - price * cost, 0)])

    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        _, x, y = split(s)
        m = self.derivatives(ratio(x, y))[1] * (y >= 0)
        return by_cone(joined(y >= 0, -m, np.where(y >= 0, self.conjugate(m)[0], 1)), owners)

    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        _, x, scale = split(s)
        r, inside = ratio(x, scale), scale > 0
        bend = np.abs(split(y)[0]) * self.derivatives(r)[2] * inside
        root = np.sqrt(bend / np.where(inside, scale, 1))
        factor = by_cone(joined(0 * r, root, -r * root), owners)
        return (factor @ factor.T).tocsr(), csr_array((len(s), 0))

    def units(self, sizes: Array, owners: Array) -> Array:
        y = power_of_two(split(sizes)[2])
        return joined(y, y, y)

    def recession(self, count: int, owners: Array, fixed: Array) -> csr_array | None:
        if not split(fixed)[2].all():
            return None
        t, tails, _ = entries(count, owners)
        return sparse.vstack([a * t + b * tails[::2] for a, b in self._face()], format="csr")

    def interior(self, count: int, owners: Array) -> Array:
        zeros = np.zeros(count)
        return joined(self.derivatives(zeros)[0] + 1, zeros, zeros + 1)

    def dual_interior(self, count: int, owners: Array) -> Array:
        zeros = np.zeros(count)
        return joined(zeros + 1, -self.derivatives(zeros)[1], zeros + 1)

    def _face(self) -> list[tuple[float, float]]:
        """Return pairs (a, b) such that, where y is 0, the cone is `a·head + b·x >= 0` for all of
        them."""
        sides = [(1.0, -m) if np.isfinite(m) else (0.0, -np.sign(m)) for m in self.slopes]
        return list(dict.fromkeys([(1.0, 0.0), *sides]))

    def _slope(self, price: Array, v: Array) -> Array:
        return np.clip(ratio(-v, price), *self.slopes)


class Exponential(Perspective):
    """The exponential cone, `head >= y·exp(x/y)`."""

    feature = Feature.EXPONENTIAL
    constant = "EXPONENTIAL"
    slopes = (0.0, np.inf)

    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        value = np.exp(np.minimum(r, LARGEST))
        return value, value, value

    def conjugate(self, m: Array) -> tuple[Array, Array]:
        return m * (logarithm(m) - 1), logarithm(m)

    def standard(self, count: int, owners: Array) -> list[Standard]:
        heads, tails, _ = entries(count, owners)
        return [triples("exponential", tails[::2], tails[1::2], heads)]


class Softplus(Perspective):
    """The logistic loss as a cone, `head >= y·log(1 + exp(x/y))`."""

    feature = Feature.EXPONENTIAL
    constant = "SOFTPLUS"
    slopes = (0.0, 1.0)

    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        small = np.exp(-np.abs(r))
        slope = np.where(r > 0, 1, small) / (1 + small)
        return np.maximum(r, 0) + np.log1p(small), slope, small / (1 + small) ** 2

    def conjugate(self, m: Array) -> tuple[Array, Array]:
        rest = np.log1p(-np.minimum(m, np.nextafter(1, 0)))
        return m * logarithm(m) + (1 - m) * rest, logarithm(m) - rest

    def standard(self, count: int, owners: Array) -> list[Standard]:
        """Write the cone as `y·exp((x - head)/y) <= z` and `y·exp(-head/y) <= y - z`."""
        heads, tails, z = entries(count, owners, count)
        x, y = tails[::2], tails[1::2]
        return [triples("exponential", x - heads, y, z), triples("exponential", -heads, y, y - z)]


@dataclass(frozen=True)
class Power(Perspective):
    """The power cone, `head >= y·|x/y|^p` for p > 1."""

    p: float
    feature = Feature.POWER
    slopes = (-np.inf, np.inf)

    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        p, size = self.p, np.minimum(np.abs(r), STEEPEST ** (1 / self.p))
        bend = p * (p - 1) * np.maximum(size, FLATTEST) ** (p - 2)
        return size**p, p * np.sign(r) * size ** (p - 1), bend

    def conjugate(self, m: Array) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            r = np.sign(m) * np.abs(m / self.p) ** (1 / (self.p - 1))
            return (1 - 1 / self.p) * m * r, r

    def units(self, sizes: Array, owners: Array) -> Array:
        """Return the divisors. x and y may each have their own, and the head's follows from
        those."""
        head, x, y = map(typical, split(sizes))
        y = y or x or 1.0
        x, y = power_of_two(np.array([x or y * ((head or y) / y) ** (1 / self.p), y]))
        x = y * np.clip(x / y, STEEPEST ** (-1 / self.p), STEEPEST ** (1 / self.p))
        ones = np.ones(len(sizes) // 3)
        return joined(ones * y * (x / y) ** self.p, ones * x, ones * y)

    def standard(self, count: int, owners: Array) -> list[Standard]:
        heads, tails, _ = entries(count, owners)
        return [triples("power", heads, tails[1::2], tails[::2], exponent=1 / self.p)]


EXPONENTIAL, SOFTPLUS = Exponential(), Softplus()


def split(s: Array) -> tuple[Array, Array, Array]:
    """Split a batch's entries into the heads, the x and the y."""
    count = len(s) // 3
    return s[:count], s[count::2], s[count + 1 :: 2]


def joined(heads: Array, x: Array, y: Array) -> Array:
    """Lay out the heads, the x and the y as a batch's entries."""
    return np.append(heads, np.column_stack([x, y]))


def ratio(x: Array, y: Array) -> Array:
    """Return x/y, kept finite where y is not positive."""
    return x / np.maximum(y, np.maximum(np.abs(x) / STEEPEST, np.finfo(float).tiny))


def logarithm(m: Array) -> Array:
    """Return the logarithm, kept finite at 0 so that `m * logarithm(m)` is 0 there."""
    return np.log(np.maximum(m, np.finfo(float).tiny))
