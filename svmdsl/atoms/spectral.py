"""`norm(W, spectral)`, a matrix's largest singular value."""

from __future__ import annotations

from svmdsl.atoms.atom import Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts
from svmdsl.atoms.matrix_norm import MatrixNorm


class Spectral(MatrixNorm):
    name, written = "spectral", "the spectral norm"
    conjugate = Conjugate("slope", dual_norm="norm(u, nuc)")

    def of_singular_values(self, values: Array) -> Array:
        return values.max(axis=1, initial=0)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """It is the least u that makes [[u·I, W], [Wᵀ, u·I]] semidefinite."""
        self.semidefinite(graph, parts, lambda owners, on: graph.u.take(owners).scaled(1.0 * on))
