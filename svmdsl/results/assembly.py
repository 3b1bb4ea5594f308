"""A checked answer, told in the user's names."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.problem import Answer, Array, Point, Problem
from svmdsl.results.conflict import explain_conflict
from svmdsl.results.fit import measure
from svmdsl.results.function import FittedFunction
from svmdsl.results.numbering import row_axis
from svmdsl.results.solution import Solution
from svmdsl.results.support import row_weights, support_rows

PROBES = 50

S = TypeVar("S", bound=Solution)


def interpret(
    blank: S, answer: Answer, problem: Problem, inputs: Inputs, test: Dataset | None
) -> S:
    """`blank`, which says what was run, filled in from the answer."""
    sign = -1.0 if problem.maximize else 1.0
    bound = None if answer.bound is None else sign * answer.bound + 0.0
    result = replace(blank, reason=answer.reason, bound=bound, bound_source=answer.bound_source)
    if answer.status == "infeasible":
        conflict = explain_conflict(answer, problem, inputs, blank.data)
        return replace(
            result, reason=conflict.reason, conflict=conflict.rows, overlap=conflict.overlap
        )
    if answer.x is None:
        return result
    result = replace(result, variables=_declared(answer.x, problem))
    if answer.status == "unbounded":
        return replace(result, ray=answer.ray and _declared(answer.ray, problem))
    if problem.objective is not None:
        result = replace(
            result,
            objective=sign * problem.cost(answer.x) + 0.0,
            duals=_duals(answer, problem, inputs.program),
        )
    result = _with_lets(result, inputs)
    if inputs.program.decision is None:
        return result
    try:
        function = FittedFunction.of(inputs, result.variables, result.duals, blank.data.schema)
        function = _trimmed(function, problem, answer.x, inputs, blank.data)
        fit = measure(function, problem, answer.x, inputs, blank.data, test)
    except SvmError as error:
        return _warned(result, "decision has no value", error)
    if fit.constant:
        warning = "the decision is the same for every row, so there is no hyperplane and no margin"
        result = replace(result, warnings=(*result.warnings, warning))
    return replace(result, function=function, fit=fit)


def _trimmed(
    function: FittedFunction, problem: Problem, x: Point, inputs: Inputs, data: Dataset
) -> FittedFunction:
    """Without the training rows that have no weight in it, and with its level of rounding."""
    axis, matrix = row_axis(data), data.schema.request.matrix
    if axis is None or matrix is None:
        return function
    points = inputs.arrays[matrix.name]
    if row_weights(inputs.program, problem, axis):
        places = support_rows(inputs.program, problem, x, axis)
        if places is not None and len(places):
            function = function.on_rows(axis, places, points[:: 1 + points.shape[0] // PROBES])
    if function.task == "outlier":
        probes = points[:: 1 + points.shape[0] // (20 * PROBES)]
        function = replace(function, rounding=1e-8 * float(np.abs(function.on(probes)).max()))
    return function


def _plain(array: Array) -> Any:
    return array + 0.0 if np.ndim(array) else float(array) + 0.0


def _declared(x: Point, problem: Problem) -> dict[str, Any]:
    blocks = problem.variables.values()
    return {b.name: _plain(b.grid.spread(x[b.name])) for b in blocks if not b.helper}


def _duals(answer: Answer, problem: Problem, program: tree.Program) -> dict[str, Any]:
    """Each as the rate of change of the user's objective with the right side that they wrote."""
    if answer.duals is None or answer.status != "optimal":
        return {}
    single = {name for name, c in program.constraints.items() if len(c.operators) == 1}
    return {
        rows.constraint: _plain(
            rows.grid.spread(answer.duals[name] * (1 if rows.flipped == problem.maximize else -1))
        )
        for name, rows in problem.rows.items()
        if rows.constraint is not None and rows.constraint in single
    }


def _with_lets(result: S, inputs: Inputs) -> S:
    program, values = inputs.program, dict(result.variables)
    evaluator = solved_evaluator(inputs, values, result.duals)
    for let in program.all(tree.Let):
        if any(name in values or name.startswith("dual(") for name in uses(program, let)):
            try:
                values[let.name] = _plain(value_of(evaluator, let.name))
            except SvmError as error:
                result = _warned(result, f"{let.name} has no value", error)
    return replace(result, variables=values)


def _warned(result: S, what: str, error: SvmError) -> S:
    if not result.solved:
        return result
    place = f" ({error.span})" if error.span else ""
    return replace(result, warnings=(*result.warnings, f"{what}: {error.message}{place}"))
