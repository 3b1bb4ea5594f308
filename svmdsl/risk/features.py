"""The matrices of features that a design multiplies the weights by: dense ones and sparse ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.whitening import Whitened
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.problem.threads import for_each
from svmdsl.risk.memory import Memory
from svmdsl.shifted import Shifted

FAR, REMOTE = 100, 2000
"""A column that is so many times its range from 0 is worth centring. Rows that are the second
number of times their spread from 0 lose too many digits in their squares."""

SAMPLE = 100
"""About so many rows show where each column lies."""

WORTH_BLOCKS = 1_000_000
"""A sparse matrix with so many entries is multiplied on two threads."""


@dataclass(frozen=True, eq=False)
class Features:
    """A dense matrix with a row for each example. Subclasses hold it in other ways."""

    matrix: Any
    memory: Memory = field(default_factory=Memory, init=False)

    is_sparse = False
    sampled = 2048
    """About so many rows show the size of the columns."""

    @staticmethod
    def of(matrix: Any) -> Features:
        """The class that suits the way in which this matrix is stored."""
        if isinstance(matrix, Whitened):
            return WhitenedFeatures(matrix)
        if isinstance(matrix, Shifted):
            return ShiftedFeatures(matrix)
        return SparseFeatures(matrix.tocsr()) if sparse.issparse(matrix) else Features(matrix)

    @property
    def stored(self) -> int:
        """How many numbers one product with the matrix reads."""
        return self.matrix.size

    @property
    def row_length(self) -> float:
        """How many entries of an average row are held, once the row is written out."""
        return self.stored / self.matrix.shape[0] if self.is_sparse else self.matrix.shape[1]

    def dot(self, weights: Array) -> Array:
        """Return `matrix @ weights`, which the caller must not change. The last product is kept,
        since the certificate, the ties and the margins all ask for the same one."""
        return self.memory.recall("dot", weights, self._dot)

    def _dot(self, weights: Array) -> Array:
        return self.matrix @ weights

    def transposed_dot(self, u: Array) -> Array:
        """Return `u @ matrix`."""
        return u @ self.matrix

    def take(self, rows: Array | slice) -> Features:
        return type(self)(self.matrix[rows])

    def narrowed(self, columns: Array) -> Features:
        """Return a copy of these columns, which must not be shifted."""
        matrix = self.matrix[:, columns] if self.is_sparse else self.matrix.take(columns, axis=1)
        return type(self)(matrix)

    def dense(self) -> Array:
        return self.matrix

    def formed(self) -> Features:
        """The features as a method takes them, with a matrix whose entries it can read."""
        return self

    def squares(self, weights: Array) -> Array:
        """The sums of each column's squared entries, with a sum for each column of weights."""
        total = np.zeros((weights.shape[1], self.matrix.shape[1]))
        for part in chunks(*self.matrix.shape):
            total += weights[part].T @ np.square(self.matrix[part])
        return total

    def filled(self) -> Array:
        """Return the share of each column's entries that are held."""
        return np.ones(self.matrix.shape[1])

    def lengths(self) -> Array:
        """Return the squared length of each row."""
        return np.einsum("ij,ij->i", self.matrix, self.matrix)

    def _sample(self) -> Array:
        return self.take(slice(None, None, 1 + self.matrix.shape[0] // SAMPLE)).dense()

    def far_centre(self) -> Array:
        """The first row, in each column that lies far from 0 beside its range, and 0 elsewhere."""
        sample = self._sample()
        ranges = np.ptp(sample, axis=0)
        is_far = np.abs(sample[0]) > FAR * np.where(ranges, ranges, ranges.max())
        return np.where(is_far, sample[0], 0)

    def is_remote(self) -> bool:
        """Whether the rows are so far from 0, beside their spread, that the square of a row's
        length holds few digits of its distance from another."""
        if not self.far_centre().any():
            return False
        sample = self._sample()
        return bool(sample[0] @ sample[0] > REMOTE**2 * sample.var(axis=0).sum())

    def less(self, shift: Array) -> Features:
        """The features with this taken from every row."""
        return Features(self.matrix - shift)


@dataclass(frozen=True, eq=False)
class Block:
    """A run of the rows of a sparse matrix."""

    matrix: sparse.csr_array
    rows: slice

    @cached_property
    def transposed(self) -> sparse.csc_array:
        """The transpose, which SciPy would otherwise make and check again for every product."""
        return self.matrix.T


class SparseFeatures(Features):
    """A sparse matrix, held by rows."""

    is_sparse = True

    def dense(self) -> Array:
        return self.matrix.toarray()

    def _dot(self, weights: Array) -> Array:
        return np.concatenate(self._in_blocks(lambda block: block.matrix @ weights))

    def transposed_dot(self, u: Array) -> Array:
        first, *others = self._in_blocks(lambda block: block.transposed @ u.T[block.rows])
        for each in others:
            first += each
        return first.T

    def _in_blocks(self, product: Callable[[Block], Array]) -> list[Array]:
        """Return the product of each block of rows. The blocks of a large matrix share the threads,
        which SciPy does not use by itself."""
        if len(self._blocks) == 1:
            return [product(self._blocks[0])]
        found: dict[Block, Array] = {}
        for_each(lambda block: found.update({block: product(block)}), self._blocks, self.stored)
        return [found[block] for block in self._blocks]

    @cached_property
    def _blocks(self) -> list[Block]:
        """The whole matrix if it is small, or else two views that halve its entries."""
        matrix, starts = self.matrix, self.matrix.indptr
        if self.stored < WORTH_BLOCKS:
            return [Block(matrix, slice(None))]
        middle, blocks = int(np.searchsorted(starts, starts[-1] // 2)), []
        for first, last in (0, middle), (middle, matrix.shape[0]):
            own = slice(starts[first], starts[last])
            view = sparse.csr_array((last - first, matrix.shape[1]))
            view.data, view.indices = matrix.data[own], matrix.indices[own]
            view.indptr = starts[first : last + 1] - starts[first]
            blocks.append(Block(view, slice(first, last)))
        return blocks

    def squares(self, weights: Array) -> Array:
        return (self._squared.T @ weights).T

    def filled(self) -> Array:
        return np.bincount(self.matrix.indices, None, self.matrix.shape[1]) / self.matrix.shape[0]

    def lengths(self) -> Array:
        return self._squared @ np.ones(self.matrix.shape[1])

    def far_centre(self) -> Array:
        """Only a column with an entry in every row can be far from 0."""
        centre, first = np.zeros(self.matrix.shape[1]), self.matrix.indices[: self.matrix.indptr[1]]
        if len(first) and len(first) >= np.diff(self.matrix.indptr).min() > 0:
            sample = self.matrix[:: 1 + self.matrix.shape[0] // SAMPLE]
            centre[first] = Features(sample[:, first].toarray()).far_centre()
        return centre

    def less(self, shift: Array) -> Features:
        ones = sparse.csr_array(np.ones((self.matrix.shape[0], 1)))
        return SparseFeatures(self.matrix - ones @ sparse.csr_array(shift[None]))

    @cached_property
    def _squared(self) -> sparse.csr_array:
        matrix = self.matrix
        return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


class WhitenedFeatures(Features):
    """A kernel between rows and landmarks, times their whitening. Products with vectors, and taking
    rows, do not form that product."""

    sampled = 8

    def far_centre(self) -> Array:
        """The features are centred only once they are formed."""
        return np.zeros(self.matrix.shape[1])

    def take(self, rows: Array | slice) -> Features:
        return Features.of(self.matrix[rows])

    def dense(self) -> Array:
        return self.matrix.formed

    def formed(self) -> Features:
        return Features(self.dense())

    def squares(self, weights: Array) -> Array:
        return self.formed().squares(weights)


class ShiftedFeatures(Features):
    """A sparse matrix less one vector in every row, as standardised text is."""

    @property
    def stored(self) -> int:
        return self.matrix.matrix.size

    def dense(self) -> Array:
        return self.matrix.toarray()

    def squares(self, weights: Array) -> Array:
        rows, shift = self.matrix.matrix, self.matrix.shift
        cross = shift * (weights.sum(axis=0)[:, None] * shift - 2 * (rows.T @ weights).T)
        return np.maximum(SparseFeatures(rows).squares(weights) + cross, 0)

    def far_centre(self) -> Array:
        """The move that gives the sparse matrix back."""
        return -self.matrix.shift

    def less(self, shift: Array) -> Features:
        left = self.matrix.shift + shift
        return Features.of(Shifted(self.matrix.matrix, left) if left.any() else self.matrix.matrix)
