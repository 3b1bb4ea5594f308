"""The norms of a matrix's singular values: `norm(W, nuc)` and `norm(W, spectral)`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, cones, np


@dataclass(frozen=True)
class MatrixNorm(Atom):
    """A norm of the singular values of a matrix that has this shape."""

    shape: tuple[int, ...] = ()

    reduces, curvature, rank, value_sign = True, "convex", 2, "of size"
    takes_largest = False
    """Whether the norm is the largest singular value, and not the sum of them all."""

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.across(replace(self, shape=arguments[0].shape), arguments[0])

    def helper_value(self, parts: Numbers, size: int) -> Array:
        matrices = parts[0][0].reshape(size, *self.shape)
        if not np.isfinite(matrices).all():
            return np.full(size, np.inf)
        values = np.linalg.svd(matrices, compute_uv=False)
        return values.max(axis=1, initial=0) if self.takes_largest else values.sum(axis=1)

    def semidefinite(
        self, graph: Epigraph, parts: Parts, corners: Callable[[Array, Array], Any]
    ) -> Any:
        """Hold each [[A, W], [Wᵀ, B]] semidefinite, and return the traces.

        `corners` gives the entries in the lower triangles of A and B. For each entry, it is told
        which matrix that is in, and whether it is on the diagonal.
        """
        from svmdsl.problem import Expression, Sparse
        from svmdsl.problem.squares import stacked

        W, count, (height, width) = parts[0][0], graph.u.size, self.shape
        rows, columns = (np.tile(each, count) for each in np.tril_indices(height + width))
        owners = np.repeat(np.arange(count), len(rows) // count)
        in_W = (rows >= height) & (columns < height)
        added = corners(owners[~in_W], (rows == columns)[~in_W])
        places = (owners * height + columns) * width + rows - height
        places[~in_W] = W.size + np.arange(added.size)
        tails = stacked([W, added]).take(places)
        graph.cones(Expression(np.zeros(count)), [(tails, owners)], cones.SEMIDEFINITE)
        diagonal = np.flatnonzero(rows == columns)
        return tails.take(diagonal).mapped_by(Sparse.adding(owners[diagonal], count))


class Nuclear(MatrixNorm):
    """The sum of the singular values."""

    name, written = "nuclear", "the nuclear norm"
    conjugate = Conjugate("slope", dual_norm="norm(u, spectral)")

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """The nuclear norm is the least half trace of a semidefinite [[A, W], [Wᵀ, B]]."""
        traces = self.semidefinite(graph, parts, lambda owners, _: graph.variable(len(owners)))
        graph.above(traces.scaled(0.5), np.arange(graph.u.size))


class Spectral(MatrixNorm):
    """The largest singular value."""

    name, written, takes_largest = "spectral", "the spectral norm", True
    conjugate = Conjugate("slope", dual_norm="norm(u, nuc)")

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """The spectral norm is the least u that makes [[u·I, W], [Wᵀ, u·I]] semidefinite."""
        self.semidefinite(graph, parts, lambda owners, on: graph.u.take(owners).scaled(1.0 * on))
