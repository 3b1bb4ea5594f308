"""The interface of a matrix, and the matrices whose entries are stored: sparse, diagonal and dense
ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from svmdsl.problem.limits import reserve

Array: TypeAlias = NDArray[Any]

INDEFINITE = 1e-10
"""A matrix counts as semidefinite if, with its diagonal scaled to 1, it has no eigenvalue below
minus this times √size."""

ASYMMETRY = 1e-14
"""The largest share by which two sums of the same products, taken in different orders, may
differ."""

NORMAL = 1e-40
"""A number that is added to every entry before factorising. A narrow kernel's entries would
otherwise become subnormal, which is very slow."""

CACHE_ENTRIES = 1 << 17
"""A chunk of this many numbers stays in the processor's cache."""


def chunks(rows: int, width: int, entries: int = CACHE_ENTRIES) -> Iterator[slice]:
    """Return consecutive slices that cover `rows` rows of this width, each with about `entries`
    numbers."""
    step = max(1, entries // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


class Operator(ABC):
    """A matrix. Each method here works on its sparse form, and a subclass overrides those for which
    it has a cheaper way."""

    is_dense: ClassVar[bool] = False
    """Whether a product works through every entry, so that zeros save no work."""

    is_lazy: ClassVar[bool] = False
    """Whether entries are worked out whenever they are needed, so that a pass over them is
    costly."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def sparse(self) -> csr_array: ...

    @property
    def stored(self) -> int:
        """The number of entries that a product with the matrix works through."""
        return self.shape[0] * self.shape[1] if self.is_dense else self.sparse().nnz

    def dot(self, x: Array) -> Array:
        """Return `self @ x`."""
        return self.sparse() @ x

    def tdot(self, y: Array) -> Array:
        """Return `self.T @ y`."""
        return self.sparse().T @ y

    def take(self, rows: Array | slice) -> Operator:
        """Return the matrix of these rows."""
        return Sparse(self.sparse()[rows])

    def scaled(self, by: Array | float) -> Operator:
        """Return the matrix with each row multiplied by its entry of `by`."""
        if _is_one(by):
            return self
        self.sparse().sum_duplicates()
        factors = np.repeat(by, np.diff(self.sparse().indptr)) if np.ndim(by) else by
        return self.mapped(lambda values: values * factors)

    def transposed(self) -> Operator:
        return Sparse(self.sparse().T.tocsr())

    def mapped(self, function: Callable[[Array], Array]) -> Operator:
        """Return the matrix with the function applied to every entry. The function must map 0 to
        0."""
        old = self.sparse()
        old.sum_duplicates()  # or SciPy would later sort the shared indices for only one of the two
        return Sparse(csr_array((function(old.data), old.indices, old.indptr), old.shape))

    def __matmul__(self, other: Operator) -> Operator:
        """Return the matrix product, which is dense only if one of its factors is."""
        if other.is_lazy:
            return other.after(self)
        if isinstance(other, Dense):
            reserve(self.shape[0] * other.shape[1])
            return Dense.of((self @ Diagonal(other.scale)).sparse() @ other.matrix)
        if isinstance(other, Diagonal):
            same = np.all(other.values == 1) and self.sparse().data.all()
            return self if same else Sparse(self.sparse() @ diags_array(other.values, format="csr"))
        return Sparse(self.sparse() @ other.sparse())

    def __add__(self, other: Operator) -> Operator:
        """Return the sum, which is dense only if one of its terms is."""
        return other + self if other.is_dense else Sparse(self.sparse() + other.sparse())

    def diagonal(self) -> Array:
        return self.sparse().diagonal()

    def dense(self) -> Array:
        """Return the entries, as a new array."""
        reserve(self.shape[0] * self.shape[1])
        return self.sparse().toarray()

    def block(self, rows: Array, columns: Array) -> Array:
        """Return the entries in these rows and columns, as a new array."""
        return self.take(rows).sparse()[:, columns].toarray()

    def after(self, left: Operator) -> Operator:
        """Return `left @ self`. A stored matrix calls this on a lazy one, which overrides it."""
        return left @ self

    def formed(self) -> Operator:
        """Return the same matrix with every entry stored. Only a lazy matrix has anything to do."""
        return self

    def row_range(self) -> tuple[Array, Array]:
        """Return the least and the greatest entry of each row, counting zero as an entry."""
        matrix, low, high = self.sparse(), np.zeros(self.shape[0]), np.zeros(self.shape[0])
        filled = np.diff(matrix.indptr) > 0
        low[filled] = np.minimum.reduceat(matrix.data, matrix.indptr[:-1][filled])
        high[filled] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][filled])
        return np.minimum(low, 0), np.maximum(high, 0)

    def row_peak(self) -> Array:
        """Return the largest absolute entry of each row."""
        low, high = self.row_range()
        return np.maximum(-low, high)

    def row_counts(self) -> Array:
        """Return the number of non-zero entries in each row."""
        return self.mapped(lambda values: 1.0 * (values != 0)).dot(np.ones(self.shape[1]))

    def column_squares(self) -> Array:
        """Return the sum of the squares of each column."""
        return self.mapped(np.square).tdot(np.ones(self.shape[0]))

    def power_tdot(self, y: Array) -> Array:
        """Return `|self|.T @ y`."""
        return self.mapped(np.abs).tdot(y)

    def absolute_dot(self, x: Array) -> Array:
        """Return `|self| @ |x|`."""
        return self.mapped(np.abs).dot(np.abs(x))

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.dot(np.ones(self.shape[1]))).all())

    def is_zero(self) -> bool:
        return not self.sparse().data.any()

    def is_diagonal(self) -> bool:
        """Return whether a square matrix is zero off its diagonal."""
        return bool(self.row_counts().sum() == np.count_nonzero(self.diagonal()))

    def is_semidefinite(self) -> bool:
        """Return whether a symmetric matrix is semidefinite, to within rounding."""
        diagonal = self.diagonal()
        if np.any(diagonal < 0) or not self.take(np.flatnonzero(diagonal == 0)).is_zero():
            return False
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        return self._is_definite(scale, INDEFINITE * np.sqrt(max(1, len(diagonal))))

    def _is_definite(self, scale: Array, lift: float) -> bool:
        """Return whether `diag(scale) @ self @ diag(scale) + lift·I` is positive definite."""
        from scipy.sparse.linalg import splu

        unit = self.scaled(scale).sparse() @ diags_array(scale)
        lifted = (unit + lift * eye_array(len(scale))).tocsc()
        try:
            # With no pivoting, the signs of U's diagonal are the signs of the eigenvalues.
            lu = splu(lifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:
            return False
        return bool(np.all(lu.U.diagonal() > 0) and np.all(lu.perm_r == lu.perm_c))


@dataclass(frozen=True, eq=False)
class Sparse(Operator):
    """A sparse matrix, stored as compressed rows."""

    matrix: csr_array

    @staticmethod
    def selecting(columns: Array, width: int) -> Sparse:
        """Return the matrix whose row i picks entry `columns[i]` of a vector."""
        parts = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        return Sparse(csr_array(parts, shape=(len(columns), width)))

    @staticmethod
    def adding(owners: Array, height: int) -> Sparse:
        """Return the matrix that adds entry i of a vector into row `owners[i]`."""
        return Sparse(Sparse.selecting(owners, height).matrix.T.tocsr())

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def sparse(self) -> csr_array:
        return self.matrix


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

    def take(self, rows: Array | slice) -> Operator:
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

    def is_symmetric(self) -> bool:
        """Return whether a square matrix is symmetric, to within rounding."""
        root = np.sqrt(np.abs(self.diagonal()))
        for rows in chunks(*self.shape):
            skew = self.take(rows).dense() - self.matrix[:, rows].T * self.scale
            if not np.all(np.abs(skew) <= ASYMMETRY * root[rows, None] * root):
                return False
        return True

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


def _is_one(factor: Array | float) -> bool:
    return not np.ndim(factor) and bool(factor == 1)


def _is_constant(values: Array) -> bool:
    return bool(len(values) and np.all(values == values[0]))
