"""The rows B at which a loss is curved, and their part `B.T @ diag(s) @ B` of the Hessian."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense, chunks
from svmdsl.risk.design import Design
from svmdsl.risk.losses.base import renumbered

SPARSE_COST, NARROW_COST, CALL_COST = 100, 10, 1e6
"""In multiplications of large dense matrices: one in a product of sparse matrices, one in a product
of narrow dense ones, and the Python around a step."""

SPARSE_CALLS = 40
"""A product of sparse matrices has as much Python around it as so many steps have."""

CHUNK = 1 << 18
"""Entries of B that are formed at once, so that they stay in the cache."""


@dataclass(frozen=True, eq=False)
class Curved:
    """Some rows of B, which are those of `design` or of `mix @ design`, and their weights s."""

    whole: Design
    rows: Array
    weights: Array
    mix: sparse.csr_array | None = None

    @cached_property
    def design(self) -> Design:
        """The `rows` of the whole design."""
        return self.whole.take(self.rows)

    def slopes(self, z: Array) -> Array:
        """Return the change in the loss's slopes for this change in the scores of `design`."""
        return self.weights * z if self.mix is None else self.weights * (self.mix @ z) @ self.mix

    @property
    def entries(self) -> float:
        """About how many entries of a row are not 0."""
        design = self.whole
        lengths = (p.features.row_length * len(p.picks) for p in design.products)
        mixed = 1 if self.mix is None else self.mix.nnz / self.mix.shape[0]
        return min(mixed * (sum(lengths) + len(design.picks)), design.shape[1])

    @property
    def is_sparse(self) -> bool:
        height, width = len(self.weights), self.whole.shape[1]
        return height * (width**2 - SPARSE_COST * self.entries**2) > SPARSE_CALLS * CALL_COST

    @cached_property
    def _has_blocks(self) -> bool:
        """Whether each row has the dense features of just one of several outputs, as a softmax's
        scores have."""
        if self.mix is not None or len(self.whole.products) != 1 or self.whole.is_sparse:
            return False
        (product,) = self.whole.products
        return len(product.picks) == 1 < product.outputs and bool(self.weights.min() > 0)

    @property
    def work(self) -> float:
        """The work of `gram`."""
        cost = NARROW_COST if self._has_blocks else SPARSE_COST
        return len(self.weights) * min(cost * self.entries**2, self.whole.shape[1] ** 2)

    def matrix(self) -> Any:
        """Return B."""
        if self.mix is None:
            return self.design.sparse() if self.is_sparse else self.design.dense()
        return self.mix @ self.design.sparse() if self.is_sparse else self.design.mixed(self.mix)

    def gram(self) -> Array:
        """Return `B.T @ diag(s) @ B`."""
        if self._has_blocks:
            return self._gram_in_blocks()
        if self.is_sparse:
            rows = self.matrix()
            return as_dense(rows.T @ (rows * self.weights[:, None]))
        width, roots = self.whole.shape[1], np.sqrt(np.abs(self.weights))
        has_both_signs = self.weights.min() < 0 < self.weights.max()
        total = np.zeros((width, width))
        for part in chunks(len(roots), 1, max(CHUNK // width, width)):
            if self.mix is None:
                rows = self.whole.weighted_rows(self.rows[part], roots[part])
            else:
                rows = self.design.mixed(self.mix[part])
                rows *= roots[part, None]
            total += rows.T @ (rows * np.sign(self.weights[part, None]) if has_both_signs else rows)
        return -total if self.weights.max() <= 0 else total

    def _gram_in_blocks(self) -> Array:
        """Return the Gram matrix from a block for each output, and a border for the picks."""
        design, (product,) = self.design, self.design.products
        total, features = np.zeros((design.shape[1],) * 2), product.features.dense()
        for output, weights in enumerate(product.gathered(self.weights, 2).T):
            first = product.start + output * features.shape[1]
            own = slice(first, first + features.shape[1])
            rows = features * np.sqrt(weights)[:, None]
            total[own, own] = rows.T @ rows
        for pick in design.picks:
            used, places = renumbered(pick.places)
            entries = pick.scale * self.weights, (places, np.arange(len(places)))
            mix = sparse.coo_array(entries, (len(used), len(places)))
            total[used] += design.mixed(mix)
            total[:, used] += replace(design, picks=()).mixed(mix).T
        return total
