"""A sparse matrix less one row vector, which is how centred sparse data stays sparse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Shifted:
    """The matrix `matrix - shift`, where `shift` is subtracted from every row.

    It is indexed and multiplied as a SciPy sparse array is. NumPy takes it as the dense array.
    """

    matrix: csr_array
    shift: np.ndarray

    ndim = 2
    __array_ufunc__ = None
    """This makes NumPy leave `array @ shifted` to `__rmatmul__`."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def size(self) -> int:
        """The number of stored entries, as for a sparse array."""
        return self.matrix.size

    def __getitem__(self, key: Any) -> Any:
        """Some rows and columns, as a `Shifted`. One row, or entries picked in pairs, are dense."""
        part = self.matrix[key]
        shift = self.shift[key[1]] if isinstance(key, tuple) else self.shift
        if np.ndim(part) == 2:
            return Shifted(part, shift)
        return (part.toarray() if hasattr(part, "toarray") else part) - shift

    def __mul__(self, by: Any) -> Shifted:
        """The product with one number, or with a number for each column."""
        matrix = self.matrix.copy()
        matrix.data *= np.broadcast_to(by, self.shift.shape)[matrix.indices]
        return Shifted(matrix, self.shift * by)

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        return self.matrix @ right - self.shift @ right

    def __rmatmul__(self, left: np.ndarray) -> np.ndarray:
        return left @ self.matrix - np.multiply.outer(left.sum(axis=-1), self.shift)

    def toarray(self) -> np.ndarray:
        return self.matrix.toarray() - self.shift

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.toarray(), dtype)
