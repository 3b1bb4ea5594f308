"""Sums, minima and maxima of known arrays over some of their labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.known import (
    WINDOW,
    Known,
    Leaf,
    Operation,
    evaluate,
    factors,
    in_window,
    scalar,
    sparse_matrix,
    times,
    windows,
)
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve

MAX_WORK = 10**11
"""Terms in any one sum."""

IDENTITY = {"add": 0.0, "maximum": -np.inf, "minimum": np.inf}


def total(node: Known, over: Labels) -> Known:
    """The sum over these labels. Factors that do not use them stay outside, unevaluated."""
    if not volume(over):
        return scalar(0)
    unused = minus(over, node.labels)
    over = minus(over, unused)
    inside = [each for each in factors(node) if minus(each.labels, over) != each.labels]
    outside = [each for each in factors(node) if each not in inside]
    if unused:
        outside.append(scalar(volume(unused)))
    return times(*outside, _contract(inside, over)) if inside else times(*outside)


def fold(function: str, node: Known, over: Labels) -> Leaf:
    """`add`, `maximum` or `minimum` over labels that the node uses, a window at a time."""
    kept = minus(node.labels, over)
    order = kept + over
    reserve(volume(kept))
    if volume(order) > MAX_WORK:
        raise SvmError(f"this takes {volume(order):,} steps, and the limit is {MAX_WORK:,}")
    ufunc, result = getattr(np, function), np.full(shape_of(kept), IDENTITY[function])
    for window in windows(order):
        part = ufunc.reduce(in_window(node, order, window), tuple(range(len(kept), len(order))))
        place = tuple(window[label] for label in kept)
        result[place] = ufunc(result[place], part)
    return Leaf(result, kept)


def _contract(inside: list[Known], over: Labels) -> Known:
    kept = minus(union(*(each.labels for each in inside)), over)
    reserve(volume(kept))
    if len(over) == 1:
        quick = _squared_distances(inside, over[0]) or _sparse_product(inside, over[0])
        if quick:
            return quick
    elif not kept and len(over) == 2 and any(each.is_sparse for each in inside):
        return total(total(times(*inside), over[1:]), over[:1])
    if all(_is_at_hand(each) for each in inside):
        numbers = {label: number for number, label in enumerate(kept + over)}
        operands: list = []
        for each in inside:
            operands += [evaluate(each, each.labels), [numbers[label] for label in each.labels]]
        optimize = len(inside) > 1 and volume(numbers) > 4096
        return Leaf(np.asarray(np.einsum(*operands, range(len(kept)), optimize=optimize)), kept)
    return fold("add", times(*inside), over)


def _is_at_hand(node: Known) -> bool:
    plain = isinstance(node, Leaf) and node.is_plain and not node.is_sparse
    return plain or volume(node.labels) <= WINDOW


def _as_rows(node: Known, along: Label) -> tuple[Array | sparse.csr_array, Labels]:
    """The node as a matrix with `along` for columns, and the labels of its rows."""
    others = minus(node.labels, (along,))
    if found := sparse_matrix(node):
        return (found[0] if found[2] is along else found[0].T.tocsr()), others
    return evaluate(node, (*others, along)).reshape(volume(others), along.size), others


def _sparse_product(inside: list[Known], along: Label) -> Leaf | None:
    """A sparse matrix times the other factors, as one matrix product."""
    first = next((each for each in inside if each.is_sparse and sparse_matrix(each)), None)
    if first is None:
        return None
    rest = times(*(each for each in inside if each is not first))
    if set(first.labels) & set(rest.labels) - {along}:
        return None
    (left, rows), (right, columns) = _as_rows(first, along), _as_rows(rest, along)
    product: Any = left @ right.T
    product = product.toarray() if sparse.issparse(product) else product
    return Leaf(product.reshape(shape_of(rows + columns)), rows + columns)


def _squared_distances(inside: list[Known], along: Label) -> Leaf | None:
    """Σ (p - q)² for every pair of rows p and q, with no array over all three axes."""
    match inside:
        case [Operation("square", (Operation("subtract", (p, q)),))]:
            if set(p.labels) & set(q.labels) != {along} or min(len(p.labels), len(q.labels)) < 2:
                return None
        case _:
            return None
    from scipy.spatial.distance import cdist

    (left, rows), (right, columns) = _as_rows(p, along), _as_rows(q, along)
    if sparse.issparse(left) or sparse.issparse(right):
        distances = _sparse_distances(sparse.csr_array(left), sparse.csr_array(right))
    else:
        distances = cdist(left, right, "sqeuclidean")
    return Leaf(distances.reshape(shape_of(rows + columns)), rows + columns)


def _sparse_distances(left: sparse.csr_array, right: sparse.csr_array) -> Array:
    """‖p‖² + ‖q‖² - 2 p·q loses the digits of a column far from zero, so it is kept for columns
    that are mostly zero, and the pairs where it still cancels are subtracted one by one."""
    from scipy.spatial.distance import cdist

    filled = sum(np.bincount(m.indices, minlength=m.shape[1]) for m in (left, right))
    full = filled > (left.shape[0] + right.shape[0]) / 4
    distances = cdist(left[:, full].toarray(), right[:, full].toarray(), "sqeuclidean")
    left, right = left[:, ~full], right[:, ~full]
    left_norms, right_norms = left.power(2).sum(axis=1), right.power(2).sum(axis=1)
    step, columns = max(1, WINDOW // max(1, right.shape[0])), right.T.tocsr()
    for at in range(0, left.shape[0], step):
        rows = slice(at, at + step)
        sizes = left_norms[rows, None] + right_norms
        part = sizes - 2 * (left[rows] @ columns).toarray()
        down, across = np.nonzero(part < 1e-3 * sizes)
        part[down, across] = (left[at + down] - right[across]).power(2).sum(axis=1)
        distances[rows] += part
    return distances
