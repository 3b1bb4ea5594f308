"""The Hessian of some costs in a working set of variables, in a form that is read by columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense
from svmdsl.risk.losses import Curvature
from svmdsl.risk.methods.factors import root
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

SPARE = 1.3
"""Rather than be copied again, the columns that are kept may be so many times those in use."""


class Columns:
    """The costs in the variables that are `kept`, which are chosen again when one is missing."""

    def __init__(self, costs: Sequence[Cost]) -> None:
        self.costs, self.kept = costs, np.zeros(costs[0].design.shape[1], dtype=bool)
        self.is_sparse = all(cost.design.is_sparse for cost in costs)

    def _keep(self, variables: Array) -> None:
        """Keep these variables, and the other classes' weights for the same features. With one
        weight for each feature, a sparse design is turned into columns once and for all."""
        products = [each for cost in self.costs for each in cost.design.products]
        is_once = self.is_sparse and all(each.outputs == 1 for each in products)
        self.kept &= np.count_nonzero(self.kept) < SPARE * len(variables)
        self.kept |= is_once or SPARE * len(variables) > len(self.kept)
        self.kept[variables] = True
        for each in products:
            table = self.kept[each.columns].reshape(each.outputs, -1)
            table |= table.any(axis=0)
        costs = tuple(replace(cost, design=cost.design.narrowed(self.kept)) for cost in self.costs)
        self.places, zeros = np.cumsum(self.kept) - 1, np.zeros(costs[0].design.shape[1])
        self.risk = Risk(costs, zeros, zeros)
        self.last: Hessian | None = None
        self.matrices = [cost.design.sparse().tocsc() for cost in costs if self.is_sparse]

    def hessian(
        self, curvatures: list[Curvature], variables: Array
    ) -> tuple[sparse.csc_array, Array]:
        """Return B and s for which the Hessian in these variables is `B.T @ diag(s) @ B`. Many
        dense rows are replaced by the Cholesky factor of their Hessian."""
        if not self.kept[variables].all():
            self._keep(variables)
        self.chosen = chosen = self.places[variables]
        self.blocks, parts = [each[:, chosen] for each in self.matrices], []
        if self.is_sparse:
            for block, curvature in zip(self.blocks, curvatures, strict=True):
                rows = np.flatnonzero(s := curvature.diagonal)
                parts.append((block, s) if 2 * len(rows) > len(s) else (block[rows], s[rows]))
                parts += [((mix @ block).tocsc(), own) for mix, own in curvature.low_rank]
            matrices, weights = zip(*parts, strict=True)
            return sparse.vstack(matrices, "csc") if parts[1:] else matrices[0], np.hstack(weights)
        hessian = self.last = Hessian(self.risk, curvatures, self.last)
        own = np.hstack([[], *(part.weights for part in hessian.parts)])
        if 0 < len(own) <= len(chosen) and hessian.formed is None and not hessian.diagonal.any():
            matrix = np.vstack([as_dense(part.matrix())[:, chosen] for part in hessian.parts])
        else:
            hessian.formed = hessian.dense()
            matrix = root(hessian.formed[np.ix_(chosen, chosen)])
            own = np.ones(len(matrix))
        return by_columns(matrix), own

    def changes(self, step: Array) -> list[Array]:
        """Return the change in each cost's scores from a step in the last Hessian's variables."""
        if self.is_sparse:
            return [block @ step for block in self.blocks]
        whole = np.bincount(self.chosen, step, self.risk.width)
        return [cost.design.dot(whole) for cost in self.risk.costs]


def by_columns(matrix: Array) -> sparse.csc_array:
    """Return a dense matrix in the compressed form, without searching it for zeros."""
    height, width = matrix.shape
    rows, starts = np.tile(np.arange(height), width), height * np.arange(width + 1)
    return sparse.csc_array((matrix.ravel("F"), rows, starts), matrix.shape)
