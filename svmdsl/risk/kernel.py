"""Weights in a kernel's feature space, which are held as a coefficient for each mapped point."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.operators import Gram
from svmdsl.problem.operators.pairwise.held import HeldRows


@dataclass(frozen=True, eq=False)
class StoredGram:
    """A semidefinite matrix that is held whole, with those methods of `Gram` that risks use."""

    matrix: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def diagonal(self) -> Array:
        return self.matrix.diagonal()

    def dense(self) -> Array:
        return self.matrix

    def dot(self, x: Array, deadline: Deadline = NEVER) -> Array:
        return self.matrix @ x

    def entries(self, rows: Array, columns: Array) -> Array:
        return self.matrix[rows, columns]

    def tile(self, rows: Array, columns: Array) -> Array:
        return self.matrix[np.ix_(rows, columns)]

    @cached_property
    def held(self) -> HeldRows:
        return HeldRows(np.require(self.matrix, float, ["C", "W"]), np.arange(len(self.matrix)))

    def holding_rows(self, share: float = 1.0) -> StoredGram:
        return self


@dataclass(frozen=True, eq=False)
class KernelWeights:
    """The variables from `start` on that are coefficients, with a set for each output.

    A design does not see the coefficients a but their image K a, which holds the dot product of
    the weights with each point. So the design of a kernel model only picks entries, its transpose
    gives coefficients, and the dot product of two sets of weights is `a @ K @ b`.
    """

    gram: Gram | StoredGram
    start: int
    outputs: int
    deadline: Deadline = NEVER
    """A product with the kernel raises `TimeoutError` once this has passed."""

    @cached_property
    def columns(self) -> slice:
        """The places of the coefficients in x."""
        return slice(self.start, self.start + self.outputs * self.gram.shape[0])

    def held(self) -> KernelWeights:
        """Return the same weights with the kernel stored, for a method that takes many products."""
        return replace(self, gram=StoredGram(self.gram.dense()))

    def image(self, x: Array) -> Array:
        """Return x with each output's coefficients a replaced by `K @ a`."""
        image, coefficients = x.copy(), x[self.columns].reshape(self.outputs, -1).T
        if np.count_nonzero(coefficients):
            image[self.columns] = self.gram.dot(coefficients, self.deadline).T.ravel()
        return image

    def magnitudes(self, x: Array) -> Array:
        """Return the size of the terms in each entry of the image, for an estimate of its
        rounding."""
        sizes, roots = np.abs(x), np.sqrt(np.abs(self.gram.diagonal))
        terms = roots * x[self.columns].reshape(self.outputs, -1)
        sizes[self.columns] = (np.sqrt(np.vecdot(terms, terms))[:, None] * roots).ravel()
        return sizes

    def between(self, rows: sparse.csr_array, weights: Array) -> Array:
        """Return `rows @ diag(weights) @ K @ rows.T`, where the weights are constant within an
        output."""
        size, total = self.gram.shape[0], np.zeros((rows.shape[0], rows.shape[0]))
        for first in range(self.start, self.columns.stop, size):
            own = rows[:, first : first + size]
            used = np.unique(own.indices)
            own = own[:, used]
            total += (weights[first] * own) @ (own @ self.gram.tile(used, used)).T
        return total
