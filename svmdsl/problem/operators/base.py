"""The interface of a matrix, however it is stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from svmdsl.problem.limits import reserve

Array: TypeAlias = NDArray[Any]

INDEFINITE = 1e-10
"""A matrix counts as semidefinite if, with its diagonal scaled to 1, it has no eigenvalue below
minus this times √size."""

CACHE_ENTRIES = 1 << 17
"""A chunk of this many numbers stays in the processor's cache."""


def chunks(rows: int, width: int, entries: int = CACHE_ENTRIES) -> Iterator[slice]:
    """Return consecutive slices that cover `rows` rows of this width, each with about `entries`
    numbers."""
    step = max(1, entries // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def raised(values: Array, power: int) -> Array:
    """Return `|values|^power`, which is 0 at 0 even for a power of 0."""
    return np.abs(values) ** power if power else (values != 0).astype(float)


class Operator(ABC):
    """A matrix. The default methods work on its sparse form, and a subclass overrides those for
    which it has a cheaper way."""

    is_dense: ClassVar[bool] = False
    """Whether a product works through every entry, so that zeros save no work."""

    is_lazy: ClassVar[bool] = False
    """Whether entries are worked out whenever they are needed, so that a pass over them is
    costly."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def stored(self) -> int:
        """The number of entries that a product with the matrix works through."""

    @abstractmethod
    def dot(self, x: Array) -> Array:
        """Return `self @ x`."""

    @abstractmethod
    def tdot(self, y: Array) -> Array:
        """Return `self.T @ y`."""

    @abstractmethod
    def take(self, rows: Array | slice) -> Operator:
        """Return the matrix of these rows."""

    @abstractmethod
    def scaled(self, by: Array | float) -> Operator:
        """Return the matrix with each row multiplied by its entry of `by`."""

    @abstractmethod
    def transposed(self) -> Operator: ...

    @abstractmethod
    def mapped(self, function: Callable[[Array], Array]) -> Operator:
        """Return the matrix with the function applied to every entry. The function must map 0 to
        0."""

    @abstractmethod
    def sparse(self) -> csr_array: ...

    @abstractmethod
    def __matmul__(self, other: Operator) -> Operator:
        """Return the matrix product, which is dense only if one of its factors is."""

    @abstractmethod
    def __add__(self, other: Operator) -> Operator:
        """Return the sum, which is dense only if one of its terms is."""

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
        return self.mapped(partial(raised, power=0)).dot(np.ones(self.shape[1]))

    def column_squares(self) -> Array:
        """Return the sum of the squares of each column."""
        return self.power_tdot(np.ones(self.shape[0]), 2)

    def power_tdot(self, y: Array, power: int = 1) -> Array:
        """Return `(|self|^power).T @ y`. A power of 0 counts the non-zero entries."""
        return self.mapped(partial(raised, power=power)).tdot(y)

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

    def doubled_symmetric_part(self) -> Operator:
        """Return `self + self.T`."""
        return self + self.transposed()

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
