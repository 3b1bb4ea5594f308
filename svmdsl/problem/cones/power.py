"""The power cone, `head >= y·|x/y|^p` for p > 1, with the tail (x, y)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem.cones.base import FLATTEST, STEEPEST
from svmdsl.problem.cones.perspective import Perspective, joined, split
from svmdsl.problem.cones.standard import Standard, entries, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array
from svmdsl.problem.sizes import power_of_two, typical


@dataclass(frozen=True)
class Power(Perspective):
    """The perspective cone of `|r|^p`."""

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
