"""A full array, with a scale for each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.base import Array, Operator, chunks, is_one

ASYMMETRY = 1e-14
"""Two sums of the same products, taken in different orders, differ by this share at most."""

NORMAL = 1e-40
"""Added before factorising: a narrow kernel's entries would underflow, which is very slow."""


@dataclass(frozen=True, eq=False)
class Dense(Operator):
    """`diag(scale) @ matrix`. The scale is kept apart so that `y * X` needs no copy of X, and no
    question about the entries makes a full-size copy either."""

    matrix: Array
    scale: Array

    is_dense = True

    @staticmethod
    def of(matrix: Array) -> Dense:
        return Dense(matrix, np.ones(len(matrix)))

    @staticmethod
    def row(values: Array) -> Dense:
        return Dense.of(values[None, :])

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    @property
    def stored(self) -> int:
        return self.matrix.size

    def dot(self, x: Array) -> Array:
        if len(x) == 1:  # as for an intercept, where BLAS is slow
            return self.scale * (self.matrix[:, 0] * x[0])
        return self.scale * (self.matrix @ x)

    def tdot(self, y: Array) -> Array:
        return (self.scale * y) @ self.matrix

    def take(self, rows: Array | slice) -> Dense:
        return Dense(self.matrix[rows], self.scale[rows])

    def block(self, rows: Array, columns: Array, dtype: Any = float) -> Array:
        return (self.scale[rows, None] * self.matrix[np.ix_(rows, columns)]).astype(dtype)

    def scaled(self, by: Array | float) -> Dense:
        return self if is_one(by) else Dense(self.matrix, self.scale * by)

    def scaled_columns(self, by: Array) -> Dense:
        return self.scaled(by[0]) if _is_constant(by) else Dense(self.matrix * by, self.scale)

    def transposed(self) -> Dense:
        if _is_constant(self.scale):
            return Dense(self.matrix.T, np.full(self.shape[1], self.scale[0]))
        return Dense.of(self.dense().T)

    def mapped(self, function: Callable[[Array], Array]) -> Dense:
        return Dense.of(function(self.dense()))

    def diagonal(self) -> Array:
        return self.scale * np.diagonal(self.matrix)

    def dense(self) -> Array:
        return self.scale[:, None] * self.matrix

    def sparse(self) -> csr_array:
        return csr_array(self.dense())

    def __matmul__(self, other: Operator) -> Operator:
        if (diagonal := other.as_diagonal()) is not None:
            return self.scaled_columns(diagonal)
        if other.is_lazy:
            return other.after(self)
        reserve(self.shape[0] * other.shape[1])
        return Dense(other.premultiplied(self.matrix), self.scale)

    def premultiplied(self, left: Array | csr_array) -> Array:
        weighted = (
            left * self.scale if isinstance(left, np.ndarray) else left @ diags_array(self.scale)
        )
        return weighted @ self.matrix

    def __add__(self, other: Operator) -> Operator:
        if other.is_lazy:
            return other + self
        if isinstance(other, Dense) and self.matrix is other.matrix:
            return Dense(self.matrix, self.scale + other.scale)
        total = self.dense()
        for rows in chunks(*self.shape):
            total[rows] += other.take(rows).dense()
        return Dense.of(total)

    def is_rescaling(self, other: Dense) -> bool:
        """Whether the two hold one matrix, of several columns, and differ only in their scales."""
        same = self.matrix.__array_interface__ == other.matrix.__array_interface__
        return same and self.shape[1] > 1

    def row_range(self) -> tuple[Array, Array]:
        low = self.scale * self.matrix.min(axis=1, initial=0)
        high = self.scale * self.matrix.max(axis=1, initial=0)
        return np.minimum(low, high), np.maximum(low, high)

    def row_counts(self) -> Array:
        return np.count_nonzero(self.matrix, axis=1) * (self.scale != 0)

    def column_squares(self) -> Array:
        total = np.zeros(self.shape[1])
        for rows in chunks(*self.shape):
            total += self.scale[rows] ** 2 @ self.matrix[rows] ** 2
        return total

    def absolute_dot(self, x: Array) -> Array:
        total = np.empty(self.shape[0])
        for rows in chunks(*self.shape):
            total[rows] = np.abs(self.matrix[rows]) @ np.abs(x)
        return total * np.abs(self.scale)

    def finite_witness(self, finite: Sequence[Array]) -> Array:
        shrinks = -1 <= self.scale.min(initial=0) <= self.scale.max(initial=0) <= 1
        if shrinks and any(np.may_share_memory(self.matrix, array) for array in finite):
            return np.zeros(0)
        return super().finite_witness(finite)

    def is_zero(self) -> bool:
        # Nearly always, the first few rows settle it.
        parts = chunks(*self.shape, 1 << 14)
        return not self.scale.any() or not any(self.take(rows).dense().any() for rows in parts)

    def doubled_symmetric_part(self) -> Operator:
        """`self + self.T`. A matrix that is symmetric to rounding, as a kernel is, is not
        copied."""
        root = np.sqrt(np.abs(self.diagonal()))
        for rows in chunks(*self.shape):
            skew = self.take(rows).dense() - self.matrix[:, rows].T * self.scale
            if not np.all(np.abs(skew) <= ASYMMETRY * root[rows, None] * root):
                return super().doubled_symmetric_part()
        return self.scaled(2)

    def is_definite(self, scale: Array, lift: float) -> bool:
        from scipy.linalg import lapack

        unit = self.scaled(scale).unit(scale)
        unit[np.diag_indices(len(unit))] += lift
        return lapack.dpotrf(unit.T, lower=1, overwrite_a=1, clean=0)[1] == 0

    def unit(self, scale: Array) -> Array:
        """A copy to factorise, with each column scaled."""
        reserve(self.stored)
        unit = self.dense()
        unit *= scale
        unit += NORMAL
        return unit


def _is_constant(values: Array) -> bool:
    return bool(len(values) and np.all(values == values[0]))
