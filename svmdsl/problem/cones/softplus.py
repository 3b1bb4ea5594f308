"""The logistic loss as a cone, `head >= y·log(1 + exp(x/y))`, with the tail (x, y)."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.cones.base import logarithm
from svmdsl.problem.cones.perspective import Perspective
from svmdsl.problem.cones.standard import Standard, entries, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array


class Softplus(Perspective):
    """The perspective cone of `log(1 + exp(r))`."""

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


SOFTPLUS = Softplus()
