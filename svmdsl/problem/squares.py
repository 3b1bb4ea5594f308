"""Sums of squares as the squared norms of affine vectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Dense, Operator, Sparse


def stacked(parts: Sequence[Expression]) -> Expression:
    """Affine expressions, one below the other."""
    if len(parts) == 1:
        return parts[0]
    widths = {name: block.shape[1] for part in parts for name, block in part.linear.items()}
    linear: dict[str, Operator] = {}
    for name, width in widths.items():
        blocks = [p.linear.get(name) or Sparse(sparse.csr_array((p.size, width))) for p in parts]
        if any(block.is_lazy for block in blocks):
            linear[name] = reduce(add, _placed(blocks))
            continue
        filled = sum(block.shape[0] for block in blocks if block.is_dense)
        if 2 * filled > sum(part.size for part in parts):
            linear[name] = Dense.of(np.vstack([block.dense() for block in blocks]))
        else:
            linear[name] = Sparse(sparse.vstack([block.sparse() for block in blocks], format="csr"))
    return Expression(np.concatenate([part.constant for part in parts]), linear)


def _placed(blocks: Sequence[Operator]) -> Iterator[Operator]:
    """Each block in its rows of the stack."""
    ends = np.cumsum([block.shape[0] for block in blocks])
    for block, end in zip(blocks, ends, strict=True):
        place = Sparse.selecting(np.arange(end - block.shape[0], end), ends[-1]).transposed()
        yield place @ (block if block.is_lazy else Sparse(block.sparse()))


def square_roots(squares: Expression) -> tuple[Expression, Array]:
    """e and ascending owners, with `‖e[owners == i]‖²` the sum of the squares in row i."""
    weights = sparse.hstack([each.weights.sparse() for each in squares.products], format="csr")
    weights.eliminate_zeros()
    roots = weights.sqrt().tocoo()
    factors = stacked([each.left for each in squares.products])
    return factors.take(roots.col).scaled(roots.data), roots.row
