"""A matrix of compressed rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from svmdsl.problem.limits import reserve
from svmdsl.problem.operators.base import Array, Operator, is_one
from svmdsl.problem.operators.dense import Dense


@dataclass(frozen=True, eq=False)
class Sparse(Operator):
    matrix: csr_array

    @staticmethod
    def selecting(columns: Array, width: int) -> Sparse:
        """The matrix whose row i picks entry `columns[i]` of a vector."""
        count = len(columns)
        parts = (np.ones(count), columns, np.arange(count + 1))
        return Sparse(csr_array(parts, shape=(count, width)))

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
        if is_one(by):
            return self
        if not np.ndim(by):
            return self.mapped(lambda values: values * by)
        return self.mapped(lambda values: values * np.repeat(by, np.diff(self.matrix.indptr)))

    def scaled_columns(self, by: Array) -> Sparse:
        if np.all(by == 1) and self.matrix.data.all():
            return self
        return Sparse(self.matrix @ diags_array(by, format="csr"))

    def transposed(self) -> Sparse:
        return Sparse(self.matrix.T.tocsr())

    def mapped(self, function: Callable[[Array], Array]) -> Sparse:
        old = self.matrix
        old.sum_duplicates()  # or SciPy would later sort the shared indices for only one of the two
        return Sparse(csr_array((function(old.data), old.indices, old.indptr), old.shape))

    def diagonal(self) -> Array:
        return self.matrix.diagonal()

    def dense(self) -> Array:
        reserve(self.shape[0] * self.shape[1])
        return self.matrix.toarray()

    def sparse(self) -> csr_array:
        return self.matrix

    def __matmul__(self, other: Operator) -> Operator:
        if other.is_lazy:
            return other.after(self)
        if (diagonal := other.as_diagonal()) is not None:
            return self.scaled_columns(diagonal)
        if not other.is_dense:
            return Sparse(other.premultiplied(self.matrix))
        reserve(self.shape[0] * other.shape[1])
        return Dense.of(other.premultiplied(self.matrix))

    def __add__(self, other: Operator) -> Operator:
        return other + self if other.is_dense else Sparse(self.matrix + other.sparse())

    def row_range(self) -> tuple[Array, Array]:
        low, high = np.zeros(self.shape[0]), np.zeros(self.shape[0])
        filled = np.diff(self.matrix.indptr) > 0
        starts = self.matrix.indptr[:-1][filled]
        low[filled] = np.minimum.reduceat(self.matrix.data, starts)
        high[filled] = np.maximum.reduceat(self.matrix.data, starts)
        return np.minimum(low, 0), np.maximum(high, 0)

    def is_definite(self, scale: Array, lift: float) -> bool:
        from scipy.sparse.linalg import splu

        unit = self.scaled(scale).scaled_columns(scale).matrix
        lifted = (unit + lift * eye_array(len(scale))).tocsc()
        try:
            # With no pivoting, the signs of U's diagonal are the signs of the eigenvalues.
            factors = splu(
                lifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )
        except RuntimeError:
            return False
        return bool(np.all(factors.U.diagonal() > 0) and np.all(factors.perm_r == factors.perm_c))
