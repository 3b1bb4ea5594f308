"""What the norms of a matrix's singular values share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from svmdsl.atoms import signs
from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V
from svmdsl.atoms.signs import Possible


@dataclass(frozen=True)
class MatrixNorm(Atom):
    shape: tuple[int, ...] = ()

    reduces, curvature, rank = True, "convex", 2

    def of_singular_values(self, values: Array) -> Array:
        """They have a row for each matrix."""
        raise NotImplementedError

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.raised(arguments[0], 2)

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        return builder.across(replace(self, shape=arguments[0].shape), arguments[0])

    def helper_value(self, parts: Numbers, size: int) -> Array:
        import numpy as np

        matrices = parts[0][0].reshape(size, *self.shape)
        if not np.isfinite(matrices).all():
            return np.full(size, np.inf)
        return self.of_singular_values(np.linalg.svd(matrices, compute_uv=False))

    def semidefinite(
        self, graph: Epigraph, parts: Parts, corners: Callable[[Array, Array], Any]
    ) -> Any:
        """Hold each [[A, W], [Wᵀ, B]] semidefinite. `corners` gives the entries in the lower halves
        of A and B, from which matrix each is in and whether it is on the diagonal. This gives the
        traces."""
        import numpy as np

        from svmdsl.problem import Expression, Sparse
        from svmdsl.problem.cones import SEMIDEFINITE
        from svmdsl.problem.squares import stacked

        W, count, (height, width) = parts[0][0], graph.u.size, self.shape
        rows, columns = (np.tile(each, count) for each in np.tril_indices(height + width))
        owners = np.repeat(np.arange(count), len(rows) // count)
        in_W = (rows >= height) & (columns < height)
        added = corners(owners[~in_W], (rows == columns)[~in_W])
        places = (owners * height + columns) * width + rows - height
        places[~in_W] = W.size + np.arange(added.size)
        tails = stacked([W, added]).take(places)
        graph.cones(Expression(np.zeros(count)), [(tails, owners)], SEMIDEFINITE)
        diagonal = np.flatnonzero(rows == columns)
        totals = Sparse.selecting(owners[diagonal], count).transposed()
        return tails.take(diagonal).mapped_by(totals)
