"""The second-order cone, `head >= ‖tail‖`, which is its own dual."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.cones.base import tail_norms
from svmdsl.problem.cones.p_norm import PNorm
from svmdsl.problem.cones.standard import Standard, entries
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array


class SecondOrder(PNorm):
    """The cone of the Euclidean norm, which solvers take as it is."""

    feature = Feature.CONES
    constant = "SECOND_ORDER"

    def norms(self, s: Array, owners: Array, p: float) -> Array:
        return tail_norms(s, owners)

    def standard(self, count: int, owners: Array) -> list[Standard]:
        cones = np.append(np.arange(count), owners)
        rows = entries(len(cones), owners[:0])[0][np.argsort(cones, kind="stable")]
        return [Standard("second-order", rows, np.bincount(cones))]


SECOND_ORDER = SecondOrder(2.0)
