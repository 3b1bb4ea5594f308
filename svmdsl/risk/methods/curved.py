"""The rows B at which a loss is curved, and their part `B.T @ diag(s) @ B` of the Hessian."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.risk.design import Design

SPARSE_COST, GATHER_COST, ENTRY_COST, CALL_COST = 100, 100, 2000, 1e6
"""In multiplications of large dense matrices: one in a product of sparse matrices, copying and
scaling a number, making and sorting an entry of a sparse matrix, and the Python around a step."""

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
    def _mixed(self) -> float:
        """How many scores an average row adds up."""
        return 1 if self.mix is None else self.mix.nnz / self.mix.shape[0]

    @property
    def entries(self) -> float:
        """About how many entries of a row are not 0."""
        design = self.whole
        lengths = (p.features.row_length * len(p.picks) for p in design.products)
        return min(self._mixed * (sum(lengths) + len(design.picks)), design.shape[1])

    @property
    def is_sparse(self) -> bool:
        height, width = len(self.weights), self.whole.shape[1]
        return height * (width**2 - SPARSE_COST * self.entries**2) > SPARSE_CALLS * CALL_COST

    @cached_property
    def _work_by_outputs(self) -> float:
        """The work of `by_outputs.add_gram`, which takes dense features with several outputs."""
        products = self.whole.products
        outputs = sum(each.outputs for each in products)
        is_dense = all(isinstance(each.features.matrix, np.ndarray) for each in products)
        if outputs < 2 or not is_dense:
            return np.inf
        length = sum(each.outputs * each.features.row_length for each in products) / outputs
        read = min(self._mixed * max(len(each.picks) for each in products), outputs)
        pairs = outputs if read < 2 else outputs**2 / 2
        each = read * (read + 1) / 2 * (length**2 + GATHER_COST * length + ENTRY_COST)
        return len(self.weights) * each + CALL_COST * (SPARSE_CALLS + pairs)

    @cached_property
    def _work_whole(self) -> float:
        return len(self.weights) * min(SPARSE_COST * self.entries**2, self.whole.shape[1] ** 2)

    @property
    def suits_outputs(self) -> bool:
        """Whether the Gram matrix is quicker to form for one pair of outputs at a time."""
        return self._work_by_outputs < self._work_whole

    @property
    def work(self) -> float:
        """The work of forming the Gram matrix."""
        return min(self._work_by_outputs, self._work_whole)

    def matrix(self) -> Any:
        """Return B."""
        if self.mix is None:
            return self.design.sparse() if self.is_sparse else self.design.dense()
        return self.mix @ self.design.sparse() if self.is_sparse else self.design.mixed(self.mix)

    def add_gram(self, total: Array) -> None:
        """Add `B.T @ diag(s) @ B` to the total."""
        if self.is_sparse:
            total += weighted_gram(self.matrix(), self.weights).toarray()
            return
        width, roots = self.whole.shape[1], np.sqrt(np.abs(self.weights))
        has_both_signs = self.weights.min() < 0 < self.weights.max()
        add = np.subtract if self.weights.max() <= 0 else np.add
        for part in chunks(len(roots), 1, max(CHUNK // width, width)):
            if self.mix is None:
                rows = self.whole.weighted_rows(self.rows[part], roots[part])
            else:
                rows = self.design.mixed(self.mix[part])
                rows *= roots[part, None]
            signed = rows * np.sign(self.weights[part, None]) if has_both_signs else rows
            add(total, rows.T @ signed, out=total)


def weighted_gram(rows: sparse.csr_array, weights: Array) -> sparse.csr_array:
    """Return `rows.T @ diag(weights) @ rows`. SciPy would scale the rows in another format."""
    columns = rows.T.tocsr()
    columns.data *= weights[columns.indices]
    return columns @ rows
