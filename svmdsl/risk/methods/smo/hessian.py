"""The Hessian of a risk's dual, which is worked out a block or a few columns at a time."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.metrics import DotProducts
from svmdsl.risk.methods.dual import Dual


class DualHessian:
    """The matrix `A @ K @ A.T / ridge` plus the diagonal `separable`, in variables that are the
    multipliers times `units`.

    Without a kernel, K holds the dot products of the features. Each score picks a few points of K,
    each for one output. The rest is the low-rank matrix `left @ right.T`, which comes from an
    intercept that has a square, or a score that adds up many points, as a mean does.
    """

    def __init__(self, dual: Dual, units: Array, separable: Array) -> None:
        risk, design, kernel = dual.risk, dual.design, dual.risk.kernel
        count, extra = len(dual.offset), (0, len(units) - len(dual.offset))
        found = []
        if kernel:
            self.gram, self.outputs, sums = kernel.gram, kernel.outputs, design.products
            first, length = kernel.start, self.gram.shape[0]
            for pick in design.picks:
                scale = pick.scale * risk.weights[pick.places]
                found.append((scale, *np.divmod((pick.places - first) * (scale != 0), length)))
        else:
            (product,), sums = design.products, ()
            matrix, self.outputs = product.features.matrix, product.outputs
            self.gram = Gram(DotProducts(matrix, matrix), (matrix.shape[0],) * 2)
            first, length = product.start, matrix.shape[1]
            for pick in product.picks:
                points, outputs = np.divmod(pick.places, self.outputs)
                found.append((pick.scale, outputs, points))
        self.separable = separable
        self.picks: list[tuple[Array, Array, Array]] = []
        """For each pick: every variable's scale, its point and its output."""
        for scale, outputs, points in (each for each in found if each[0].any()):
            scale = np.pad(scale / np.sqrt(risk.ridge[first + outputs * length]), extra) / units
            self.picks.append((scale, np.pad(points, extra), np.pad(outputs, extra)))
        squared = np.flatnonzero(~risk.free & ~risk.weights)
        left = right = design.columns(squared) / np.sqrt(risk.ridge[squared])
        scores = (np.flatnonzero(pick.scale) for each in sums for pick in each.picks)
        long = np.unique(np.concatenate([np.zeros(0, dtype=int), *scores]))
        if len(long):
            rows = design.take(long).dense() * risk.weights / np.where(risk.free, 1, risk.ridge)
            whole = np.transpose([design.dot(risk.image(row)) for row in rows])
            chosen = 1.0 * (np.arange(count)[:, None] == long)
            half = whole - chosen @ whole[long] / 2
            left, right = np.hstack([left, half, chosen]), np.hstack([right, chosen, half])
            for scale, _, _ in self.picks:
                scale[long] = 0
        self.left, self.right = (np.pad(e, (extra, (0, 0))) / units[:, None] for e in (left, right))

    def of_zeros(self) -> DualHessian:
        """Return a Hessian of the same size that is 0 throughout."""
        zeros = copy(self)
        zeros.picks, zeros.separable, zeros.diagonal = [], 0 * self.separable, 0 * self.separable
        zeros.left = zeros.right = self.left[:, :0]
        return zeros

    @cached_property
    def diagonal(self) -> Array:
        total = self.separable + np.sum(self.left * self.right, axis=1)
        for scale, points, outputs in self.picks:
            for other, others, classes in self.picks:
                if len(rows := np.flatnonzero(scale * other * (outputs == classes))):
                    entries = self.gram.entries(points[rows], others[rows])
                    total[rows] += scale[rows] * other[rows] * entries
        return total

    def block(self, chosen: Array) -> Array:
        """Return the submatrix for these variables."""
        picks = [tuple(each[chosen] for each in pick) for pick in self.picks]
        block = np.zeros((len(chosen), len(chosen)))
        if len(picks) == 1 == self.outputs:
            ((scale, points, _),) = picks
            block = np.ascontiguousarray(self.gram.tile(points, points))
            if np.any(scale != 1):
                block *= scale
                block *= scale[:, None]
        elif picks:
            used, places = np.unique([points for _, points, _ in picks], return_inverse=True)
            tile = self.gram.tile(used, used)
            sides = list(zip(picks, places.reshape(len(picks), -1), strict=True))
            for (scale, _, outputs), down in sides:
                for (other, _, classes), across in sides:
                    weights = np.outer(scale, other) * (outputs[:, None] == classes)
                    block += weights * tile.take(down, axis=0).take(across, axis=1)
        if self.left.shape[1]:
            block += self.left[chosen] @ self.right[chosen].T
        block.flat[:: len(chosen) + 1] += self.separable[chosen]
        return block

    def partial_dot(
        self, rows: Array, moved: Array, change: Array, dtype: type, deadline: Deadline
    ) -> Array:
        """Return `H[rows, rows[moved]] @ change`, with the kernel's values in `dtype`."""
        columns, size = rows[moved], self.gram.shape[0]
        table, wanted = np.zeros((size, self.outputs)), np.zeros(size, dtype=bool)
        for scale, points, outputs in self.picks:
            np.add.at(table, (points[columns], outputs[columns]), scale[columns] * change)
            wanted[points[rows]] = True
        used, needed = np.flatnonzero(table.any(axis=1)), np.flatnonzero(wanted)
        weights = table[used, 0] if self.outputs == 1 else table[used]
        products = self.gram.partial_dot(needed, used, weights, dtype, deadline)
        table[needed] = products.reshape(len(needed), self.outputs)
        total = self.left[rows] @ (change @ self.right[columns])
        for scale, points, outputs in self.picks:
            total += scale[rows] * table[points[rows], outputs[rows]]
        total[moved] += self.separable[columns] * change
        return total
