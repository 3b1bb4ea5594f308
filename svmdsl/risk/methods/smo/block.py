"""The problem in a working set, whose Hessian is held: SMO, and Newton steps where that stalls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.methods.smo import loops
from svmdsl.risk.methods.smo.loops import FLAT


@dataclass(frozen=True, eq=False)
class Subproblem:
    """A quadratic to minimise within bounds, keeping each group's sum. The variables are sorted by
    group."""

    hessian: Array
    lower: Array
    upper: Array
    group: Array

    def minimum(self, gradient: Array, x: Array, tolerance: float, deadline: Deadline) -> Array:
        """Return a point nearer to the minimum than x is, given the gradient at x."""
        x = x.copy()
        state = self.hessian, gradient.copy(), x, self.lower, self.upper, self.group
        for _ in range(loops.TURNS):
            if loops.turn(*state, tolerance) or deadline.passed:
                break
        return x

    def unbounded_pair(self, gradient: Array, up: Array, down: Array) -> Array | None:
        """Return one variable of `up` and one of `down` along whose difference the objective has no
        curvature and falls, if there are such. Two equal rows of opposite classes are, in a hard
        margin."""
        if not (len(up) and len(down)):
            return None
        diagonal = self.hessian.diagonal()
        size = diagonal[up, None] + diagonal[down]
        flat = size - 2 * self.hessian[np.ix_(up, down)] <= FLAT * size
        gains = (gradient[down] - gradient[up, None]) * flat
        gains *= self.group[up, None] == self.group[down]
        if gains.max(initial=0) <= np.sqrt(FLAT) * np.abs(gradient).max():
            return None
        i, j = np.unravel_index(gains.argmax(), gains.shape)
        return np.array([up[i], down[j]])
