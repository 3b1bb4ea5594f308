"""`norm(W, nuc)`, the sum of a matrix's singular values."""

from __future__ import annotations

from svmdsl.atoms.atom import Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts
from svmdsl.atoms.matrix_norm import MatrixNorm


class Nuclear(MatrixNorm):
    name, written = "nuclear", "the nuclear norm"
    conjugate = Conjugate("slope", dual_norm="norm(u, spectral)")

    def of_singular_values(self, values: Array) -> Array:
        return values.sum(axis=1)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """It is the least half trace of a semidefinite [[A, W], [Wᵀ, B]]."""
        import numpy as np

        traces = self.semidefinite(graph, parts, lambda owners, _: graph.variable(len(owners)))
        graph.above(traces.scaled(0.5), np.arange(graph.u.size))
