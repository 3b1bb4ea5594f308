"""The problem that decomposition works on.

    minimise  ½ xᵀHx + linear·x + constant   with  lower <= x <= upper,
    where the variables of each group add up to its total, and  coupling @ x == targets.

Every variable is in one group. The coupling rows are the few that overlap the groups.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.problem import Array, Operator
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.structure.arrow import FEW


@dataclass(frozen=True, eq=False)
class Curvature:
    """H: `matrix` at each variable's place in it, plus a diagonal."""

    matrix: Operator
    places: Array
    """-1 for a variable that the matrix does not cover."""
    separable: Array

    @cached_property
    def diagonal(self) -> Array:
        return self.separable + np.append(self.matrix.diagonal(), 0)[self.places]

    def dot(self, x: Array, deadline: Deadline) -> Array:
        """In float64. The operator remembers it, so the certifier has the last one for nothing."""
        total, covered = self.separable * x, self.places >= 0
        if x[covered].any():
            total[covered] += self.matrix.dot_by(x[covered], deadline)
        return total

    def block(self, chosen: Array) -> Array:
        places = self.places[chosen]
        covered, bare = places[places >= 0], np.flatnonzero(places < 0)
        if not len(covered):
            return np.diag(self.separable[chosen])
        if len(bare) > FEW:
            spots = np.maximum(np.cumsum(places >= 0) - 1, 0)
            block = self.matrix.block(covered, covered).take(spots, axis=0).take(spots, axis=1)
        else:
            block = np.ascontiguousarray(self.matrix.block(*[np.maximum(places, 0)] * 2))
        block[bare], block[:, bare] = 0, 0
        block.flat[:: len(chosen) + 1] += self.separable[chosen]
        return block

    def partial_dot(
        self, rows: Array, moved: Array, change: Array, dtype: type, deadline: Deadline
    ) -> Array:
        """`H[rows, rows[moved]] @ change`."""
        total, places = np.zeros(len(rows)), self.places[rows]
        if (own := places[moved] >= 0).any():
            covered = places >= 0
            part = places[covered], places[moved[own]], change[own]
            total[covered] = self.matrix.partial_dot(*part, dtype, deadline)
        total[moved] += self.separable[rows[moved]] * change
        return total


@dataclass(frozen=True, eq=False)
class BoxQP:
    curvature: Curvature
    linear: Array
    constant: float
    lower: Array
    upper: Array
    group: Array
    totals: Array
    coupling: Array
    targets: Array

    @cached_property
    def open_side(self) -> tuple[Array, Array]:
        """The variables along which the Lagrangian has no minimum if it slopes down as they rise,
        and those for which that is so as they fall."""
        straight = self.curvature.separable == 0
        return straight & np.isinf(self.upper), straight & np.isinf(self.lower)

    def residual(self, x: Array) -> Array:
        return self.coupling @ x - self.targets

    def value(self, x: Array, gradient: Array) -> float:
        return float(x @ (gradient + self.linear)) / 2 + self.constant

    def gap(self, x: Array, reduced: Array, noise: float) -> float:
        """How far the Lagrangian can fall from x, variable by variable, as the certifier has it."""
        slope, curvature = np.abs(reduced), self.curvature.separable
        reach = np.where(reduced > 0, x - self.lower, self.upper - x)
        reach = np.where(slope <= noise, np.minimum(reach, np.abs(x)), reach)
        step = np.where(curvature > 0, np.minimum(reach, slope / curvature), reach)
        return float(step @ (slope - np.where(curvature > 0, curvature * step / 2, 0)))
