"""The minimum of a quadratic model plus a penalty.

Coordinate descent finds which variables are 0. Where it is slow to finish, as it is with correlated
features, a Newton step is taken in the others, in which the penalty is smooth.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.risk.design import Design
from svmdsl.risk.losses import Curvature, Hinge
from svmdsl.risk.methods.factors import factorised
from svmdsl.risk.methods.proximal.penalty import Penalty
from svmdsl.risk.methods.systems import PRODUCT_COST, Hessian, Solver
from svmdsl.risk.risk import Cost, Risk

SWEEPS, NEWTON_STEPS = 15, 3
"""A Newton step follows so many sweeps of coordinate descent, at most so many times."""

SWEEP_COST = 100
"""An entry of a sweep costs so many multiplications in a factorisation. More sweeps are made, while
they cost less than the Newton step would."""

DENSE_SWEEP = 10
"""Forming and using the Gram matrix of dense columns costs a sweep for each so many of them."""

FEW_INTERCEPTS = 4
"""With sparse columns, the intercepts follow each move only if they are so few, and the losses are
smooth. Otherwise that costs more than it saves."""

BATCH = 50_000_000
"""The entries that one call of the loop may read, which takes about a tenth of a second."""

MOST_WORK, SMOOTH_PRODUCTS = 2e10, 200
"""A Newton step is left to conjugate gradients if a factorisation takes more multiplications or,
where the losses are smooth, more than so many products with the columns."""

MOST_STOPPED = 30
"""One factorisation serves while up to so many variables reach 0 and stop there."""

DENSE = 0.2
"""A matrix with this share of its entries is multiplied by itself as a dense one."""


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """The function `slopes @ d + (d @ H @ d + diagonal @ d²) / 2 + penalty(x)`, where d is
    `x - start`. The variables of each group lie together."""

    matrix: Any
    """A matrix that is held by columns, sparse or dense."""
    weights: Array | None
    """H is `matrix.T @ diag(weights) @ matrix`, or with None it is the matrix itself."""
    columns: Array
    """Each variable's column of the matrix. It may have others too."""
    diagonal: Array
    slopes: Array
    penalty: Penalty
    start: Array
    is_smooth: bool = False
    """Whether the losses have no kinks. Rounded kinks are so stiff that more sweeps gain little."""

    def minimum(self, share: float, deadline: Deadline) -> Array:
        """Return a point at which only about this share of the start's gradient is left.

        The variables with no penalty, called intercepts here, follow each move of another so as to
        stay at their best. Otherwise the sweeps would be slow on columns that share a large mean.
        """
        from svmdsl.risk.methods.proximal import loops

        penalty, norm, x = self.penalty, self.penalty.norm, self.start.copy()
        u, weights = np.zeros(self.matrix.shape[0]), x[:0] if self.weights is None else self.weights
        is_free, is_dense = penalty.is_absent[norm.owners], not sparse.issparse(self.matrix)
        is_free &= is_dense or (self.is_smooth and is_free.sum() <= FEW_INTERCEPTS)
        free, matrix = np.flatnonzero(is_free), _arrays(self.matrix, self.columns)
        own = penalty.lower, penalty.upper, norm.weights[norm.owners], self.diagonal
        linear = self.slopes - self.diagonal * x
        table = np.column_stack([linear, self.diagonal, *own, np.ones(len(x))])
        groups = np.flatnonzero(np.diff(norm.owners, prepend=-1, append=-1))
        order, room = np.flatnonzero(~is_free[groups[:-1]]), np.zeros((2, len(x), len(free)))
        state, first = (weights, table, *room, groups, order, free, x, u), 0.0
        stored = 1 + int(np.sum(matrix[1] - matrix[0]))
        cheap = len(x) ** 3 // (3 * SWEEP_COST * stored) + is_dense * len(x) // DENSE_SWEEP
        most = min(max(SWEEPS, cheap * self.is_smooth), 1 + BATCH // stored)
        for taken in range(NEWTON_STEPS + 1):
            first, gain = loops.sweeps(matrix, state, first, share**2, most)
            if gain <= share**2 * first or deadline.passed or taken == NEWTON_STEPS or not x.any():
                break
            self._newton_step(x, u, deadline)
        return x

    def _newton_step(self, x: Array, u: Array, deadline: Deadline) -> None:
        """Improve the variables that are not 0, and keep u as the sweeps do."""
        support, weights = np.flatnonzero(x), self.weights
        matrix = self.matrix[:, self.columns[support]]
        diagonal, at = self.diagonal[support], x[support]
        slopes = self.slopes[support] + diagonal * (at - self.start[support])
        slopes += u[support] if weights is None else u @ matrix
        penalty = self.penalty.take(support)
        gradient = slopes + penalty.slopes(at)
        curved = penalty.curved(at, gradient)
        if weights is None:
            solver = _formed_solver(matrix.T.take(support, 1), diagonal, curved)
        else:
            iterating = SMOOTH_PRODUCTS * PRODUCT_COST * matrix.size if self.is_smooth else np.inf
            solver = _solver(matrix, weights, diagonal, curved, min(iterating, MOST_WORK), deadline)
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
            curvature = step @ change[support] if weights is None else weights @ change**2
            if slopes @ step + (curvature + diagonal @ step**2) / 2 + penalty.rise(at, moved) < 0:
                x[support] = moved
                u += change if weights is None else weights * change
                return


def _solver(
    matrix: Any, s: Array, diagonal: Array, parts: dict[Cost, Curvature], most: float, by: Deadline
) -> Solver:
    """Return division by the Hessian of a model plus these parts. It is by conjugate gradients if a
    factorisation would take more than the `most` work."""
    from svmdsl.risk.methods.proximal import loops

    height, width = matrix.shape
    rows = as_dense(matrix) if matrix.size >= DENSE * height * width else matrix.tocsr()
    is_formed = width**3 / 3 <= most / 2 and width <= 1.5 * height + 100
    if not is_formed:
        hessian = _hessian(diagonal, parts | {Cost(Hinge(0, 0), Design.of(rows), s): Curvature(s)})
        is_cheap = min(hessian.work) <= most
        return hessian.factorised(0 * diagonal) if is_cheap else hessian.iterative(0 * diagonal, by)
    if sparse.issparse(rows):
        gram = loops.upper_gram(_arrays(rows, np.arange(height)), s, width)
    else:
        rows = rows * np.sqrt(np.abs(s))[:, None]
        gram = rows.T @ (rows if np.all(s >= 0) else rows * np.sign(s)[:, None])
    return _formed_solver(gram, diagonal, parts)


def _formed_solver(gram: Array, diagonal: Array, parts: dict[Cost, Curvature]) -> Solver:
    """Return division by this Hessian of a model plus these parts, which are added to it."""
    hessian = _hessian(diagonal, parts)
    for part in hessian.parts:
        part.add_gram(gram)
    divide = factorised(gram, hessian.diagonal)
    return Solver(divide, divide)


def _hessian(diagonal: Array, parts: dict[Cost, Curvature]) -> Hessian:
    """Return the Hessian that is this diagonal plus these parts."""
    return Hessian(Risk(tuple(parts), diagonal, 0 * diagonal), list(parts.values()))


def _arrays(matrix: Any, lines: Array) -> tuple[Array, ...]:
    """Return these lines of a compressed matrix, or columns of a dense one, for the loops."""
    if sparse.issparse(matrix):
        ends, places, values = matrix.indptr, matrix.indices, matrix.data
    else:
        ends, places, values = len(matrix) * np.arange(matrix.shape[1] + 1), (), matrix.ravel("F")
    ends = ends.astype(np.uint64)
    return ends[lines], ends[lines + 1], np.asarray(places, np.int32).view(np.uint32), values
