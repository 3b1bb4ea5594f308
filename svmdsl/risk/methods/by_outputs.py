"""The Gram matrix of dense rows that each read only a few outputs' weights, as those of a model of
several classes do. It is formed a block at a time, for each pair of outputs.

The rows are `S @ diag(X, X, ...)`, where S is sparse and picks from the products of the features X
with each output's weights. So a block of the Gram matrix is `X.T @ M @ X`, where M is that block of
`S.T @ diag(s) @ S`. M has at most one entry for each example, however many rows read it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from svmdsl.problem import Array
from svmdsl.risk.design import Design, Pick
from svmdsl.risk.losses.base import renumbered
from svmdsl.risk.methods.curved import Curved, weighted_gram


def add_gram(design: Design, parts: Sequence[Curved], total: Array) -> None:
    """Add to the total the Gram matrices of these parts, which are of this design's scores."""
    picked, blocks = _picked(design)
    stack = [_mixed(part, picked.take(part.rows).sparse()) for part in parts]
    rows = sparse.vstack(stack, "csr") if stack[1:] else stack[0]
    inner = weighted_gram(rows, np.concatenate([part.weights for part in parts])).tocoo()
    height = picked.shape[1] // len(blocks)
    (down, first), (across, second) = (np.divmod(each, height) for each in inner.coords)
    pairs = np.where(down <= across, down * len(blocks) + across, len(blocks) ** 2)
    counts = np.bincount(pairs)
    order = np.argsort(pairs.astype(np.min_scalar_type(len(counts))), kind="stable")
    starts = np.cumsum(counts) - counts
    for pair in np.flatnonzero(counts[: len(blocks) ** 2]):
        own = order[starts[pair] : starts[pair] + counts[pair]]
        (these, left), (those, right) = (blocks[k] for k in divmod(pair, len(blocks)))
        block = _between(left, first[own], inner.data[own], right, second[own])
        total[these, those] += block
        if pair % (len(blocks) + 1):
            total[those, these] += block.T
    for part in parts if design.picks else ():
        _add_border(part, Design(design.shape, design.picks), total)


def _picked(design: Design) -> tuple[Design, list[tuple[slice, Array]]]:
    """Return S, and for each of its runs of columns, the variables and features of that output."""
    height = max(each.features.matrix.shape[0] for each in design.products)
    picks, blocks = [], list[tuple[slice, Array]]()
    for each in design.products:
        features = each.features.dense()
        for pick in each.picks:
            examples, outputs = np.divmod(pick.places, each.outputs)
            picks.append(Pick(pick.scale, (len(blocks) + outputs) * height + examples))
        firsts = range(each.start, each.columns.stop, features.shape[1])
        blocks += [(slice(first, first + features.shape[1]), features) for first in firsts]
    return Design((design.shape[0], len(blocks) * height), tuple(picks)), blocks


def _mixed(part: Curved, rows: sparse.csr_array) -> sparse.csr_array:
    return rows if part.mix is None else part.mix @ rows


def _between(left: Array, first: Array, weights: Array, right: Array, second: Array) -> Array:
    """Return `left[first].T @ diag(weights) @ right[second]`, in half the work if that is the
    square of one matrix."""
    rows, is_square = left[first], left is right and np.array_equal(first, second)
    if is_square and not weights.min() < 0 < weights.max():
        rows *= np.sqrt(np.abs(weights))[:, None]
        return np.sign(weights[0]) * (rows.T @ rows)
    rows *= weights[:, None]
    return rows.T @ right[second]


def _add_border(part: Curved, picks: Design, total: Array) -> None:
    """Add the terms of the part's Gram matrix that have the design's picks, such as intercepts."""
    columns = _mixed(part, picks.take(part.rows).sparse())
    if not len(used := renumbered(columns.indices[columns.data != 0])[0]):
        return
    mix = ((columns := columns[:, used]) * part.weights[:, None]).T
    border = part.design.mixed(mix if part.mix is None else mix @ part.mix)
    border[:, used] -= (mix @ columns).toarray() / 2
    total[used] += border
    total[:, used] += border.T
