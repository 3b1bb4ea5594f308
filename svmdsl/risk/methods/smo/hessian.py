"""The Hessian of a risk's dual, which is worked out a block or a few columns at a time."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from itertools import combinations

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.metrics import DotProducts
from svmdsl.risk.design import Product
from svmdsl.risk.methods.dual import Dual
from svmdsl.risk.methods.smo import loops


class DualHessian:
    """The matrix `A @ K @ A.T / ridge` plus the diagonal `separable`, in variables that are the
    multipliers times `units`.

    Without a kernel, K holds the dot products of the features. Each score picks a few points of K,
    each for one output. The rest is the low-rank matrix `left @ right.T`, which comes from an
    intercept that has a square, or a score that adds up many points, as a mean does.
    """

    def __init__(self, dual: Dual, units: Array, separable: Array) -> None:
        risk, design, kernel = dual.risk, dual.design, dual.risk.kernel
        count, found = len(dual.offset), []
        if kernel:
            self.gram, self.outputs, sums = kernel.gram, kernel.outputs, design.products
            first, length = kernel.start, self.gram.shape[0]
            for pick in design.picks:
                if np.count_nonzero(is_weight := risk.weights[pick.index]):
                    scale = pick.scale * is_weight
                    found.append((scale, *np.divmod((pick.places - first) * (scale != 0), length)))
        else:
            (product,), sums = design.products, ()
            matrix, self.outputs = product.features.matrix, product.outputs
            self.gram = Gram(DotProducts(matrix, matrix), (matrix.shape[0],) * 2).holding_rows()
            first, length = product.start, matrix.shape[1]
            for pick in product.picks:
                points, outputs = np.divmod(pick.places, self.outputs)
                found.append((pick.scale, outputs, points))
        shape, self.separable = (len(found), len(units)), separable
        self.picks = np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        """Every variable's scale, its point and its output, each with a row for each pick."""
        scales, all_points, all_outputs = (each[:, :count] for each in self.picks)
        roots = np.sqrt(risk.ridge[first : first + self.outputs * length : length])
        for place, (scale, outputs, points) in enumerate(found):
            scales[place] = scale / (roots[outputs] * units[:count])
            all_points[place], all_outputs[place] = points, outputs
        self.left = self.right = np.zeros((len(units), 0))
        if len(squared := (~(risk.free | risk.weights)).nonzero()[0]) or sums:
            self._add_low_rank(dual, units, squared, sums)

    def _add_low_rank(
        self, dual: Dual, units: Array, squared: Array, sums: tuple[Product, ...]
    ) -> None:
        """Set `left` and `right`, for the `squared` intercepts and the scores in `sums`."""
        risk, design, count = dual.risk, dual.design, len(dual.offset)
        left = right = design.columns(squared) / np.sqrt(risk.ridge[squared])
        scores = (np.flatnonzero(pick.scale) for each in sums for pick in each.picks)
        long = np.unique(np.concatenate([np.zeros(0, dtype=int), *scores]))
        if len(long):
            rows = design.take(long).dense() * risk.weights / np.where(risk.free, 1, risk.ridge)
            whole = np.transpose([design.dot(risk.image(row)) for row in rows])
            chosen = 1.0 * (np.arange(count)[:, None] == long)
            half = whole - chosen @ whole[long] / 2
            left, right = np.hstack([left, half, chosen]), np.hstack([right, chosen, half])
            self.picks[0][:, long] = 0
        extra = (0, len(units) - count), (0, 0)
        self.left, self.right = (np.pad(each, extra) / units[:, None] for each in (left, right))

    def of_zeros(self) -> DualHessian:
        """Return a Hessian of the same size that is 0 throughout."""
        zeros, (scales, points, outputs) = copy(self), self.picks
        zeros.picks = scales[:0], points[:0], outputs[:0]
        zeros.separable = zeros.diagonal = 0 * self.separable
        zeros.left = zeros.right = self.left[:, :0]
        return zeros

    @cached_property
    def diagonal(self) -> Array:
        scales, points, outputs = self.picks
        total = self.separable + (scales**2 * self.gram.diagonal[points]).sum(axis=0)
        for p, q in combinations(range(len(scales)), 2):
            if len(rows := np.flatnonzero(scales[p] * scales[q] * (outputs[p] == outputs[q]))):
                entries = self.gram.entries(points[p, rows], points[q, rows])
                total[rows] += 2 * scales[p, rows] * scales[q, rows] * entries
        return total + np.sum(self.left * self.right, axis=1) if self.left.size else total

    def block(self, chosen: Array, deadline: Deadline) -> Array:
        """Return the submatrix for these variables. If the kernel holds its rows, theirs are held
        from now on."""
        used, across = self.picks[1].take(chosen, axis=1).ravel(), np.arange(self.gram.shape[0])
        if held := self.gram.held:
            held.add(used, deadline)
            kernel, down = held.rows, held.slots
        else:
            used = np.unique(used)
            across[used] = np.arange(len(used))
            kernel, down = np.ascontiguousarray(self.gram.tile(used, used)), across
        block = np.empty((len(chosen), len(chosen)))  # NumPy's large pages are quicker to fill.
        loops.block(kernel, down, across, *self.picks, self.separable, chosen, self.outputs, block)
        if self.left.size:
            block += self.left[chosen] @ self.right[chosen].T
        return block

    def partial_dot(
        self, rows: Array, moved: Array, change: Array, dtype: type, deadline: Deadline
    ) -> Array:
        """Return `H[rows, rows[moved]] @ change`, with the kernel's values in `dtype`. If the
        kernel holds its rows, the moved variables must have been in a block."""
        columns, (scales, points, outputs) = rows[moved], self.picks
        table, total = np.zeros((self.outputs, self.gram.shape[0])), np.zeros(len(rows))
        if held := self.gram.held:
            loops.add_rows(held.rows, held.slots, *self.picks, columns, change, table)
        elif len(scales):
            assert isinstance(self.gram, Gram)
            np.add.at(table, (outputs[:, columns], points[:, columns]), scales[:, columns] * change)
            used, wanted = np.flatnonzero(table.any(axis=0)), np.zeros(table.shape[1], dtype=bool)
            wanted[points.take(rows, axis=1)] = True
            needed = np.flatnonzero(wanted)
            weights = table[0, used] if self.outputs == 1 else table[:, used].T
            table[:, needed] = self.gram.partial_dot(needed, used, weights, dtype, deadline).T
        total[moved] = self.separable[columns] * change
        loops.add_picked(table, *self.picks, rows, total)
        if self.left.size:
            total += self.left[rows] @ (change @ self.right[columns])
        return total
