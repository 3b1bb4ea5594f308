"""The minimum of a quadratic model plus a penalty.

Coordinate descent finds which variables are 0. Where it is slow to finish, as it is with correlated
features, a Newton step is taken in the others, in which the penalty is smooth.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.design import Design
from svmdsl.risk.losses import Curvature, Hinge
from svmdsl.risk.methods.factors import factorised
from svmdsl.risk.methods.proximal.columns import by_columns
from svmdsl.risk.methods.proximal.penalty import Penalty
from svmdsl.risk.methods.systems import Hessian, Solver
from svmdsl.risk.risk import Cost, Risk

SWEEPS, NEWTON_STEPS = 15, 3
"""A Newton step follows so many sweeps of coordinate descent, at most so many times."""

SWEEP_COST = 100
"""An entry of a sweep costs so many multiplications in a factorisation. More sweeps are made, while
they cost less than the Newton step would."""

BATCH = 50_000_000
"""The entries that one call of the loop may read, which takes about a tenth of a second."""

MOST_WORK = 2e10
"""A Newton step is left to conjugate gradients if a factorisation takes more multiplications."""

MOST_STOPPED = 30
"""One factorisation serves while up to so many variables reach 0 and stop there."""

DENSE = 0.2
"""A matrix with this share of its entries is multiplied by itself as a dense one."""


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """The function `slopes @ d + (weights @ (matrix @ d)² + diagonal @ d²) / 2 + penalty(x)`, where
    d is `x - start`. The variables of each group lie together."""

    matrix: sparse.csc_array
    weights: Array
    diagonal: Array
    slopes: Array
    penalty: Penalty
    start: Array
    is_smooth: bool = False
    """Whether the losses have no kinks. Rounded kinks are so stiff that more sweeps gain little."""

    def minimum(self, share: float, deadline: Deadline) -> Array:
        """Return a point at which only about this share of the start's gradient is left.

        Dense columns are first centred on those of the variables with no penalty, such as an
        intercept, since coordinate descent is slow on columns that share a large mean.
        """
        is_free = self.penalty.is_absent[self.penalty.norm.owners]
        if not (is_free.any() and self.matrix.nnz > np.prod(self.matrix.shape) / 2):
            return self._descended(share, deadline)
        own = np.flatnonzero(is_free)[:, None] == np.arange(len(is_free))
        rows, s = (
            np.vstack([self.matrix.toarray(), own]),
            np.append(self.weights, self.diagonal[is_free]),
        )
        products = rows[:, is_free].T * s @ rows
        means = np.linalg.lstsq(products[:, is_free], products * ~is_free)[0]
        matrix, slopes = by_columns(rows - rows[:, is_free] @ means), self.slopes[is_free] @ means
        model = replace(self, matrix=matrix, weights=s, slopes=self.slopes - slopes)
        x = replace(model, diagonal=self.diagonal * ~is_free)._descended(share, deadline)
        x[is_free] -= means @ (x - self.start)
        return x

    def _descended(self, share: float, deadline: Deadline) -> Array:
        from svmdsl.risk.methods.proximal import loops

        penalty, norm, x, u = self.penalty, self.penalty.norm, self.start.copy(), 0 * self.weights
        own = penalty.lower, penalty.upper, norm.weights[norm.owners], self.diagonal
        linear = self.slopes - self.diagonal * x
        table = np.column_stack([linear, self.diagonal, *own, np.ones(len(x))])
        groups = np.flatnonzero(np.diff(norm.owners, prepend=-1, append=-1))
        state, first = (*_arrays(self.matrix), self.weights, table, groups, x, u), 0.0
        entries = 1 + self.matrix.nnz
        cheap = len(x) ** 3 // (3 * SWEEP_COST * entries) if self.is_smooth else 0
        most = min(max(SWEEPS, cheap), 1 + BATCH // entries)
        for taken in range(NEWTON_STEPS + 1):
            first, gain = loops.sweeps(*state, first, share**2, most)
            if gain <= share**2 * first or deadline.passed or taken == NEWTON_STEPS or not x.any():
                break
            self._newton_step(x, u, deadline)
        return x

    def _newton_step(self, x: Array, u: Array, deadline: Deadline) -> None:
        """Improve the variables that are not 0, and keep `u = weights * (matrix @ d)`."""
        support = np.flatnonzero(x)
        matrix, diagonal, at = self.matrix[:, support], self.diagonal[support], x[support]
        slopes = self.slopes[support] + diagonal * (at - self.start[support]) + u @ matrix
        penalty = self.penalty.take(support)
        gradient = slopes + penalty.slopes(at)
        solver = _solver(matrix, self.weights, diagonal, penalty.curved(at, gradient), deadline)
        base, direction = at, solver.divide(-gradient)
        # Each variable that reaches a kink stops there, which takes a square out of the inverse.
        stopped = np.zeros((0, len(at)))
        for _ in range(MOST_STOPPED * (solver.divide is solver.estimate)):
            rates = np.where((penalty.lower < penalty.upper) & (base != 0), direction / base, 0)
            if not rates[j := int(rates.argmin())] < -1:
                break
            base, direction = base - direction / rates[j], direction * (1 + 1 / rates[j])
            column = solver.divide(np.eye(1, len(at), j)[0]) - stopped[:, j] @ stopped
            stopped, base[j] = np.vstack([stopped, column / np.sqrt(column[j])]), 0
            direction = (direction - column * direction[j] / column[j]) * (base != 0)
        for length in (*0.3 ** np.arange(8), 0):
            moved = penalty.stopped(at, base + length * direction)
            change = matrix @ (step := moved - at)
            curvature = self.weights @ change**2 + diagonal @ step**2
            if slopes @ step + curvature / 2 + penalty.rise(at, moved) < 0:
                x[support] = moved
                u += self.weights * change
                return


def _solver(
    matrix: sparse.csc_array, s: Array, diagonal: Array, parts: dict[Cost, Curvature], by: Deadline
) -> Solver:
    """Return division by the Hessian of a model plus these parts."""
    from svmdsl.risk.methods.proximal import loops

    height, width = matrix.shape
    rows = matrix.toarray() if matrix.nnz > DENSE * height * width else matrix.tocsr()
    is_formed = width**3 / 3 <= MOST_WORK / 2 and width <= 1.5 * height + 100
    if not is_formed:
        hessian = _hessian(diagonal, parts | {Cost(Hinge(0, 0), Design.of(rows), s): Curvature(s)})
        is_cheap = min(hessian.work) <= MOST_WORK
        return hessian.factorised(0 * diagonal) if is_cheap else hessian.iterative(0 * diagonal, by)
    if sparse.issparse(rows):
        gram = loops.upper_gram(*_arrays(rows), s, width)
    else:
        gram = rows.T @ (rows if np.all(s == 1) else rows * s[:, None])
    hessian = _hessian(diagonal, parts)
    for part in hessian.parts:
        gram += part.gram()
    divide = factorised(gram, hessian.diagonal)
    return Solver(divide, divide)


def _hessian(diagonal: Array, parts: dict[Cost, Curvature]) -> Hessian:
    """Return the Hessian that is this diagonal plus these parts."""
    return Hessian(Risk(tuple(parts), diagonal, 0 * diagonal), list(parts.values()))


def _arrays(matrix: sparse.sparray) -> tuple[Array, Array, Array]:
    """Return a compressed matrix as the loops take it."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
