"""The Newton system of the interior-point method, solved through its Schur complement.

    (H + Z) dx - 𝒜ᵀ dy = r₁,     𝒜 dx + D dy = r₂,     𝒜 = [A B; F E]

Z and D are diagonal, and in the unknowns (dx, -dy) the system is symmetric. The private columns and
the local rows, which B joins, fall apart into tiny groups, such as a row and its slack. So their
part of the system has a sparse inverse W. Eliminating them leaves the core: one dense system on the
shared columns and the coupling rows. Forming it is nearly all the work, and is done by BLAS.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from svmdsl.backends.suitability import SMALL
from svmdsl.problem import Array, Flat
from svmdsl.problem.arrow import arrow
from svmdsl.problem.operators import as_dense

FILLED = 0.06
"""From this share of entries that are not zero, a dense product is quicker."""

REFINEMENTS = 4

TINY = 1e-13
"""The amount added to Z and D. Refinement takes its effect out again."""

SHIFT = 1e-15
"""The share by which the core's diagonal grows, so that rounding leaves no pivot at 0."""

FLOOR = 1e-40
"""The amount added to every entry of the scaled core. Those of a narrow kernel would otherwise
underflow, which is slow."""


class KKT:
    """The Newton system of one problem, which is factorised again at each step."""

    def __init__(self, flat: Flat) -> None:
        found, matrix = arrow(flat), flat.matrix.sparse()
        self.flat, self.in_core = flat, np.append(found.shared, found.coupling)
        self.shared, private = np.flatnonzero(found.shared), ~found.shared
        local, coupling = matrix[~found.coupling], matrix[found.coupling]
        self.A, self.E = _stored(local[:, self.shared]), _stored(coupling[:, private])
        self.F, B = coupling[:, self.shared].toarray(), local[:, private]
        self.groups = _Groups(sparse.block_array([[None, B.T], [B, None]], format="csr"))
        self.core_inverse: Callable[[Array], Array] | None = None

    def factorise(self, Z: Array, D: Array) -> None:
        hessian, A, E = self.flat.objective.hessian, self.A, self.E
        self.core_inverse = None  # a kernel's factor is as large as the kernel
        self.Z, self.D = Z, D
        added = np.append(Z + TINY, -D - TINY)
        diagonal = added + np.append(hessian.diagonal, np.zeros(len(D)))
        self.W = W = self.groups.inverse(diagonal[~self.in_core])

        p = E.shape[1]
        G = self.F - as_dense(E @ W[:p, p:] @ A)
        top, bottom = as_dense(A.T @ (W[p:, p:] @ A)), as_dense(E @ (W[:p, :p] @ E.T))
        S = np.block([[hessian.block(self.shared) - top, G.T], [G, -bottom]])
        S[np.diag_indices_from(S)] += added[self.in_core]
        self.core_inverse = _factorised(S)

    def solve(self, r1: Array, r2: Array, accuracy: float) -> tuple[Array, Array]:
        """Return dx and dy, refined until the residual is below `accuracy` or stops falling."""
        dx, dy = self._solve(r1, r2)
        best, error = (dx, dy), np.inf
        for _ in range(REFINEMENTS if np.isfinite(accuracy) else 0):
            e1 = r1 - self.flat.objective.hessian.dot(dx) - self.Z * dx + self.flat.matrix.tdot(dy)
            e2 = r2 - self.flat.matrix.dot(dx) - self.D * dy
            left = max(np.abs(e1).max(initial=0), np.abs(e2).max(initial=0))
            if left < error:
                best = dx, dy
            if left <= accuracy or not left < error / 2:
                break
            error, (cx, cy) = left, self._solve(e1, e2)
            dx, dy = dx + cx, dy + cy
        return best

    def _solve(self, r1: Array, r2: Array) -> tuple[Array, Array]:
        assert self.core_inverse is not None
        right, step = np.append(r1, r2), np.empty(len(r1) + len(r2))
        core, rest = right[self.in_core], right[~self.in_core]
        p, y = np.split(self.W @ rest, [self.E.shape[1]])
        step[self.in_core] = found = self.core_inverse(core - np.append(self.A.T @ y, self.E @ p))
        u, c = np.split(found, [len(self.shared)])
        step[~self.in_core] = self.W @ (rest - np.append(self.E.T @ c, self.A @ u))
        return step[: len(r1)], -step[len(r1) :]


class _Groups:
    """A sparse matrix that falls apart into tiny blocks, and whose diagonal changes.

    Each block is inverted whole, with pivoting. Eliminating a slack before its rows would lose
    their D beside its 1/Z.
    """

    def __init__(self, matrix: sparse.csr_array) -> None:
        groups = connected_components(matrix, directed=False)[1]
        order = np.argsort(groups, kind="stable")
        sizes = np.bincount(groups)[groups[order]]
        self.shape, self.batches = matrix.shape, []
        for size in np.unique(sizes):
            members = order[sizes == size].reshape(-1, size)
            i, j = np.repeat(members, size), np.tile(members, size).ravel()
            self.batches.append((members, matrix[i, j].reshape(-1, size, size), (i, j)))

    def inverse(self, diagonal: Array) -> sparse.csr_array:
        """Return the inverse of the matrix with this diagonal."""
        whole = sparse.csr_array(self.shape)
        for members, blocks, places in self.batches:
            inverses = np.linalg.inv(blocks + diagonal[members, None] * np.eye(members.shape[1]))
            whole += sparse.csr_array((inverses.ravel(), places), self.shape)
        return whole


def _factorised(S: Array) -> Callable[[Array], Array]:
    """Return a function that solves with the symmetric matrix S, which is overwritten."""
    if not len(S):
        return lambda right: right
    scale = 1 / np.sqrt(np.abs(S.diagonal()))
    S *= scale
    S *= scale[:, None]
    S += FLOOR
    S[np.diag_indices_from(S)] *= 1 + SHIFT
    factors, pivots, _ = lapack.dgetrf(S.T, overwrite_a=1)
    return lambda right: scale * lapack.dgetrs(factors, pivots, scale * right, trans=1)[0]


def _stored(part: sparse.csr_array) -> Any:
    """Return a part of the system, as dense if its products are quicker so."""
    size = part.shape[0] * part.shape[1]
    return part if part.nnz < FILLED * size and size > SMALL else part.toarray()
