"""The Hessian of some costs in a working set of variables, in a form that is read by columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.risk.losses import Curvature, Hinge, Smooth
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

WIDE, TALL = 200, 5
"""With fewer dense features than the first number, or the second times as many rows, their Hessian
costs only a few sweeps."""

SPARE = 1.3
"""Rather than be copied again, the columns that are kept may be so many times those in use."""

FEATURES_AN_OUTPUT = 8
"""Each class keeps features of its own only if there are so many for each class."""

STALE = 0.05
"""The share by which the curvatures may change before a costly Hessian is formed again."""


class Columns:
    """The costs in the variables that are `kept`, which are chosen again when one is missing."""

    def __init__(self, costs: Sequence[Cost]) -> None:
        designs, width = [cost.design for cost in costs], costs[0].design.shape[1]
        self.costs, self.kept, self.places = costs, np.zeros(width, bool), np.zeros(width, int)
        self.products = [each for design in designs for each in design.products]
        self.is_sparse = all(design.is_sparse for design in designs)
        self.is_single = all(each.outputs == 1 for each in self.products)
        """Whether each feature has one weight."""
        is_plain = self.is_single and all(type(cost.loss) in (Hinge, Smooth) for cost in costs)
        is_full = all(width * each.shape[0] < 2 * each.work for each in designs)
        is_stored = is_plain and is_full and width >= max(WIDE, designs[0].shape[0] / TALL)
        self.stores = [np.empty(each.shape, order="F") for each in designs if is_stored]
        """Room for each design's columns, if they are many, and have few zeros or repeated rows."""

    def _add(self, variables: Array) -> None:
        """Copy to the stores the columns of these variables, none of which is kept yet."""
        first, is_new = self.kept.sum(), np.bincount(variables, None, len(self.kept)) > 0
        self.places[is_new], self.kept[variables] = first + np.arange(len(variables)), True
        self.matrices = [store[:, : first + len(variables)] for store in self.stores]
        for matrix, cost in zip(self.matrices, self.costs, strict=True):
            matrix[:, first:] = cost.design.narrowed(is_new).dense()

    def _keep(self, variables: Array) -> None:
        """Keep these variables. The other classes' weights for the same features are kept too, if
        they are few or the design is sparse. With one weight for each feature, a sparse design is
        turned into columns once and for all."""
        self.kept &= np.count_nonzero(self.kept) < SPARE * len(variables)
        self.kept |= (self.is_sparse and self.is_single) or SPARE * len(variables) > len(self.kept)
        self.kept[variables] = True
        for each in self.products:
            table = self.kept[each.columns].reshape(each.outputs, -1)
            is_used = table.any(axis=0)
            is_narrow = is_used.sum() < FEATURES_AN_OUTPUT * each.outputs
            if self.is_sparse or is_narrow or is_used.mean() <= SPARE * table.mean():
                table |= is_used
        costs = tuple(replace(cost, design=cost.design.narrowed(self.kept)) for cost in self.costs)
        self.places, zeros = np.cumsum(self.kept) - 1, np.zeros(costs[0].design.shape[1])
        self.risk = Risk(costs, zeros, zeros)
        self.last: Hessian | None = None
        self.matrices = [cost.design.sparse().tocsc() for cost in costs if self.is_sparse]

    def hessian(self, curvatures: list[Curvature], variables: Array) -> tuple[Any, Any, Array]:
        """Return B and s for which the Hessian is `B.T @ diag(s) @ B`, and the columns of B that
        these variables have. For dense features with no store, B is the Hessian, and s is None."""
        if len(missing := variables[~self.kept[variables]]):
            self._add(missing) if self.stores else self._keep(variables)
        self.chosen = chosen = self.places[variables]
        if self.matrices:
            s, parts = curvatures[0].diagonal, []
            if len(curvatures) + len(curvatures[0].low_rank) == 1 and np.mean(s != 0) > 0.5:
                return self.matrices[0], s, chosen
            for matrix, curvature in zip(self.matrices, curvatures, strict=True):
                block, rows = matrix[:, chosen], np.flatnonzero(s := curvature.diagonal)
                parts.append((block, s) if 2 * len(rows) > len(s) else (block[rows], s[rows]))
                parts += [((mix @ block).tocsc(), own) for mix, own in curvature.low_rank]
            matrices, weights = zip(*parts, strict=True)
            stack = np.vstack if self.stores else partial(sparse.vstack, format="csc")
            return (
                stack(matrices) if parts[1:] else matrices[0],
                np.hstack(weights),
                np.arange(len(chosen)),
            )
        if not (self.last and self._still_serves(self.last, curvatures)):
            self.last = Hessian(self.risk, curvatures, self.last)
            self.last.formed = self.last.dense()
        assert self.last.formed is not None
        return self.last.formed[np.ix_(chosen, chosen)].T, None, np.arange(len(chosen))

    def _still_serves(self, last: Hessian, curvatures: list[Curvature]) -> bool:
        """Whether the losses are smooth, and their curvatures have changed so little that a few
        more steps with this Hessian cost less than a new one."""
        if self.risk.is_piecewise_quadratic or any(cost.loss.is_kinked for cost in self.costs):
            return False
        pairs = zip(curvatures, last.curvatures, strict=True)
        change = sum(np.abs(new.diagonal - old.diagonal).sum() for new, old in pairs)
        is_near = change < STALE * sum(each.diagonal.sum() for each in curvatures)
        return is_near and self.risk.width >= WIDE

    def changes(self, step: Array) -> list[Array]:
        """Return the change in each cost's scores from a step in the last Hessian's variables."""
        whole = np.bincount(self.chosen, step, np.count_nonzero(self.kept))
        if self.matrices:
            return [matrix @ whole for matrix in self.matrices]
        return [cost.design.dot(whole) for cost in self.risk.costs]
