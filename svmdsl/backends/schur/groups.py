"""The local rows and their private variables:  Θ p - Bᵀ y = a,  B p + D y = b.

This falls apart into one tiny system a group. A row that stands alone has a closed form. Rows tied
by a slack are inverted together with it, as eliminating the slack first would lose D beside 1/Θ.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense, chunks

CHUNK_WIDTH = 256
"""Chunks of wider rows are no shorter, as BLAS needs some hundreds of rows to reach its speed."""


class Groups:
    """The solver of that system. `groups` gives each row of B a number, which the row shares with
    the rows that it is tied to."""

    def __init__(self, B: sparse.csr_array, groups: Array) -> None:
        self.alone = np.bincount(groups, minlength=1)[groups] == 1
        self.B, self.Bt, self.squares = B, B.T.tocsr(), B.power(2)
        self.batches = [] if self.alone.all() else _batches(B, groups, np.flatnonzero(~self.alone))

    def factorise(self, Theta: Array, D: Array) -> None:
        self.theta = 1 / Theta
        self.weights = self.alone / (D + self.squares @ self.theta)
        for batch in self.batches:
            batch.factorise(Theta, D)

    def solve(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Return p and y, for vectors or for matrices of right sides."""
        p = (a.T * self.theta).T
        y = ((b - self.B @ p).T * self.weights).T
        p += ((self.Bt @ y).T * self.theta).T
        for batch in self.batches:
            right = np.concatenate([a[batch.columns], b[batch.rows]], axis=1)
            both = np.einsum("gij,gj...->gi...", batch.inverse, right)
            p[batch.columns], y[batch.rows] = np.split(both, [batch.width], axis=1)
        return p, y

    def add_gram(self, S: Array, A: Any) -> None:
        """Add Aᵀ M⁻¹ A to S, where M⁻¹ takes b to y."""
        for batch in self.batches:
            batch.add_gram(S, A[batch.rows.ravel()])
        add_weighted_gram(S, A, self.weights)


class _Batch:
    """Groups of one shape. `columns`, `rows` and the dense `B` have a group on each first index."""

    def __init__(self, columns: Array, rows: Array, B: Array) -> None:
        self.columns, self.rows, self.B, self.width = columns, rows, B, columns.shape[1]

    def factorise(self, Theta: Array, D: Array) -> None:
        diagonal = np.hstack([Theta[self.columns], D[self.rows]])
        blocks = diagonal[:, :, None] * np.eye(diagonal.shape[1])
        blocks[:, self.width :, : self.width] = self.B
        blocks[:, : self.width, self.width :] = -self.B.transpose(0, 2, 1)
        self.inverse = np.linalg.inv(blocks)

    def add_gram(self, S: Array, A: Any) -> None:
        blocks, places = self.inverse[:, self.width :, self.width :], np.arange(len(self.rows) + 1)
        product = as_dense(A.T @ (sparse.bsr_array((blocks, places[:-1], places)) @ A))
        S += (product + product.T) / 2


def add_weighted_gram(S: Array, A: Any, weights: Array) -> None:
    """Add Aᵀ diag(weights) A to S, a cache-sized chunk of rows at a time."""
    if not A.shape[0] or not A.shape[1]:
        return
    if sparse.issparse(A):
        entries = (A.T @ (sparse.diags_array(weights) @ A)).tocoo()
        S[entries.row, entries.col] += entries.data
        return
    roots = np.sqrt(weights)
    for rows in chunks(len(A), min(A.shape[1], CHUNK_WIDTH)):
        scaled = A[rows] * roots[rows, None]
        S += scaled.T @ scaled


def _batches(B: sparse.csr_array, groups: Array, tied: Array) -> list[_Batch]:
    """Return the groups of the rows `tied`, sorted into batches by their shapes."""
    entries, rows = B[tied].tocoo(), tied[np.argsort(groups[tied], kind="stable")]
    owners = np.full(B.shape[1], -1)
    owners[entries.col] = groups[tied[entries.row]]
    columns = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    heights = np.bincount(groups[tied])
    widths = np.bincount(owners[columns], minlength=len(heights))
    batches = []
    for height, width in np.unique(np.c_[heights, widths][heights > 0], axis=0):
        alike = (heights == height) & (widths == width)
        down = rows[alike[groups[rows]]].reshape(-1, height)
        across = columns[alike[owners[columns]]].reshape(len(down), width)
        i, j = np.broadcast_arrays(down[:, :, None], across[:, None, :])
        batches.append(_Batch(across, down, B[i.ravel(), j.ravel()].reshape(i.shape)))
    return batches
