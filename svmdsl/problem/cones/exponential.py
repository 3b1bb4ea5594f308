"""The exponential cone, `head >= y·exp(x/y)`, with the tail (x, y)."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.cones.base import logarithm
from svmdsl.problem.cones.perspective import Perspective
from svmdsl.problem.cones.standard import Standard, entries, triples
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array

LARGEST = 600
"""The largest exponent that is evaluated. Its exponential is huge, and can still be multiplied
without overflow."""


class Exponential(Perspective):
    """The perspective cone of `exp(r)`."""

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


EXPONENTIAL = Exponential()
