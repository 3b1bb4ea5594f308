"""Solving for a Newton step, where the Hessian is a diagonal plus `B.T @ diag(s) @ B`.

B has a row for each score at which a loss is curved. The system is solved in the variables, in
those rows, or by conjugate gradients, whichever is estimated to cost least.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.risk.losses import Curvature
from svmdsl.risk.methods import by_outputs
from svmdsl.risk.methods.curved import CALL_COST, SPARSE_COST, Curved
from svmdsl.risk.methods.factors import Division, factorised
from svmdsl.risk.risk import Risk

PRODUCT_COST = 20
"""A multiplication in a product with a vector costs as much as so many in a product of matrices."""

KINKED_ITERATIONS, MOST_ITERATIONS = 200, 1000
"""How long conjugate gradients is expected to take where a loss has kinks, and may take."""

LONGEST = 5e10
"""No factorisation may cost more, since neither Ctrl-C nor the time limit can stop one."""

RESIDUAL = 1e-2
"""The share of the gradient that conjugate gradients leaves."""

CANCELLED = 1e-10
"""A Hessian is formed afresh if taking scores out of it has left only this share of an entry of its
diagonal, since the rest is then mostly rounding."""


@dataclass(frozen=True, eq=False)
class Solver:
    """Division by a Hessian, and a quick estimate of that, which is exact if it is factorised."""

    divide: Division
    estimate: Division

    def updated(self, step: Array, change: Array, risk: Risk) -> Solver:
        """Return the BFGS update, for a step that made this change in the gradient."""
        along, image = risk.image(step), risk.image(change)
        if not (curvature := float(change @ along)) > 0:
            return self

        def divide(right: Array) -> Array:
            share = right @ along / curvature
            inner = self.divide(right - share * change)
            return inner + (share - inner @ image / curvature) * step

        return Solver(divide, divide)


class Hessian:
    """The Hessian of a risk in which each loss has this curvature.

    If the `last` Hessian was formed, and few of its scores have changed their curvature, this
    one is held as that matrix plus the change.
    """

    def __init__(
        self, risk: Risk, curvatures: Sequence[Curvature], last: Hessian | None = None
    ) -> None:
        self.risk, self.diagonal, self.parts = risk, risk.ridge.copy(), list[Curved]()
        self.curvatures, self.products = curvatures, 0
        self.formed: Array | None = None
        self.largest = self.diagonal
        """The largest that each entry of the diagonal has been since it was formed afresh."""
        if last and last.formed is not None and (changes := _few_changes(last, curvatures)):
            self.diagonal, self.formed, curvatures = 0 * self.diagonal, last.formed, changes
            self.largest = last.largest
        self.of_costs: list[list[Curved]] = []
        for cost, curvature in zip(risk.costs, curvatures, strict=True):
            design, first = cost.design, len(self.parts)
            if len(rows := np.flatnonzero(curvature.diagonal != 0)):
                design = cost.design.pruned(rows)
                if risk.is_penalty(replace(cost, design=design)):
                    self.diagonal = self.diagonal + design.squares(curvature.diagonal)
                else:
                    self.parts.append(Curved(design, rows, curvature.diagonal[rows]))
            for mix, weights in curvature.low_rank:
                if mix.nnz:
                    own = np.flatnonzero(np.bincount(mix.indices) > 0)
                    whole = design if np.array_equal(own, rows) else cost.design.pruned(own)
                    mix = mix if len(own) == mix.shape[1] else mix[:, own]
                    self.parts.append(Curved(whole, own, weights, mix))
            self.of_costs.append(self.parts[first:])

    def solver(self, damping: Array, deadline: Deadline) -> Solver:
        """Return division by this matrix of rounded kinks, with the damping on its diagonal."""
        stored = sum(p.whole.stored * len(p.rows) / p.whole.shape[0] for p in self.parts)
        iterating = min(KINKED_ITERATIONS * product_work(self.risk, stored), LONGEST)
        if self.formed is None and iterating < min(self.work):
            return self.iterative(damping, deadline)
        return self.factorised(damping)

    def factorised(self, damping: Array) -> Solver:
        """Return division by the damped matrix, through the cheaper of its factorisations."""
        in_variables, in_rows = self.work
        divide = (self._in_variables if in_variables <= in_rows else self._in_rows)(damping)
        return Solver(divide, divide)

    @cached_property
    def work(self) -> tuple[float, float]:
        """The work of a factorisation in the variables, and of one in the curved rows."""
        risk, width, parts = self.risk, self.risk.width, self.parts
        height = sum(len(part.weights) for part in parts)
        flat = np.count_nonzero(self.diagonal == 0)
        entries = sum(len(part.weights) * part.entries for part in parts)
        formed = sum(part.work for part in parts)
        between = min(SPARSE_COST * entries**2 / max(width, 1) ** 0.5 / 8, height**2 * width)
        in_variables = np.inf if risk.kernel else formed + width**3 / 3
        in_rows = CALL_COST + (0 if risk.kernel else between) + (height + flat) ** 3 / 3
        return in_variables, in_rows if self.formed is None else np.inf

    def times(self, image: Array) -> Array:
        """Return the product of the matrix, less its `diagonal`, with the vector of this image.
        Parts that have the same rows share their products with the features."""
        terms, self.products = [], self.products + 1
        for _, (first, *others) in groupby(self.parts, lambda part: part.whole):
            z = first.design.dot(image)
            u = sum((part.slopes(z) for part in others), first.slopes(z))
            terms.append(first.design.transposed_dot(u))
        return sum(terms[1:], terms[0]) if terms else np.zeros(self.risk.width)

    def dense(self) -> Array:
        """Return the matrix."""
        total = np.zeros((self.risk.width,) * 2) if self.formed is None else self.formed.copy()
        total.flat[:: len(total) + 1] += self.diagonal
        for cost, parts in zip(self.risk.costs, self.of_costs, strict=True):
            if together := [part for part in parts if part.suits_outputs]:
                by_outputs.add_gram(cost.design, together, total)
            for part in (part for part in parts if not part.suits_outputs):
                part.add_gram(total)
        return total

    def _in_variables(self, damping: Array) -> Division:
        is_update, self.formed = self.formed is not None, self.dense()
        if is_update and np.any(self.formed.diagonal() + damping < CANCELLED * self.largest):
            self.formed, self.largest = Hessian(self.risk, self.curvatures).dense(), self.risk.ridge
        self.largest = np.maximum(self.largest, self.formed.diagonal())
        return factorised(self.formed, damping)

    def _in_rows(self, damping: Array) -> Division:
        """By Woodbury's identity. The variables with no curvature of their own form a border."""
        risk, flat = self.risk, np.flatnonzero(self.diagonal == 0)
        diagonal = self.diagonal + damping
        inverse = np.divide(1, diagonal, out=np.zeros(risk.width), where=self.diagonal > 0)
        blocks = [part.matrix() for part in self.parts] or [np.zeros((0, risk.width))]
        weights = np.concatenate([[], *(part.weights for part in self.parts)])
        roots = np.sqrt(np.abs(weights))[:, None]
        if risk.kernel or 4 * sum(each.size for each in blocks) < len(weights) * risk.width:
            rows = sparse.csr_array(sparse.vstack(list(map(sparse.csr_array, blocks))) * roots)
        else:
            rows = np.vstack(list(map(as_dense, blocks))) if blocks[1:] else as_dense(blocks[0])
            rows *= roots
        plain = rows * np.sqrt(inverse * ~risk.weights if risk.kernel else inverse)
        matrix = as_dense(plain @ plain.T)
        if risk.kernel:
            matrix += risk.kernel.between(rows, inverse)
        matrix[np.diag_indices_from(matrix)] += np.sign(weights)
        by_rows, border = factorised(matrix, 0, all(weights > 0)), as_dense(rows[:, flat])
        spread = by_rows(border)
        by_border = factorised(border.T @ spread, diagonal[flat])

        def solved(right: Array) -> Array:
            inner = by_rows(rows @ risk.image(inverse * right))
            shifts = by_border(right[flat] - inner @ border)
            step = inverse * (right - (inner + spread @ shifts) @ rows)
            step[flat] = shifts
            return step

        return solved

    def iterative(
        self,
        damping: Array,
        deadline: Deadline,
        residual: float = RESIDUAL,
        share: float = 1.0,
        most: float = np.inf,
    ) -> Solver:
        """Return division by conjugate gradients, in the dot product of the kernel if there is one.
        It leaves the share `residual` of the gradient, unless that takes over the `most` products.
        The preconditioner is the diagonal, in which the rows count only for this `share`."""
        risk, diagonal, scale = self.risk, self.diagonal + damping, np.zeros(self.risk.width)
        for part in self.parts:
            if part.mix is None:
                scale += part.design.squares(part.weights)
            elif part.weights.min() > 0:
                scale += part.design.squares(part.weights @ part.mix**2)
        scale = diagonal + share * scale
        scale = np.where(risk.weights, diagonal, scale) if risk.kernel else scale
        scale[scale == 0] = 1

        def solved(right: Array) -> Array:
            rest, (step, direction, guess) = right.copy(), np.zeros((3, len(right)))
            along = np.zeros(len(right)) if risk.kernel else direction
            size = first = np.inf
            for _ in range(int(min(most, MOST_ITERATIONS))):
                image = risk.image(np.divide(rest, scale, out=guess))
                size, last = float(rest @ image), size
                first = size if first == np.inf else first
                if not size > residual**2 * first or deadline.passed:
                    break
                # The vectors may be long, so they are updated in place, with `guess` as spare room.
                if risk.kernel:
                    along = image + size / last * along
                direction *= size / last
                direction += guess
                product = self.times(along)
                product += np.multiply(diagonal, direction, out=guess)
                if not (curvature := float(product @ along)) > 0:  # It has underflowed.
                    break
                step += np.multiply(direction, size / curvature, out=guess)
                rest -= np.multiply(product, size / curvature, out=guess)
            return step

        return Solver(solved, lambda right: right / scale)


def product_work(risk: Risk, stored: float) -> float:
    """Return the work of a product with a Hessian whose rows hold so many numbers."""
    kernel = risk.kernel.gram.shape[0] ** 2 * risk.kernel.outputs if risk.kernel else 0
    return CALL_COST + PRODUCT_COST * (2 * (stored + risk.width) + kernel / 2)


def _few_changes(last: Hessian, curvatures: Sequence[Curvature]) -> list[Curvature] | None:
    """Return the changes in the curvatures, if adding those up saves much work."""
    pairs = list(zip(curvatures, last.curvatures, strict=True))
    curved = sum(np.count_nonzero(new.diagonal != 0) for new, _ in pairs)
    changed = sum(np.count_nonzero(new.diagonal != old.diagonal) for new, old in pairs)
    return None if changed > curved / 2 else [new.less(old) for new, old in pairs]
