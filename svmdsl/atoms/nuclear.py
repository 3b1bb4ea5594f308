"""`norm(W, nuc)`, the sum of a matrix's singular values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from svmdsl.atoms import signs
from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V
from svmdsl.atoms.signs import Possible


@dataclass(frozen=True)
class Nuclear(Atom):
    shape: tuple[int, ...] = ()

    name, written, reduces = "nuclear", "the nuclear norm", True
    curvature, rank = "convex", 2
    conjugate = Conjugate("slope", dual_norm="norm(u, spectral)")

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.raised(arguments[0], 2)

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        return builder.across(Nuclear(arguments[0].shape), arguments[0])

    def helper_value(self, parts: Numbers, size: int) -> Array:
        import numpy as np

        matrices = parts[0][0].reshape(size, *self.shape)
        if not np.isfinite(matrices).all():
            return np.full(size, np.inf)
        return np.linalg.svd(matrices, compute_uv=False).sum(axis=1)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """It is the least half trace of a semidefinite [[A, W], [Wᵀ, B]]."""
        import numpy as np

        from svmdsl.problem import Expression, Sparse
        from svmdsl.problem.cones import SEMIDEFINITE
        from svmdsl.problem.squares import stacked

        W, count, (height, width) = parts[0][0], graph.u.size, self.shape
        rows, columns = (np.tile(each, count) for each in np.tril_indices(height + width))
        owners = np.repeat(np.arange(count), len(rows) // count)
        in_W = (rows >= height) & (columns < height)
        added = graph.variable(int(np.sum(~in_W)))
        places = (owners * height + columns) * width + rows - height
        places[~in_W] = W.size + np.arange(added.size)
        tails = stacked([W, added]).take(places)
        graph.cones(Expression(np.zeros(count)), [(tails, owners)], SEMIDEFINITE)
        diagonal = np.flatnonzero(rows == columns)
        traces = tails.take(diagonal).mapped_by(
            Sparse.selecting(owners[diagonal], count).transposed()
        )
        graph.above(traces.scaled(0.5), np.arange(count))
