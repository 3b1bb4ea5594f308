"""Evaluating a model's expressions after the solve, when every unknown has a value."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from svmdsl.compiler.arithmetic import Selection
from svmdsl.compiler.evaluator import Evaluator, Frame
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import Leaf, evaluate, located
from svmdsl.compiler.labels import Label, Labels, shape_of, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Array, Expression
from svmdsl.problem.operators import as_dense, chunks, sharing_grams
from svmdsl.problem.problem import is_mostly_empty
from svmdsl.shifted import stack_columns

DECISION_ENTRIES = 1 << 22
"""New rows are taken in chunks, so that an array over a chunk and the longest axis has about this
many entries."""

LEAST_ROWS = 2048
"""The fewest rows in a chunk. A kernel prepares the training rows again for each chunk, so small
chunks would be slow."""


def is_kernel(evaluator: Evaluator, name: str) -> bool:
    """Return whether a `let` is a function of two rows, on every pair from one axis."""
    value = evaluator.named(name)
    axes = [label.axis for label in value.axes if label.axis]
    return len(set(axes)) < len(axes) and value.known.is_deferred


def value_of(evaluator: Evaluator, name: str) -> Any:
    """Return the value of a name, as an array. A multiple of a large sparse matrix stays sparse."""
    value = evaluator.named(name)
    for matrix, *axes in filter(None, (e.sparse_matrix() for e in value.known.factors())):
        if {*axes} == {*value.axes} and is_mostly_empty(matrix.shape, matrix.nnz):
            at = Selection.at(tuple(axes), matrix.nonzero())
            entries = evaluate(value.known.substituted(at.changes), (at.label,))
            return at.grid(value.axes).spread(np.array(entries))
    return np.array(evaluate(value.known, value.axes))


def points_of(program: tree.Program, arrays: Mapping[str, Any]) -> Any:
    """Return a row of numbers for each example: its features, in one line even if they are a
    matrix, and then the decision's further arguments."""
    matrix, further = program.matrix, program.decision.further if program.decision else ()
    points = arrays[matrix.name if matrix else "X"]
    points = points if points.ndim == 2 else points.reshape(len(points), -1)
    for each in further:
        if each.name not in arrays:
            raise SvmError(f"these rows have no {each.name}, which the decision takes")
    if not further:
        return points
    return stack_columns([points, np.column_stack([arrays[each.name] for each in further])])


@sharing_grams()
def decide(
    evaluator: Evaluator,
    decision: tree.Decision,
    points: Any,
    whole: bool = False,
    also: Labels = (),
) -> Array:
    """Return the decision for each of these points, which are laid out as `points_of` gives them.
    With `whole`, the points are not taken in chunks. `also` are further labels that the solved
    values have, such as one for each of several fits."""
    count, parts = points.shape[0], []
    longest = max(evaluator.lengths.values(), default=1)
    step = count if whole else max(LEAST_ROWS, DECISION_ENTRIES // max(1, longest))
    for rows in list(chunks(count, 1, step)) or [slice(0, 0)]:
        batch, axes = Label(rows.stop - rows.start), evaluator.labels(decision.parameter.axes)
        features, arguments = points[rows], {}
        if decision.further:
            features, rest = features[:, : volume(axes)], as_dense(features[:, volume(axes) :])
            for each, column in zip(decision.further, rest.T, strict=True):
                arguments[each.symbol] = Value.of(Leaf(column, (batch,)))
        if len(axes) > 1:
            features = as_dense(features).reshape(shape_of((batch, *axes)))
        arguments[decision.parameter.symbol] = Value.of(Leaf(features, (batch, *axes)), axes)
        value = evaluator.value(decision.body, Frame(arguments))
        with located(decision.span):
            parts.append(evaluate(value.known, (batch, *also, *value.axes)))
    return np.concatenate(parts)


def affine_form(evaluator: Evaluator, decision: tree.Decision) -> tuple[Array, Array] | None:
    """Return the decision's weights and offset, or None if it is not affine in its argument. They
    are found by compiling the decision with its argument as an unknown."""
    if decision.further:
        return None
    axes, name = evaluator.labels(decision.parameter.axes), decision.parameter.name
    argument = Value.stored(Expression.of(name, volume(axes)), axes, axes)
    evaluator = copy(evaluator)
    evaluator.helpers = Helpers((), affine_only=True)
    try:
        with located(decision.span):
            value = evaluator.value(decision.body, Frame({decision.parameter.symbol: argument}))
            form = lower(value, value.axes)
    except SvmError:
        return None
    for stand_in, meaning in reversed(evaluator.helpers.stand_ins.items()):
        form = form.substituted({stand_in: meaning})
    weights = form.linear[name].dense() if form.linear else np.zeros((form.size, volume(axes)))
    shape = shape_of(value.axes)
    return weights.reshape((*shape, volume(axes))), np.array(form.constant).reshape(shape)
