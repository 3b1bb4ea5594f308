"""The semidefinite cone: `head·I + T` has no negative eigenvalue.

The tail is the lower triangle of the symmetric T, row by row, and the head is usually 0. The
multipliers are the trace and the triangle of a semidefinite Y, doubled off the diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.cones.base import Cone
from svmdsl.problem.cones.standard import Standard, entries
from svmdsl.problem.feature import Feature
from svmdsl.problem.operators import Array
from svmdsl.problem.sizes import power_of_two, typical
from svmdsl.problem.tolerances import ROUNDING


class Semidefinite(Cone):
    """The cone of symmetric matrices with no negative eigenvalue."""

    feature = Feature.SEMIDEFINITE
    constant = "SEMIDEFINITE"

    def excess(self, s: Array, owners: Array) -> Array:
        return np.array([-np.linalg.eigvalsh(_primal(s[at]))[0] for at in _places(s, owners)])

    def into_dual(self, y: Array, owners: Array) -> Array:
        y = y.copy()
        for at in _places(y, owners):
            values, Q = np.linalg.eigh(Y := _dual(y[at]))
            if values[0] < -ROUNDING * values[-1]:
                Y = (Q * np.maximum(values, 0)) @ Q.T
                y[at[1:]] = (Y * (2 - np.eye(len(Y))))[np.tril_indices(len(Y))]
            y[at[0]] = np.trace(Y)
        return y

    def dual_moves(self, y: Array, owners: Array) -> tuple[csr_array, Array]:
        """Return a move for each entry of Y in the basis of its eigenvectors. Each may go as far as
        the larger of its two eigenvalues."""
        blocks, rooms = [], []
        for at in _places(y, owners):
            values, Q = np.linalg.eigh(_dual(y[at]))
            i, j = np.tril_indices(len(Q))
            blocks.append(np.pad(_products(Q[:, i], Q[:, j]), ((0, 0), (1, 0))))
            rooms += [np.zeros(1), np.maximum(values[i], 0)]
        return _assembled(blocks, y, owners), np.concatenate(rooms)

    def tangents(self, s: Array, owners: Array, near: float) -> csr_array:
        """Return the normals. They hold the matrix at 0 on the eigenvectors whose eigenvalues are
        at most `near`."""
        planes, held = [], []
        for at in _places(s, owners):
            values, Q = np.linalg.eigh(_primal(s[at]))
            i, j = np.tril_indices(_nullity(values, near))
            normals = _products(Q[:, i], Q[:, j])
            planes.append(normals[:, :1])
            held.append(normals[:, 1:])
        return sparse.hstack([_assembled(b, s, owners) for b in (planes, held)], format="csr")

    def curvature(
        self, s: Array, y: Array, owners: Array, near: float = 0.0
    ) -> tuple[csr_array, csr_array]:
        """Return the curvature `2·trace(Y dS S⁺ dS)`, where S⁺ inverts S on the eigenvectors that
        are not held at 0."""
        blocks = []
        for at in _places(s, owners):
            values, Q = np.linalg.eigh(_primal(s[at]))
            null = _nullity(values, near)
            prices, turn = np.linalg.eigh(Q[:, :null].T @ _dual(y[at]) @ Q[:, :null])
            left = Q[:, :null] @ turn * np.sqrt(2 * np.abs(prices))
            right = Q[:, null:] / np.sqrt(values[null:] - min(values[0], 0))
            i, j = np.indices((null, len(Q) - null)).reshape(2, -1)
            factor = _products(left[:, i], right[:, j])
            blocks.append(factor @ factor.T)
        across = _assembled(blocks, s, owners)[:, np.argsort(np.concatenate([*_places(s, owners)]))]
        return across, csr_array((len(s), 0))

    def standard(self, count: int, owners: Array) -> list[Standard]:
        heads, tails, _ = entries(count, owners)
        sizes = np.bincount(owners)
        diagonal = np.concatenate([np.equal(*np.tril_indices(order(size))) for size in sizes])
        rows = tails * np.where(diagonal, 1, math.sqrt(2))[:, None]
        return [Standard("semidefinite", (rows + heads[owners] * diagonal[:, None]).tocsr(), sizes)]

    def units(self, sizes: Array, owners: Array) -> Array:
        """Return the divisors. Where the head is 0, each row and column of the matrix may have its
        own scale."""
        units = super().units(sizes, owners)
        for at in _places(sizes, owners):
            if not sizes[at[0]]:
                diagonal = np.diag(_lower(sizes[at[1:]]))
                roots = power_of_two(np.sqrt(np.where(diagonal, diagonal, typical(sizes[at]))))
                units[at[1:]] = np.outer(roots, roots)[np.tril_indices(len(roots))]
        return units

    def matrices(self, y: Array, owners: Array) -> Array:
        """Return the matrix Y of each cone's multipliers. The cones must all have one size."""
        return np.array([_dual(y[at]) for at in _places(y, owners)])

    def dual_interior(self, count: int, owners: Array) -> Array:
        y = np.zeros(count + len(owners))
        for at in _places(y, owners):
            identity = np.eye(order(len(at) - 1))
            y[at] = _products(identity, identity).sum(axis=1)
        return y


def order(size: int) -> int:
    """Return the number of rows of the matrix whose triangle has so many entries."""
    return math.isqrt(2 * size)


def _places(s: Array, owners: Array) -> Iterator[Array]:
    """Yield the places of each cone's head and tail."""
    count = len(s) - len(owners)
    for head, ends in enumerate(pairwise(count + np.searchsorted(owners, np.arange(count + 1)))):
        yield np.append(head, np.arange(*ends))


def _lower(triangle: Array) -> Array:
    """Return the lower triangular matrix with these entries."""
    matrix = np.zeros((order(len(triangle)),) * 2)
    # LAPACK raises on a number that is not finite. Such a point fails the other checks.
    matrix[np.tril_indices(len(matrix))] = np.nan_to_num(triangle, posinf=0, neginf=0)
    return matrix


def _primal(s: Array) -> Array:
    """Return the matrix `head·I + T` of one cone's values."""
    lower = _lower(s[1:])
    return lower + np.tril(lower, -1).T + np.nan_to_num(s[0]) * np.eye(len(lower))


def _dual(y: Array) -> Array:
    """Return the matrix Y of one cone's multipliers."""
    lower = _lower(y[1:])
    return (lower + lower.T) / 2


def _nullity(values: Array, near: float) -> int:
    """Return how many of the ascending eigenvalues are taken for 0, which is at least one."""
    return max(1, int(np.sum(values <= max(near, ROUNDING * values[-1]))))


def _products(left: Array, right: Array) -> Array:
    """Return, for each pair of columns a and b, the multipliers whose product with s is
    `a @ S @ b`."""
    i, j = np.tril_indices(len(left))
    tails = (left[i] * right[j] + left[j] * right[i]) * np.where(i == j, 0.5, 1)[:, None]
    return np.vstack([np.sum(left * right, axis=0), tails])


def _assembled(blocks: list[Array], s: Array, owners: Array) -> csr_array:
    """Put each cone's block of columns on a diagonal, with the rows in the batch's order."""
    rows = np.argsort(np.concatenate([*_places(s, owners)]))
    return sparse.block_diag([csr_array(block) for block in blocks], format="csr")[rows]


SEMIDEFINITE = Semidefinite()
