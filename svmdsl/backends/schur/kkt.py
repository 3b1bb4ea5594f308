"""The Newton system of the interior-point method, solved through its Schur complement.

    (H + Z) dx - 𝒜ᵀ dy = r₁,     𝒜 dx + D dy = r₂,     𝒜 = [A B; F E]

Z and D are diagonal. With θ = 1 / (H + Z) on the private columns, those columns and then the local
rows are eliminated, through M = D + B θ Bᵀ. That leaves Aᵀ M⁻¹ A on the shared columns, bordered by
the coupling rows. Forming it is nearly all the work, and is done by BLAS.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.schur import core
from svmdsl.backends.schur.groups import Groups, Whitener
from svmdsl.problem import Array, Flat
from svmdsl.problem.coefficients import chunks
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.structure import structure

FILLED = 0.06
"""From this share of entries that are not zero, a dense product is quicker."""

TINY = 1e-13
"""Added to Z and D. Refinement takes its effect out again."""


class KKT:
    def __init__(self, flat: Flat) -> None:
        found = structure(flat)
        order, sizes = Groups.order(found.groups)
        self.flat, self.shared, self.private = flat, found.shared, found.private
        self.local, self.coupling = found.local[order], found.coupling
        local = flat.matrix.take(found.local) if len(found.coupling) else flat.matrix
        coupling = flat.matrix.take(found.coupling)
        self.A, self.B = _part(local, self.shared), local.sparse(self.private)
        if np.any(sizes > 1):
            self.A, self.B = self.A[order], self.B[order]
        self.Bt = self.B.T.tocsr()
        self.F, self.E = coupling.dense(self.shared), _part(coupling, self.private)
        self.groups = Groups(self.B, sizes)

    def factorise(self, Z: Array, D: Array) -> None:
        hessian = self.flat.objective.hessian
        self.__dict__.pop("core", None)  # a kernel's factor is as large as the kernel
        self.Z, self.D = Z, D
        self.theta = 1 / (hessian.diagonal[self.private] + Z[self.private] + TINY)
        D_local = D[self.local] + TINY
        self.W = self.groups.whitener(D_local, self.theta)
        S = hessian.block(self.shared)
        S[np.diag_indices_from(S)] += Z[self.shared] + TINY
        _add_gram(S, self.A, self.W)
        G, K = -self.F.T, np.diag(D[self.coupling] + TINY)
        if len(self.coupling) and not len(self.local):
            _add_gram(K, self.E.T, Whitener(np.sqrt(self.theta), None))
        elif len(self.coupling):
            # As a sum of squares, since E θ Eᵀ - Nᵀ M⁻¹ N would cancel to nothing near the optimum.
            moves = self.theta[:, None] * _dense(self.E.T)
            Y = self.W.solve(self.B @ moves)
            moves -= self.theta[:, None] * (self.Bt @ Y)
            K += moves.T @ (moves / self.theta[:, None]) + Y.T @ (Y * D_local[:, None])
            G = G + self.A.T @ Y
        self.core = core.factorise(S, G, K)

    def solve(self, r1: Array, r2: Array, accuracy: float) -> tuple[Array, Array]:
        """Refined until what is left of r₁ and r₂ is below `accuracy`, or stops falling."""
        dx, dy = self._solve(r1, r2)
        best, error = (dx, dy), np.inf
        for _ in range(4 if np.isfinite(accuracy) else 0):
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
        p = self.theta * r1[self.private]
        rho = r2[self.local] - self.B @ p
        y = self.W.solve(rho)
        border = r2[self.coupling]
        if len(border):
            border = border - self.E @ (p + self.theta * (self.Bt @ y))
        u, c = self.core(r1[self.shared] + self.A.T @ y, border)
        if len(border):
            pull = self.theta * (self.E.T @ c)
            p, rho = p + pull, rho - self.B @ pull
        y = self.W.solve(rho - self.A @ u)
        dx, dy = np.empty(len(r1)), np.empty(len(r2))
        dx[self.shared], dx[self.private] = u, p + self.theta * (self.Bt @ y)
        dy[self.local], dy[self.coupling] = y, c
        return dx, dy


def _part(matrix: Matrix, columns: Array) -> Any:
    """These columns, dense or sparse as suits them."""
    size = matrix.shape[0] * len(columns)
    if not matrix.panels or matrix.entries < FILLED * size:
        part = matrix.sparse(columns)
        return part if part.nnz < FILLED * size and size > 10_000 else part.toarray()
    return matrix.dense(columns)


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _add_gram(S: Array, A: Any, W: Whitener) -> None:
    """S += (W A)ᵀ (W A), a cache-sized chunk of rows at a time."""
    count = len(W.alone)
    if not A.shape[0] or not A.shape[1]:
        return
    if W.tied is not None:
        tied = W.tied @ A[count:]
        S += _dense(tied.T @ tied)
        A = A[:count]
    if sparse.issparse(A):
        scaled = sparse.diags_array(W.alone) @ A
        entries = (scaled.T @ scaled).tocoo()
        S[entries.row, entries.col] += entries.data
        return
    for rows in chunks(count, min(A.shape[1], 256)):
        scaled = A[rows] * W.alone[rows, None]
        S += scaled.T @ scaled
