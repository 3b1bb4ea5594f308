"""Matrices whose entries are stored: dense, sparse and diagonal ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.base import Array, Operator, chunks

ASYMMETRY = 1e-14
"""The largest share by which two sums of the same products, taken in different orders, may
differ."""

NORMAL = 1e-40
"""A number that is added to every entry before factorising. A narrow kernel's entries would
otherwise become subnormal, which is very slow."""


@dataclass(frozen=True, eq=False)
class Dense(Operator):
    """The dense matrix `diag(scale) @ matrix`. The scale is kept apart so that `y * X` needs no
    copy of X."""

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

    def block(self, rows: Array, columns: Array) -> Array:
        return self.scale[rows, None] * self.matrix[np.ix_(rows, columns)]

    def scaled(self, by: Array | float) -> Dense:
        return self if _is_one(by) else Dense(self.matrix, self.scale * by)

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
        height, width = self.shape
        kind = np.int32 if self.stored < 2**31 else np.int64
        columns = np.tile(np.arange(width, dtype=kind), height)
        starts = np.arange(height + 1, dtype=kind) * width
        # SciPy's own conversion, by way of coordinates, takes five times as long.
        matrix = csr_array((self.dense().ravel(), columns, starts), self.shape)
        matrix.eliminate_zeros()
        return matrix

    def __matmul__(self, other: Operator) -> Operator:
        if isinstance(other, Diagonal):
            by = other.values
            return self.scaled(by[0]) if _is_constant(by) else Dense(self.matrix * by, self.scale)
        if other.is_lazy:
            return other.after(self)
        reserve(self.shape[0] * other.shape[1])
        if isinstance(other, Dense):
            return Dense((self.matrix * other.scale) @ other.matrix, self.scale)
        return Dense(self.matrix @ other.sparse(), self.scale)

    def __add__(self, other: Operator) -> Operator:
        if other.is_lazy:
            return other + self
        if isinstance(other, Dense) and self.matrix is other.matrix:
            return Dense(self.matrix, self.scale + other.scale)
        return Dense.of(self.dense() + other.dense())

    def row_range(self) -> tuple[Array, Array]:
        low = self.scale * self.matrix.min(axis=1, initial=0)
        high = self.scale * self.matrix.max(axis=1, initial=0)
        return np.minimum(low, high), np.maximum(low, high)

    def row_counts(self) -> Array:
        return np.count_nonzero(self.matrix, axis=1) * (self.scale != 0)

    def is_zero(self) -> bool:
        # Nearly always, the first few rows settle it.
        parts = chunks(*self.shape, 1 << 14)
        return not self.scale.any() or not any(self.take(rows).dense().any() for rows in parts)

    def doubled_symmetric_part(self) -> Operator:
        """Return `self + self.T`. A matrix that is symmetric to rounding, as a kernel is, is not
        copied."""
        root = np.sqrt(np.abs(self.diagonal()))
        for rows in chunks(*self.shape):
            skew = self.take(rows).dense() - self.matrix[:, rows].T * self.scale
            if not np.all(np.abs(skew) <= ASYMMETRY * root[rows, None] * root):
                return super().doubled_symmetric_part()
        return self.scaled(2)

    def _is_definite(self, scale: Array, lift: float) -> bool:
        from scipy.linalg import lapack

        unit = self.scaled(scale).unit(scale)
        unit[np.diag_indices(len(unit))] += lift
        return lapack.dpotrf(unit.T, lower=1, overwrite_a=1, clean=0)[1] == 0

    def unit(self, scale: Array) -> Array:
        """Return a copy of the entries with each column scaled, for LAPACK to factorise in
        place."""
        reserve(self.stored)
        unit = self.dense()
        unit *= scale
        unit += NORMAL
        return unit


@dataclass(frozen=True, eq=False)
class Sparse(Operator):
    """A sparse matrix, stored as compressed rows."""

    matrix: csr_array

    @staticmethod
    def selecting(columns: Array, width: int) -> Sparse:
        """Return the matrix whose row i picks entry `columns[i]` of a vector."""
        count = len(columns)
        parts = (np.ones(count), columns, np.arange(count + 1))
        return Sparse(csr_array(parts, shape=(count, width)))

    @staticmethod
    def adding(owners: Array, height: int) -> Sparse:
        """Return the matrix that adds entry i of a vector into row `owners[i]`."""
        return Sparse.selecting(owners, height).transposed()

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def stored(self) -> int:
        return self.matrix.nnz

    def dot(self, x: Array) -> Array:
        return self.matrix @ x

    def tdot(self, y: Array) -> Array:
        return self.matrix.T @ y

    def take(self, rows: Array | slice) -> Sparse:
        return Sparse(self.matrix[rows])

    def scaled(self, by: Array | float) -> Sparse:
        if _is_one(by):
            return self
        self.matrix.sum_duplicates()
        factors = np.repeat(by, np.diff(self.matrix.indptr)) if np.ndim(by) else by
        return self.mapped(lambda values: values * factors)

    def transposed(self) -> Sparse:
        return Sparse(self.matrix.T.tocsr())

    def mapped(self, function: Callable[[Array], Array]) -> Sparse:
        old = self.matrix
        old.sum_duplicates()  # or SciPy would later sort the shared indices for only one of the two
        return Sparse(csr_array((function(old.data), old.indices, old.indptr), old.shape))

    def sparse(self) -> csr_array:
        return self.matrix

    def __matmul__(self, other: Operator) -> Operator:
        if other.is_lazy:
            return other.after(self)
        if isinstance(other, Diagonal):
            same = np.all(other.values == 1) and self.matrix.data.all()
            return self if same else Sparse(self.matrix @ diags_array(other.values, format="csr"))
        if not isinstance(other, Dense):
            return Sparse(self.matrix @ other.sparse())
        reserve(self.shape[0] * other.shape[1])
        return Dense.of((self @ Diagonal(other.scale)).sparse() @ other.matrix)

    def __add__(self, other: Operator) -> Operator:
        return other + self if other.is_dense else Sparse(self.matrix + other.sparse())


@dataclass(frozen=True, eq=False)
class Diagonal(Operator):
    """A square matrix that is zero off its diagonal."""

    values: Array

    @staticmethod
    def identity(size: int) -> Diagonal:
        return Diagonal(np.ones(size))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.values)

    @property
    def stored(self) -> int:
        return len(self.values)

    def dot(self, x: Array) -> Array:
        return self.values * x

    def tdot(self, y: Array) -> Array:
        return self.values * y

    def take(self, rows: Array | slice) -> Sparse:
        picked = np.arange(len(self.values))[rows] if isinstance(rows, slice) else rows
        return Sparse.selecting(picked, len(self.values)).scaled(self.values[picked])

    def scaled(self, by: Array | float) -> Diagonal:
        return self if _is_one(by) else Diagonal(self.values * by)

    def transposed(self) -> Diagonal:
        return self

    def mapped(self, function: Callable[[Array], Array]) -> Diagonal:
        return Diagonal(function(self.values))

    def diagonal(self) -> Array:
        return self.values

    def sparse(self) -> csr_array:
        places = np.arange(len(self.values) + 1)
        return csr_array((self.values.copy(), places[:-1].copy(), places), self.shape)

    def __matmul__(self, other: Operator) -> Operator:
        return other.scaled(self.values)

    def __add__(self, other: Operator) -> Operator:
        return Diagonal(self.values + other.values) if isinstance(other, Diagonal) else other + self

    def row_range(self) -> tuple[Array, Array]:
        return np.minimum(self.values, 0), np.maximum(self.values, 0)

    def is_zero(self) -> bool:
        return not self.values.any()


def _is_one(factor: Array | float) -> bool:
    return not np.ndim(factor) and bool(factor == 1)


def _is_constant(values: Array) -> bool:
    return bool(len(values) and np.all(values == values[0]))
