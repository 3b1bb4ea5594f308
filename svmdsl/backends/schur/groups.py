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

FILLED = 0.06
"""From this share of entries that are not zero, a dense product is quicker."""

CHUNK_WIDTH = 256
"""Chunks of wider rows are no shorter, as BLAS needs some hundreds of rows to reach its speed."""


class Groups:
    """The rows of B must be in the order that `order` gives."""

    def __init__(self, B: sparse.csr_array, groups: Array) -> None:
        sizes = np.bincount(groups, minlength=1)[groups]
        self.alone = int(np.count_nonzero(sizes == 1))
        self.B = B[: self.alone]
        self.Bt, self.squares = self.B.T.tocsr(), self.B.power(2)
        self.batches = _batches(B, groups, self.alone) if self.alone < len(groups) else []

    @staticmethod
    def order(groups: Array) -> Array | None:
        """An order with the rows that stand alone first. None if they all do."""
        tied = np.bincount(groups, minlength=1)[groups] > 1
        return np.argsort(tied, kind="stable") if tied.any() else None

    def factorise(self, Theta: Array, D: Array) -> None:
        self.theta = 1 / Theta
        self.weights = 1 / (D[: self.alone] + self.squares @ self.theta)
        for batch in self.batches:
            batch.factorise(Theta, D)

    def solve(self, a: Array, b: Array) -> tuple[Array, Array]:
        """p and y, for vectors or for matrices of right sides."""
        if not len(a):
            return a, (b.T * self.weights).T
        p = (a.T * self.theta).T
        y = ((b[: self.alone] - self.B @ p).T * self.weights).T
        p += ((self.Bt @ y).T * self.theta).T
        y = np.concatenate([y, b[self.alone :]]) if self.batches else y
        for batch in self.batches:
            right = np.concatenate([a[batch.columns], b[batch.rows]], axis=1)
            both = np.einsum("gij,gj...->gi...", batch.inverse, right)
            p[batch.columns], y[batch.rows] = np.split(both, [batch.width], axis=1)
        return p, y

    def add_gram(self, S: Array, A: Any) -> None:
        """S += Aᵀ M⁻¹ A, where M⁻¹ takes b to y."""
        for batch in self.batches:
            batch.add_gram(S, A[batch.rows.ravel()])
        add_weighted_gram(S, A[: self.alone] if self.batches else A, self.weights)


class _Batch:
    """Groups of one shape. `columns`, `rows` and the dense `B` have a group on each first index."""

    def __init__(self, columns: Array, rows: Array, B: Array) -> None:
        self.columns, self.rows, self.B, self.width = columns, rows, B, columns.shape[1]

    def factorise(self, Theta: Array, D: Array) -> None:
        self.diagonal = np.hstack([Theta[self.columns], D[self.rows]])
        blocks = self.diagonal[:, :, None] * np.eye(self.diagonal.shape[1])
        blocks[:, self.width :, : self.width] = self.B
        blocks[:, : self.width, self.width :] = -self.B.transpose(0, 2, 1)
        self.inverse = np.linalg.inv(blocks)

    def add_gram(self, S: Array, A: Any) -> None:
        if self.width == 1 and sparse.issparse(A):
            self._add_covariance(S, A)
            return
        places = np.arange(len(self.rows) + 1)
        inverse = sparse.bsr_array(
            (self.inverse[:, self.width :, self.width :], places[:-1], places)
        )
        product = as_dense(A.T @ (inverse @ A))
        S += (product + product.T) / 2

    def _add_covariance(self, S: Array, A: sparse.csr_array) -> None:
        """With one slack, a group adds the weighted covariance of its rows over their coefficients,
        and of a row of zeros for the slack's bound. That keeps the rows of many classes sparse.
        They are measured from the heaviest, or the mean would cancel all their digits."""
        b, (count, height) = self.B[:, :, 0], self.rows.shape
        weights = np.hstack([self.diagonal[:, :1], b**2 / self.diagonal[:, 1:]])
        group = np.repeat(np.arange(count), height + 1)
        real = np.flatnonzero(np.arange(weights.size) % (height + 1))
        spread = sparse.csr_array(
            (1 / b.ravel(), (real, np.arange(b.size))), (weights.size, b.size)
        )
        heaviest = np.arange(count) * (height + 1) + weights.argmax(axis=1)
        rows = (spread - spread[heaviest[group]]) @ A
        sums = sparse.csr_array((weights.ravel(), (group, np.arange(weights.size)))) @ rows
        add_weighted_gram(S, rows, weights.ravel())
        of_means = np.zeros_like(S)
        filled = sums.nnz > FILLED * count * len(S)
        add_weighted_gram(of_means, sums.toarray() if filled else sums, 1 / weights.sum(axis=1))
        S -= of_means


def add_weighted_gram(S: Array, A: Any, weights: Array) -> None:
    """S += Aᵀ diag(weights) A, a cache-sized chunk of rows at a time."""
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


def _batches(B: sparse.csr_array, groups: Array, first: int) -> list[_Batch]:
    """Of the rows from `first` on."""
    entries, rows = B[first:].tocoo(), first + np.argsort(groups[first:], kind="stable")
    owners = np.full(B.shape[1], -1)
    owners[entries.col] = groups[first + entries.row]
    columns = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    heights = np.bincount(groups[first:])
    widths = np.bincount(owners[columns], minlength=len(heights))
    batches = []
    for height, width in np.unique(np.c_[heights, widths][heights > 0], axis=0):
        alike = (heights == height) & (widths == width)
        down = rows[alike[groups[rows]]].reshape(-1, height)
        across = columns[alike[owners[columns]]].reshape(len(down), width)
        i, j = np.broadcast_arrays(down[:, :, None], across[:, None, :])
        batches.append(_Batch(across, down, B[i.ravel(), j.ravel()].reshape(i.shape)))
    return batches
