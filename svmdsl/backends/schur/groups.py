"""The local rows and their private variables:  Θ p - Bᵀ y = a,  B p + D y = b.

This falls apart into one tiny system a group. A row that stands alone has a closed form. Rows tied
by a slack are inverted together with it, as eliminating the slack first would lose D beside 1/Θ.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import chunks


class Groups:
    """The rows of B must be in the order that `order` gives."""

    def __init__(self, B: sparse.csr_array, groups: Array) -> None:
        sizes = np.bincount(groups, minlength=1)[groups]
        self.alone = int(np.count_nonzero(sizes == 1))
        self.B = B[: self.alone]
        self.Bt, self.squares = self.B.T.tocsr(), self.B.power(2)
        tied = B[self.alone :]
        self.columns = np.unique(tied.indices)
        self.batches = (
            _batches(tied[:, self.columns], groups[self.alone :]) if tied.shape[0] else []
        )

    @staticmethod
    def order(groups: Array) -> Array | None:
        """An order with the rows that stand alone first. None if they all do."""
        tied = np.bincount(groups, minlength=1)[groups] > 1
        return np.argsort(tied, kind="stable") if tied.any() else None

    def factorise(self, Theta: Array, D: Array) -> None:
        self.theta = 1 / Theta
        self.weights = 1 / (D[: self.alone] + self.squares @ self.theta)
        if not self.batches:
            return
        diagonal = np.concatenate([Theta[self.columns], D[self.alone :]])
        values, rows, columns = [], [], []
        for members, blocks in self.batches:
            size = members.shape[1]
            blocks[:, np.arange(size), np.arange(size)] = diagonal[members]
            values.append(np.linalg.inv(blocks).ravel())
            rows.append(np.repeat(members, size, axis=1).ravel())
            columns.append(np.tile(members, size).ravel())
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        self.inverse = sparse.csr_array(entries, shape=(len(diagonal),) * 2)

    def solve(self, a: Array, b: Array) -> tuple[Array, Array]:
        """p and y, for vectors or for matrices of right sides."""
        if not len(a):
            return a, (b.T * self.weights).T
        p = (a.T * self.theta).T
        y = ((b[: self.alone] - self.B @ p).T * self.weights).T
        p += ((self.Bt @ y).T * self.theta).T
        if not self.batches:
            return p, y
        both = self.inverse @ np.concatenate([a[self.columns], b[self.alone :]])
        p[self.columns] = both[: len(self.columns)]
        return p, np.concatenate([y, both[len(self.columns) :]])

    def add_gram(self, S: Array, A: Any) -> None:
        """S += Aᵀ M⁻¹ A, where M⁻¹ takes b to y."""
        if self.batches:
            tied, first = A[self.alone :], len(self.columns)
            product = tied.T @ (self.inverse[first:, first:] @ tied)
            product = product.toarray() if sparse.issparse(product) else product
            S += (product + product.T) / 2
            A = A[: self.alone]
        add_weighted_gram(S, A, self.weights)


def add_weighted_gram(S: Array, A: Any, weights: Array) -> None:
    """S += Aᵀ diag(weights) A, a cache-sized chunk of rows at a time."""
    if not A.shape[0] or not A.shape[1]:
        return
    if sparse.issparse(A):
        entries = (A.T @ (sparse.diags_array(weights) @ A)).tocoo()
        S[entries.row, entries.col] += entries.data
        return
    roots = np.sqrt(weights)
    for rows in chunks(len(A), min(A.shape[1], 256)):
        scaled = A[rows] * roots[rows, None]
        S += scaled.T @ scaled


def _batches(B: sparse.csr_array, groups: Array) -> list[tuple[Array, Array]]:
    """For each size of group: the members of each, columns then rows, and [0 -Bᵀ; B 0] on them."""
    entries, width = B.tocoo(), B.shape[1]
    owners = np.zeros(width, dtype=int)
    owners[entries.col] = groups[entries.row]
    owners = np.concatenate([owners, groups])
    sizes = np.bincount(owners)[owners]
    order = np.lexsort((owners, sizes))
    place = np.argsort(order)
    batches = []
    for size in np.unique(sizes).tolist():
        first, last = np.searchsorted(sizes[order], (size, size + 1))
        blocks = np.zeros(((last - first) // size, size, size))
        own = sizes[entries.col] == size
        group, column = np.divmod(place[entries.col[own]] - first, size)
        row = (place[width + entries.row[own]] - first) % size
        blocks[group, row, column], blocks[group, column, row] = (
            entries.data[own],
            -entries.data[own],
        )
        batches.append((order[first:last].reshape(-1, size), blocks))
    return batches
