"""Solving for a Newton step in few products with the kernel.

Let B be the design, S the losses' curvature, and f the negative of the gradient. The step in the
coefficients is `(f - B.T @ S @ z) / ridge`, where z is the change that this step makes in the
scores. With Nyström's approximation for the kernel, that equation in z has a direct solution,
through the Hessian of the linear model whose features are the approximation's factor. The direct
solution is the start of conjugate gradients, and its preconditioner.
"""

from __future__ import annotations

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.held import MOST_HELD
from svmdsl.problem.operators.pairwise.nystrom import Nystrom
from svmdsl.problem.operators.pairwise.triangle import Triangle
from svmdsl.risk.design import stacked
from svmdsl.risk.losses import Curvature
from svmdsl.risk.methods.smooth_kernel.subspace import restricted
from svmdsl.risk.methods.systems import MOST_ITERATIONS, Hessian
from svmdsl.risk.risk import Risk

RANK, ITERATIONS = 4, 12
"""At first, the approximation's rank is so many times the square root of the number of points, so
that its Hessian costs about as much as one product. If a step takes so many iterations, or all
the steps twice as many, the rank is doubled, and then four times as many are allowed."""

OUTGROWN = 0.3
"""With a rank of this share of the points, a step costs about as much as with the whole kernel."""

RESIDUAL = 0.03
"""The share of Newton's decrement that conjugate gradients leaves."""

NOISY = 3e4
"""Single precision is too rough if the curvature magnifies the kernel's rounding so many times."""

KEPT = 200_000_000
"""The bytes of the kernel that are kept from product to product."""


class KernelSystem:
    """The source of the Newton steps for risks that have this kernel and so many outputs."""

    def __init__(self, gram: Gram, outputs: int, deadline: Deadline) -> None:
        self.gram, self.deadline, self.patience = gram, deadline, ITERATIONS
        self.rank = ceil(min(RANK * np.sqrt(size := gram.shape[0]) / outputs, MOST_HELD / size))
        self.highest = ceil(min(size / outputs, MOST_HELD / size, MOST_HELD**0.5 / outputs))
        self.low = Nystrom.of(gram, self.rank, deadline)
        self.tiles, self.spent = Triangle(gram.formula, gram.shape, np.float32, KEPT), 0
        self.is_outgrown = False
        """Whether the steps are slow, and a factorisation of the whole kernel would be quicker."""

    def step(self, risk: Risk, scores: list[Array], right: Array) -> Array:
        """Return the step at these scores, where the gradient is `-right`, and its image."""
        assert risk.kernel is not None
        exact = [cost.loss.curvature(z, 0.0) for cost, z in zip(risk.costs, scores, strict=True)]
        stiffness = sum(
            c.design.squares(h.diagonal) for c, h in zip(risk.costs, exact, strict=True)
        )
        noise = risk.kernel.magnitudes(stiffness / risk.ridge)[risk.weights].max()
        if (dtype := np.float64 if noise > NOISY else np.float32) is not self.tiles.dtype:
            self.tiles = Triangle(self.gram.formula, self.gram.shape, dtype, KEPT)
        if not self.gram.is_linear and self.gram.features is None:
            risk = through(self.tiles, risk)
        found, iterations = self._solved(risk, exact, right)
        self.spent += iterations
        if is_slow := iterations == self.patience or self.spent > 2 * self.patience:
            self.patience = min(4 * self.patience, MOST_ITERATIONS)
            self.is_outgrown = OUTGROWN * self.gram.shape[0] < min(2 * self.rank, self.highest)
        if is_slow and self.rank < self.highest and not self.is_outgrown:
            self.rank = min(2 * self.rank, self.highest)
            self.low = Nystrom.of(self.gram, self.rank, self.deadline)
        return found

    def _solved(self, risk: Risk, exact: list[Curvature], right: Array) -> tuple[Array, int]:
        """Return the step with its image, and the number of iterations."""
        own, low = risk.weights, self.low
        linear, rest = restricted(risk, low.factor), np.zeros(risk.width)
        design, features = (stacked([cost.design for cost in e.costs]) for e in (risk, linear))
        rest[own] = np.resize(low.rest, np.count_nonzero(own)) / risk.ridge[own]
        added = sum(pick.scale**2 * rest[pick.index] for pick in design.picks)
        ends = np.cumsum([len(each.diagonal) for each in exact])[:-1]
        softened = list(map(_softened, exact, np.split(added, ends)))
        divide = Hessian(linear, softened).factorised(np.zeros(linear.width)).divide

        def slopes(curvatures: list[Curvature], z: Array) -> Array:
            return np.concatenate(list(map(Curvature.times, curvatures, np.split(z, ends))))

        def direct(shift: Array, f: Array | float = 0, projected: Array | float = 0) -> list[Array]:
            """Return the step, the change in the scores and the change in the slopes, if the kernel
            is its approximation and the scores are also shifted by so much."""
            x = divide(projected - features.transposed_dot(slopes(softened, shift)))
            u = slopes(softened, z := features.dot(x) + shift)
            step = (f - design.transposed_dot(u)) / risk.ridge
            step[~own] = x[len(x) - np.count_nonzero(~own) :]
            return [step, z - added * u, u]

        projected = np.append(right[own].reshape(-1, len(low.rest)) @ low.factor, right[~own])
        step, z, _ = search = direct(design.dot(rest * right), right, projected)
        found = np.array([step, risk.image(step)])
        residual, size = design.dot(found[1]) - z, np.inf
        for taken in range(self.patience):
            _, z, u = guess = direct(residual)
            left = slopes(exact, residual) @ (residual - z)
            if not left > RESIDUAL * max(right @ found[1], 0) or self.deadline.passed:
                return found, taken
            size, last = residual @ u, size
            step, z, u = search = [a + size / last * b for a, b in zip(guess, search, strict=True)]
            product = z - design.dot(image := risk.image(step))
            if not (curvature := u @ product) > 0:  # The rounding of the kernel has taken over.
                return found, taken
            found += size / curvature * np.array([step, image])
            residual -= size / curvature * product
        return found, self.patience


def through(matrix: Any, risk: Risk) -> Risk:
    """Return the risk with this stand-in for its kernel, which need only multiply vectors."""
    return replace(risk, kernel=risk.kernel and replace(risk.kernel, gram=matrix))


def _softened(curvature: Curvature, added: Array) -> Curvature:
    """Return the curvature whose inverse has this added to its diagonal, by the formula of Sherman
    and Morrison. No score may be in two rows of the low-rank part."""
    share = 1 / (1 + added * curvature.diagonal)
    low_rank = (
        ((mix * share).tocsr(), weights / (1 + weights * (mix**2 @ (added * share))))
        for mix, weights in curvature.low_rank
    )
    return Curvature(share * curvature.diagonal, tuple(low_rank))
