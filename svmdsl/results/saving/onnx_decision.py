"""A traced decision as nodes of an ONNX graph."""

from string import ascii_letters
from typing import Any

import numpy as np

from svmdsl.compiler.known import ONE, Known, Operation
from svmdsl.compiler.labels import Labels, minus, shape_of, volume
from svmdsl.compiler.operations import times
from svmdsl.compiler.symbolic import ROWS, Entries, Reduction, varies
from svmdsl.compiler.tracing import as_distance, factored
from svmdsl.errors import SvmError
from svmdsl.problem.operators.pairwise.metrics import CANCELLED
from svmdsl.results.decisions import DecisionFunction
from svmdsl.results.saving.onnx_graph import Tensor
from svmdsl.results.saving.traced import traced

_CLOSE_PAIRS = 64
"""A block of rows is sized as if one pair of rows in this many had to be subtracted directly."""


def columns(function: DecisionFunction, points: Tensor) -> Tensor:
    """Return the function's values at the points, as a matrix with a row for each."""
    found = []
    for node, labels in traced(function):
        values = _written(node, (ROWS, *labels), points)
        if not {ROWS, *labels} <= {*node.labels}:
            values = values + points.take(0, 1).reshape(-1, *[1] * len(labels)) * _zeros(labels)
        found.append(values.reshape(-1, volume(labels)))
    return points.graph.beside(found)


def _written(node: Known, order: Labels, points: Tensor) -> Any:
    """Return the node with its axes in this order, and length 1 on each label that it does not use.
    A node that depends on the new row gives a tensor, and any other an array."""
    if not varies(node):
        points.graph.reserve(volume(node.labels))
        return np.asarray(node.in_window(order, {}), float)
    if isinstance(node, Entries):
        return points.take(node.places.in_window(order[1:], {}), 1)
    assert isinstance(node, Operation)
    atom = node.function
    if isinstance(node, Reduction):
        own = tuple(label for label in order if label in node.labels)
        found = _sum(node, own, points) if atom == "add" else _reduced(node, own, points)
        return found.reshape(-1, *(label.size if label in own else 1 for label in order[1:]))
    function = getattr(np, atom) if isinstance(atom, str) else atom.for_export()
    return _applied(function, [_written(each, order, points) for each in node.operands], node)


def _applied(function: Any, arguments: list[Any], node: Operation) -> Tensor:
    """Call an atom's function on tensors, or refuse the atom by name if ONNX cannot hold it."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (TypeError, AttributeError, NotImplementedError):
        name = getattr(node.function, "written", "") or getattr(node.function, "name", "this")
        message = f"ONNX cannot hold {name} of a value that depends on the new row"
        raise SvmError(message, node.span, help="predict with svmdsl predict instead") from None


def _zeros(labels: Labels) -> Any:
    return np.zeros(shape_of(labels))


def _reduced(node: Reduction, own: Labels, points: Tensor) -> Tensor:
    """Write an atom's reduction, with the entries that it reduces on one last axis."""
    body, *settings = node.operands
    entries = _written(body, (*own, *node.over), points)
    if not {*node.over} <= {*body.labels}:
        entries = entries + _zeros(node.over)
    entries = entries.reshape(-1, *entries.shape[1 : len(own)], volume(node.over))
    assert not isinstance(node.function, str)
    arguments = [entries, *(_written(each, own, points) for each in settings)]
    return _applied(node.function.reduced_for_export, arguments, node)


def _sum(node: Reduction, own: Labels, points: Tensor) -> Tensor:
    """Write a sum as one product of a tensor and a constant, so that its terms are never formed."""
    if (found := as_distance(node)) and found[2].flat(node.over).min() >= 0:
        return _distances(*found, own, node.over, points)
    constant, factors = factored(node.operands[0])
    rest, every = times(*factors), (*own, *node.over)
    left, right = (tuple(e for e in every if e in side.labels) for side in (rest, constant))
    terms = _written(rest, left, points).astype(float)
    if constant is ONE:
        return terms.reshape(-1, *shape_of(own[1:]), volume(node.over)).sum(-1)
    weights = _written(constant, right, points)
    if left == (ROWS, *node.over) and not minus(node.over, right):
        matrix = weights.reshape(-1, volume(node.over))
        return terms.reshape(-1, volume(node.over)).times_transposed(matrix)
    letters = dict(zip(every, ascii_letters, strict=False))
    words = ("".join(letters[label] for label in each) for each in (left, right, own))
    rule = "{},{}->{}".format(*words)
    return points.graph.op("Einsum", [terms, weights], shape_of(own), float, equation=rule)


def _distances(
    new: Known, stored: Known, weight: Known, own: Labels, over: Labels, points: Tensor
) -> Tensor:
    """Write weighted squared distances as ‖p‖² + ‖q‖² - 2 p·q.

    That loses the digits of rows far from 0. So the rows are centred, and the pairs for which the
    sum still cancels are subtracted one by one.
    """
    graph, width = points.graph, volume(over)
    q = _written(stored, (*own, *over), points).reshape(-1, width)
    centre, scale = np.median(q, axis=0), np.sqrt(weight.flat(over))
    p = (_written(new, (ROWS, *over), points).reshape(-1, width) - centre) * scale
    q, norms = (q - centre) * scale, (p * p).sum(1, keepdims=True)
    rough = p.times_transposed(q, np.vecdot(q, q), alpha=-2.0) + norms
    close = graph.op("NonZero", [(rough < CANCELLED * norms).reshape(-1, len(q))], (2, 1), np.int64)
    shape = 1 + len(q) // _CLOSE_PAIRS, width
    a, b = (graph.op("Gather", [e, close.take(k, 0)], shape, float) for k, e in enumerate((p, q)))
    pairs = graph.op("Transpose", [close], (1, 2), np.int64)
    return graph.op("ScatterND", [rough, pairs, np.square(a - b).sum(1)], rough.shape, float)
