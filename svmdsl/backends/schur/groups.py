"""M = diag(D) + B diag(θ) Bᵀ, which is block diagonal, and W with WᵀW = M⁻¹."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array


@dataclass(frozen=True, eq=False)
class Whitener:
    """W is diagonal on the rows that stand alone, which come first, and `tied` on the others."""

    alone: Array
    tied: sparse.csr_array | None

    def solve(self, right: Any) -> Any:
        """M⁻¹ times a vector, or a dense matrix."""
        count = len(self.alone)
        top = (right[:count].T * self.alone**2).T
        if self.tied is None:
            return top
        return np.concatenate([top, self.tied.T @ (self.tied @ right[count:])])


class Groups:
    """Rows must be sorted by the size of their group, then by group."""

    def __init__(self, B: sparse.csr_array, sizes: Array) -> None:
        self.count = int(np.count_nonzero(sizes == 1))
        self.squares = B[: self.count].power(2)
        self.batches: list[tuple[slice, int, sparse.csr_array]] = []
        columns = []
        for size in np.unique(sizes[self.count :]).tolist():
            rows = slice(*np.searchsorted(sizes, (size, size + 1)))
            # One row of `pairs` for each entry of each block, holding B[i] * B[j].
            first = np.repeat(np.arange(rows.start, rows.stop), size)
            second = first - (first - rows.start) % size + np.arange(len(first)) % size
            self.batches.append((rows, size, (B[first] * B[second]).tocsr()))
            columns.append(second - self.count)
        self.pattern = None
        if columns:
            self.pattern = np.concatenate(columns), np.append(0, np.cumsum(sizes[self.count :]))

    @staticmethod
    def order(groups: Array) -> tuple[Array, Array]:
        """The order to put rows in, and the size of each one's group in that order."""
        sizes = np.bincount(groups, minlength=1)[groups]
        order = np.lexsort((groups, sizes)) if np.any(sizes > 1) else np.arange(len(groups))
        return order, sizes[order]

    def whitener(self, D: Array, theta: Array) -> Whitener:
        alone = 1 / np.sqrt(D[: self.count] + self.squares @ theta)
        if self.pattern is None:
            return Whitener(alone, None)
        inverses = []
        for rows, size, pairs in self.batches:
            blocks = (pairs @ theta).reshape(-1, size, size)
            each = np.arange(size)
            blocks[:, each, each] = (blocks[:, each, each] + D[rows].reshape(-1, size)) * (
                1 + 1e-14
            )
            inverses.append(np.linalg.inv(np.linalg.cholesky(blocks)).ravel())
        height = len(D) - self.count
        tied = sparse.csr_array((np.concatenate(inverses), *self.pattern), shape=(height, height))
        return Whitener(alone, tied)
