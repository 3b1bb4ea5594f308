"""A sparse matrix less one row vector, which is how centred sparse data stays sparse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse, vstack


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
        """Pick rows and columns, as a `Shifted`. One row, or entries picked in pairs, are dense."""
        part = self.matrix[key]
        shift = self.shift[key[1]] if isinstance(key, tuple) and key[1:] else self.shift
        if np.ndim(part) == 2:
            return Shifted(part, shift)
        return as_dense(part) - shift

    def __mul__(self, by: Any) -> Shifted:
        """Multiply by one number, or by a number for each column."""
        matrix = self.matrix.copy()
        matrix.data *= np.broadcast_to(by, self.shift.shape)[matrix.indices]
        return Shifted(matrix, self.shift * by)

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        return self.matrix @ right - self.shift @ right

    def __rmatmul__(self, left: np.ndarray) -> np.ndarray:
        return left @ self.matrix - np.multiply.outer(left.sum(axis=-1), self.shift)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> Shifted:
        """Apply a function to each entry. It is worked out once for all the zeros of a column."""
        matrix, at_zero = self.matrix.copy(), function(-self.shift)
        matrix.data = function(matrix.data - self.shift[matrix.indices]) - at_zero[matrix.indices]
        return Shifted(matrix, -at_zero)

    def toarray(self) -> np.ndarray:
        return self.matrix.toarray() - self.shift

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.toarray(), dtype)


def is_compressed(array: Any) -> bool:
    """Whether an array is sparse or `Shifted`, and so holds only some of its entries."""
    return isinstance(array, Shifted) or issparse(array)


def as_dense(array: Any) -> np.ndarray:
    return array.toarray() if is_compressed(array) else array


def column_ends(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the least and the greatest entry of each column of a dense, sparse or `Shifted`
    matrix."""
    rows, shift = (matrix.matrix, matrix.shift) if isinstance(matrix, Shifted) else (matrix, 0.0)
    return as_dense(rows.min(axis=0)).ravel() - shift, as_dense(rows.max(axis=0)).ravel() - shift


def unshifted(*blocks: Any) -> tuple[list[Any], np.ndarray | None]:
    """Add the first `Shifted` block's shift back to every block of rows. Return the blocks, now all
    sparse, and that shift. If no block is `Shifted`, return them unchanged, and None."""
    shift = next((each.shift for each in blocks if isinstance(each, Shifted)), None)
    if shift is None:
        return list(blocks), None
    return [
        each.matrix
        if isinstance(each, Shifted) and np.array_equal(each.shift, shift)
        else csr_array(as_dense(each) + shift)
        for each in blocks
    ], shift


def stack_rows(blocks: Sequence[Any]) -> Any:
    """Do as `np.concatenate` does, for blocks that are dense, sparse or `Shifted`."""
    if not any(map(is_compressed, blocks)):
        return np.concatenate(blocks)
    plain, shift = unshifted(*blocks)
    matrix = vstack([*map(csr_array, plain)], format="csr")
    return matrix if shift is None else Shifted(matrix, shift)


def stack_columns(blocks: Sequence[Any]) -> Any:
    """Do as `np.hstack` does, for blocks that are dense, sparse or `Shifted`."""
    if not any(map(is_compressed, blocks)):
        return np.hstack(blocks)
    parts = [
        each if isinstance(each, Shifted) else Shifted(csr_array(each), np.zeros(each.shape[1]))
        for each in blocks
    ]
    matrix = hstack([each.matrix for each in parts], format="csr")
    shift = np.concatenate([each.shift for each in parts])
    return Shifted(matrix, shift) if shift.any() else matrix
