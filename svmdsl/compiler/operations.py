"""Arithmetic on known arrays, entry by entry. A result is evaluated at once unless it is large."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.signs import ZERO
from svmdsl.compiler.known import ONE, WINDOW, Known, Leaf, Operation, evaluate, is_shifted, scalar
from svmdsl.compiler.labels import Label, Labels, volume
from svmdsl.errors import Span
from svmdsl.problem import Array
from svmdsl.problem.operators.pairwise.formula import GUARDED


@dataclass(eq=False)
class Total(Leaf):
    """A single number that is a sum of terms. `error` bounds the rounding error in those terms."""

    error: Any = 0.0


def apply(function: Atom | str, *operands: Known, span: Span | None = None) -> Known:
    """Apply a function to the operands, entry by entry. The result stays lazy if evaluating it
    would make a sparse matrix dense or hold a number for each pair of rows."""
    first = operands[0]
    if isinstance(first, Leaf) and first.is_sparse and len(operands) == 1 and _keeps_zero(function):

        def of(values: Array) -> Array:
            entries = (Label(len(values)),)
            return Operation(function, (Leaf(values, entries),), span).in_window(entries, {})

        if is_shifted(first):
            return Leaf(first.array.mapped(of), first.indices)
        matrix = first.array.copy()
        matrix.data = of(matrix.data)
        return Leaf(matrix, first.indices)
    if function == "subtract" and is_shifted(first) and is_shifted(second := operands[1]):
        (p, s), (q, t) = first.without_shift(), second.without_shift()
        if s.indices == t.indices and np.array_equal(s.array, t.array):
            operands = p, q
    node = Operation(function, operands, span)
    is_lazy = node.is_sparse or node.is_deferred or is_over_pairs(node.labels)
    return node if is_lazy else node.settled()


def _keeps_zero(function: Atom | str) -> bool:
    return function == "square" if isinstance(function, str) else function.sign([ZERO]) == ZERO


def masked(holds: Known, node: Known, span: Span) -> Known:
    """Return an array that equals the node where `holds` is true, and is 0 elsewhere. The node need
    have no value at those other entries."""
    if isinstance(node, Leaf):
        return apply("where", holds, node, scalar(0))
    return Operation(GUARDED, (holds, node), span)


def is_over_pairs(labels: Labels) -> bool:
    """Return whether an array with these labels is large, or else runs along one axis twice."""
    axes = [label.axis for label in labels if label.axis]
    return len(labels) > 1 and (volume(labels) > WINDOW or len(set(axes)) < len(axes))


def rounding(numbers: Array) -> Array:
    """Return how far each float may lie from the number that the user meant. Whole numbers are
    exact."""
    return np.where(numbers == np.round(numbers), 0.0, np.finfo(float).eps * abs(numbers))


def cancelled(total: Array, error: Array) -> tuple[Array, Array]:
    """Return a sum and its rounding error, with both set to 0 wherever the sum is smaller than that
    error, as `0.3 - 0.1 - 0.2` is."""
    stands = ~(abs(total) <= error)
    return np.where(stands, total, 0.0), error * stands


def added(function: str, left: Known, right: Known, span: Span) -> Known:
    """Add or subtract two arrays. A single number that cancels to within its rounding error becomes
    0."""
    result = apply(function, left, right, span=span)
    if result.labels:
        return result
    a, b = (e.error if isinstance(e, Total) else rounding(evaluate(e, ())) for e in (left, right))
    total, error = cancelled(evaluate(result, ()), a + b)
    return Total(total, (), error)


def times(*operands: Known, span: Span | None = None) -> Known:
    """Return the product of the operands, entry by entry."""
    product: Known = ONE
    for operand in operands:
        if operand is not ONE:
            product = operand if product is ONE else apply("multiply", product, operand, span=span)
    return product
