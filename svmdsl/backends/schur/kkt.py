"""The Newton system of the interior-point method, solved through its Schur complement.

    (H + Z) dx - 𝒜ᵀ dy = r₁,     𝒜 dx + D dy = r₂,     𝒜 = [A B; F E]

Z and D are diagonal, and so is Θ = H + Z on the private columns. Those columns and the local rows
are eliminated, group by group. With M = D + B Θ⁻¹ Bᵀ, that leaves Aᵀ M⁻¹ A on the shared columns,
bordered by the coupling rows. Forming it is nearly all the work, and is done by BLAS.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from svmdsl.backends.schur import core
from svmdsl.backends.schur.groups import Groups, add_weighted_gram
from svmdsl.backends.suitability import SMALL
from svmdsl.problem import Array, Flat
from svmdsl.problem.arrow import arrow
from svmdsl.problem.operators import as_dense

FILLED = 0.06
"""From this share of entries that are not zero, a dense product is quicker."""

REFINEMENTS = 4

TINY = 1e-13
"""The amount added to Z and D. Refinement takes its effect out again."""


class KKT:
    """The Newton system of one problem, which is factorised again at each step."""

    def __init__(self, flat: Flat) -> None:
        found = arrow(flat)
        self.flat, self.shared, self.private = flat, found.shared, found.private
        self.local, self.coupling = found.local, found.coupling
        local, coupling = (flat.matrix.sparse()[rows] for rows in (found.local, found.coupling))
        self.A, self.E = _stored(local[:, self.shared]), _stored(coupling[:, self.private])
        self.At, self.Et, self.F = self.A.T, self.E.T, coupling[:, self.shared].toarray()
        self.groups = Groups(local[:, self.private], found.groups)
        self.core: core.Solve | None = None

    def factorise(self, Z: Array, D: Array) -> None:
        hessian = self.flat.objective.hessian
        self.core = None  # a kernel's factor is as large as the kernel
        self.Z, self.D = Z, D
        Theta, D_local = (hessian.diagonal + Z)[self.private] + TINY, D[self.local] + TINY
        self.groups.factorise(Theta, D_local)
        S = hessian.block(self.shared)
        S[np.diag_indices_from(S)] += Z[self.shared] + TINY
        self.groups.add_gram(S, self.A)
        G, K = -self.F.T, np.diag(D[self.coupling] + TINY)
        if len(self.coupling) and not len(self.local):
            add_weighted_gram(K, self.E.T, 1 / Theta)
        elif len(self.coupling):
            Et = as_dense(self.E.T)
            P, Y = self.groups.solve(Et, np.zeros((len(self.local), len(K))))
            # This is E P, as a sum of squares: near the optimum the plain product is all rounding.
            add_weighted_gram(K, P, Theta)
            add_weighted_gram(K, Y, D_local)
            G = G - self.A.T @ Y
        self.core = core.factorise(S, G, K)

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
        assert self.core is not None
        a, b = r1[self.private], r2[self.local]
        p, y = self.groups.solve(a, b)
        u, c = self.core(r1[self.shared] + self.At @ y, r2[self.coupling] - self.E @ p)
        dx, dy = np.empty(len(r1)), np.empty(len(r2))
        dx[self.private], dy[self.local] = self.groups.solve(a + self.Et @ c, b - self.A @ u)
        dx[self.shared], dy[self.coupling] = u, c
        return dx, dy


def _stored(part: Any) -> Any:
    """Return a sparse part of the matrix, as dense if its products are quicker so."""
    size = part.shape[0] * part.shape[1]
    return part if part.nnz < FILLED * size and size > SMALL else part.toarray()
