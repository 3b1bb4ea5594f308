"""Matrices that stay as they came: dense, sparse or diagonal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svmdsl.problem.limits import reserve

Array: TypeAlias = NDArray[Any]

CACHE_ENTRIES = 1 << 17
"""A chunk of this many numbers stays in the processor's cache."""


def chunks(rows: int, width: int, entries: int = CACHE_ENTRIES) -> Iterator[slice]:
    """Consecutive slices of `rows` rows, each holding about `entries` numbers."""
    step = max(1, entries // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _is_one(factor: Array | float) -> bool:
    return not np.ndim(factor) and bool(factor == 1)


@dataclass(frozen=True, eq=False)
class Dense:
    """`diag(scale) @ matrix`. The scale is kept apart so that `y * X` needs no copy of X."""

    matrix: Array
    scale: Array

    @staticmethod
    def of(matrix: Array) -> Dense:
        return Dense(matrix, np.ones(len(matrix)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def dot(self, x: Array) -> Array:
        if len(x) == 1:  # as for an intercept, where BLAS is slow
            return self.scale * (self.matrix[:, 0] * x[0])
        return self.scale * (self.matrix @ x)

    def tdot(self, y: Array) -> Array:
        return (self.scale * y) @ self.matrix

    def take(self, rows: Array | slice) -> Dense:
        return Dense(self.matrix[rows], self.scale[rows])

    def scaled(self, by: Array | float) -> Dense:
        return self if _is_one(by) else Dense(self.matrix, self.scale * by)

    def dense(self) -> Array:
        return self.scale[:, None] * self.matrix

    def sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self.dense())


@dataclass(frozen=True, eq=False)
class Sparse:
    matrix: sparse.csr_array

    @staticmethod
    def selecting(columns: Array, width: int) -> Sparse:
        """The matrix whose row i picks entry `columns[i]` of a vector."""
        count = len(columns)
        parts = (np.ones(count), columns, np.arange(count + 1))
        return Sparse(sparse.csr_array(parts, shape=(count, width)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def dot(self, x: Array) -> Array:
        return self.matrix @ x

    def tdot(self, y: Array) -> Array:
        return self.matrix.T @ y

    def take(self, rows: Array | slice) -> Sparse:
        return Sparse(self.matrix[rows])

    def scaled(self, by: Array | float) -> Sparse:
        if _is_one(by):
            return self
        old = self.matrix
        factor = np.repeat(by, np.diff(old.indptr)) if np.ndim(by) else by
        return Sparse(sparse.csr_array((old.data * factor, old.indices, old.indptr), old.shape))

    def dense(self) -> Array:
        reserve(self.shape[0] * self.shape[1])
        return self.matrix.toarray()

    def sparse(self) -> sparse.csr_array:
        return self.matrix


@dataclass(frozen=True, eq=False)
class Diagonal:
    values: Array

    @staticmethod
    def identity(size: int) -> Diagonal:
        return Diagonal(np.ones(size))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.values)

    def dot(self, x: Array) -> Array:
        return self.values * x

    tdot = dot

    def take(self, rows: Array | slice) -> Sparse:
        picked = np.arange(len(self.values))[rows] if isinstance(rows, slice) else rows
        return Sparse.selecting(picked, len(self.values)).scaled(self.values[picked])

    def scaled(self, by: Array | float) -> Diagonal:
        return self if _is_one(by) else Diagonal(self.values * by)

    def dense(self) -> Array:
        reserve(len(self.values) ** 2)
        return np.diag(self.values)

    def sparse(self) -> sparse.csr_array:
        return self.take(slice(None)).matrix


Coefficient: TypeAlias = Dense | Sparse | Diagonal


def compose(a: Coefficient, b: Coefficient) -> Coefficient:
    """`a @ b`, dense only if one of them is."""
    if isinstance(a, Diagonal):
        return b.scaled(a.values)
    if isinstance(a, Dense):
        if isinstance(b, Diagonal):
            if len(b.values) and np.all(b.values == b.values[0]):
                return a.scaled(b.values[0])
            return Dense(a.matrix * b.values, a.scale)
        reserve(a.shape[0] * b.shape[1])
        if isinstance(b, Dense):
            return Dense((a.matrix * b.scale) @ b.matrix, a.scale)
        return Dense(a.matrix @ b.matrix, a.scale)
    if isinstance(b, Dense):
        reserve(a.shape[0] * b.shape[1])
        return Dense.of((a.matrix @ Diagonal(b.scale).sparse()) @ b.matrix)
    return Sparse(a.matrix @ b.sparse())


def add(a: Coefficient, b: Coefficient) -> Coefficient:
    if isinstance(a, Diagonal) and isinstance(b, Diagonal):
        return Diagonal(a.values + b.values)
    if isinstance(a, Dense) and isinstance(b, Dense) and a.matrix is b.matrix:
        return Dense(a.matrix, a.scale + b.scale)
    if isinstance(a, Dense) or isinstance(b, Dense):
        total = a.dense()
        for rows in chunks(*a.shape):
            total[rows] += b.take(rows).dense()
        return Dense.of(total)
    return Sparse(a.sparse() + b.sparse())


def transpose(a: Coefficient) -> Coefficient:
    if isinstance(a, Dense):
        if len(a.scale) and np.all(a.scale == a.scale[0]):
            return Dense(a.matrix.T, np.full(a.shape[1], a.scale[0]))
        return Dense.of(a.dense().T)
    return Sparse(a.matrix.T.tocsr()) if isinstance(a, Sparse) else a


def mapped(a: Coefficient, function: Any) -> Coefficient:
    """`function`, which must keep zero at zero, applied to every entry."""
    if isinstance(a, Dense):
        return Dense.of(function(a.dense()))
    if isinstance(a, Diagonal):
        return Diagonal(function(a.values))
    old = a.matrix
    return Sparse(sparse.csr_array((function(old.data), old.indices, old.indptr), old.shape))


def row_range(a: Coefficient) -> tuple[Array, Array]:
    """The least and the greatest entry of each row, counting zero as an entry."""
    if isinstance(a, Diagonal):
        return np.minimum(a.values, 0), np.maximum(a.values, 0)
    if isinstance(a, Dense):
        low = a.scale * a.matrix.min(axis=1, initial=0)
        high = a.scale * a.matrix.max(axis=1, initial=0)
        return np.minimum(low, high), np.maximum(low, high)
    low, high = np.zeros(a.shape[0]), np.zeros(a.shape[0])
    filled = np.diff(a.matrix.indptr) > 0
    starts = a.matrix.indptr[:-1][filled]
    low[filled] = np.minimum.reduceat(a.matrix.data, starts)
    high[filled] = np.maximum.reduceat(a.matrix.data, starts)
    return np.minimum(low, 0), np.maximum(high, 0)


def row_peak(a: Coefficient) -> Array:
    """The largest absolute entry of each row."""
    low, high = row_range(a)
    return np.maximum(-low, high)


def row_counts(a: Coefficient) -> Array:
    """The number of non-zero entries in each row."""
    if isinstance(a, Dense):
        return np.count_nonzero(a.matrix, axis=1) * (a.scale != 0)
    return mapped(a, lambda values: (values != 0).astype(float)).dot(np.ones(a.shape[1]))


def stored(a: Coefficient) -> int:
    """How many numbers it holds."""
    return len(a.values) if isinstance(a, Diagonal) else a.matrix.size


def is_zero(a: Coefficient) -> bool:
    if isinstance(a, Dense):
        return not a.scale.any() or not any(
            a.take(rows).dense().any() for rows in chunks(*a.shape, 1 << 14)
        )
    return not (a.values if isinstance(a, Diagonal) else a.matrix.data).any()


def absolute_dot(a: Coefficient, x: Array) -> Array:
    """`|a| @ |x|`, with no full-size copy of a dense matrix."""
    if not isinstance(a, Dense):
        return mapped(a, np.abs).dot(np.abs(x))
    total = np.empty(a.shape[0])
    for rows in chunks(*a.shape):
        total[rows] = np.abs(a.matrix[rows]) @ np.abs(x)
    return total * np.abs(a.scale)


def column_squares(a: Coefficient) -> Array:
    """The sum of the squares of each column."""
    if not isinstance(a, Dense):
        return mapped(a, np.square).tdot(np.ones(a.shape[0]))
    total = np.zeros(a.shape[1])
    for rows in chunks(*a.shape):
        total += a.scale[rows] ** 2 @ a.matrix[rows] ** 2
    return total
