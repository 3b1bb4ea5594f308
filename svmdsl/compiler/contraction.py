"""Sums, minima and maxima of known arrays over some of their labels."""

from functools import reduce

import numpy as np
from scipy import sparse

from svmdsl.compiler.formulas import Deferred, is_pairwise
from svmdsl.compiler.kernels import kernel_sum
from svmdsl.compiler.known import ONE, WINDOW, Known, Leaf, Operation, evaluate, is_shifted, scalar
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.compiler.operations import apply, is_over_pairs, times
from svmdsl.compiler.symbolic import reduction, varies
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.shifted import as_dense


def total(node: Known, over: Labels) -> Known:
    """Return the node summed over these labels. Factors that use none of them are left outside the
    sum, and are not evaluated."""
    if not volume(over):
        return scalar(0)
    unused, factors = minus(over, node.labels), node.factors()
    inside = [each for each in factors if minus(each.labels, over) != each.labels]
    outside = [each for each in factors if each not in inside]
    count = scalar(volume(unused)) if unused else ONE
    return times(*outside, count, _contract(inside, minus(over, unused)) if inside else ONE)


def fold(function: str, node: Known, over: Labels) -> Known:
    """Reduce the node by a function of `IDENTITY`, over labels that the node uses."""
    return _deferred(function, node, over) or node.reduced(function, over)


def _deferred(function: str, node: Known, over: Labels) -> Known | None:
    """Return the reduction as a `Deferred` node, if it runs along the features of a function of two
    rows. Otherwise return None."""
    pair = minus(node.labels, over)
    if len(over) != 1 or len(pair) != 2 or node.is_deferred or not volume(node.labels):
        return None
    rows = [leaf for leaf in node.leaves() if over[0] in leaf.labels and len(leaf.labels) > 1]
    along = all(leaf.indices[-1] is over[0] for leaf in rows)
    if not (along and len(rows) > 1 and is_pairwise(node, *pair)):
        return None
    own = over[0].fresh()
    waiting = Deferred(function, (node.substituted({over[0]: own}),), None, own)
    if is_over_pairs(pair):
        return waiting
    return waiting.computed if volume(node.labels) > WINDOW else None


def _contract(inside: list[Known], over: Labels) -> Known:
    """Return the product of these factors summed over the labels, by the cheapest method that their
    storage allows."""
    if varies(*inside):
        return reduction("add", over, None, times(*inside))
    kept = minus(union(*(each.labels for each in inside)), over)
    if any(each.is_deferred for each in inside) and (found := kernel_sum(inside, over)):
        return total(*found)
    if waiting := _deferred("add", _unevaluated(inside), over):
        return waiting
    reserve(volume(kept))
    for shifted in filter(is_shifted, inside):
        rest = [each for each in inside if each is not shifted]
        return apply("subtract", *(total(times(*rest, e), over) for e in shifted.without_shift()))
    if len(over) == 1 and (quick := _sparse_product(inside, over[0])):
        return quick
    if not kept and len(over) == 2 and any(each.is_sparse for each in inside):
        return total(total(times(*inside), over[1:]), over[:1])
    if all(_is_at_hand(each) for each in inside):
        numbers = {label: number for number, label in enumerate(kept + over)}
        operands: list = []
        for each in inside:
            operands += [evaluate(each, each.labels), [numbers[label] for label in each.labels]]
        optimize = len(inside) > 1 and volume(numbers) > 4096
        return Leaf(np.asarray(np.einsum(*operands, range(len(kept)), optimize=optimize)), kept)
    return times(*inside).reduced("add", over)


def _unevaluated(parts: list[Known]) -> Known:
    """Return the lazy product of the parts. Those with the fewest labels, such as weights, are
    multiplied in last."""
    ordered = sorted(parts, key=lambda each: -len(each.labels))
    return reduce(lambda a, b: Operation("multiply", (a, b), None), ordered)


def _is_at_hand(node: Known) -> bool:
    """Return whether the node's entries are stored densely already, or are few enough to evaluate
    at once."""
    plain = isinstance(node, Leaf) and node.is_plain and not node.is_sparse
    return plain or volume(node.labels) <= WINDOW


def _as_rows(node: Known, along: Label) -> tuple[Array | sparse.csr_array, Labels]:
    """Return the node as a matrix with `along` for columns, and the labels of its rows."""
    others = minus(node.labels, (along,))
    if found := node.sparse_matrix():
        return (found[0] if found[2] is along else found[0].T.tocsr()), others
    return evaluate(node, (*others, along)).reshape(volume(others), along.size), others


def _sparse_product(inside: list[Known], along: Label) -> Leaf | None:
    """Sum the factors along a label as one matrix product, if one of them is a sparse matrix.
    Otherwise return None."""
    first = next((each for each in inside if each.sparse_matrix()), None)
    if first is None:
        return None
    rest = times(*(each for each in inside if each is not first))
    if set(first.labels) & set(rest.labels) - {along}:
        return None
    (left, rows), (right, columns) = _as_rows(first, along), _as_rows(rest, along)
    product = as_dense(left @ right.T)
    return Leaf(product.reshape(shape_of(rows + columns)), rows + columns)
