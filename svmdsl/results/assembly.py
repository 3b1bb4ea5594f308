"""A checked answer, told in the user's names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.problem import Answer, Array, Point, Problem
from svmdsl.results.conflict import explain_conflict
from svmdsl.results.decisions import Formula, Hyperplane
from svmdsl.results.fit import measure
from svmdsl.results.numbering import row_axis
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.support import row_weights, support_rows

PROBES = 50
"""Training rows on which a decision is checked, once it has lost its rows of no weight."""


def build_result(
    answer: Answer,
    problem: Problem,
    inputs: Inputs,
    data: Dataset,
    test: Dataset | None,
    *,
    model: str,
    solver: str,
    violation: float | None,
    seconds: Mapping[str, float],
) -> Result:
    """The keyword arguments say what was run, and pass into the result as they are."""
    sign, x = -1.0 if problem.maximize else 1.0, answer.x
    conflict = None
    if answer.status == "infeasible":
        conflict, x = explain_conflict(answer, problem, inputs, data), None
    variables = {} if x is None else _declared(x, problem)
    duals = _duals(answer, problem, inputs.program)
    objective = predictor = fit = None
    failures: dict[str, SvmError] = {}
    if x is not None and answer.status != "unbounded":
        objective = None if problem.objective is None else sign * problem.cost(x) + 0.0
        lets, failures = _lets(inputs, variables, duals)
        variables |= lets
        if inputs.program.decision is not None:
            try:
                formula = Formula.of(inputs, variables, duals)
                found = _predictor(model, formula, formula.hyperplane(), problem, x, inputs, data)
                predictor, fit = found, measure(found, problem, x, inputs, data, test)
            except SvmError as error:
                failures["decision"] = error
    warnings = [*data.warnings, *(test.warnings if test else ())]
    if answer.status in ("optimal", "feasible"):
        warnings += [_no_value(name, error) for name, error in failures.items()]
    if fit and fit.constant:
        warnings.append(
            "the decision is the same for every row, so there is no hyperplane and no margin"
        )
    return Result(
        model=model,
        program=inputs.program,
        solver=solver,
        params=inputs.params,
        data=data,
        status=answer.status,
        reason=conflict.reason if conflict else answer.reason,
        test=test,
        warnings=tuple(warnings),
        objective=objective,
        bound=None if answer.bound is None else sign * answer.bound + 0.0,
        bound_source=answer.bound_source,
        violation=violation,
        variables=variables,
        duals=duals,
        conflict=conflict.rows if conflict else None,
        overlap=conflict.overlap if conflict else None,
        ray=_declared(answer.ray, problem) if answer.ray and answer.status == "unbounded" else None,
        fit=fit,
        predictor=predictor,
        seconds=seconds,
    )


def _predictor(
    model: str,
    formula: Formula,
    plane: Hyperplane | None,
    problem: Problem,
    x: Point,
    inputs: Inputs,
    data: Dataset,
) -> Predictor:
    """It keeps no training row that has no weight in it."""
    program, axis, matrix = inputs.program, row_axis(data), data.schema.request.matrix
    rounding = 0.0
    if axis is not None and matrix is not None:
        points = inputs.arrays[matrix.name]
        if plane is None and row_weights(program, problem, axis):
            places = support_rows(program, problem, x, axis)
            if places is not None and len(places):
                formula = formula.on_rows(axis, places, points[:: 1 + points.shape[0] // PROBES])
        if program.task == "outlier":
            rounding = formula.rounding(points[:: 1 + points.shape[0] // (20 * PROBES)])
    lengths = formula.inputs.lengths
    return Predictor(
        model, program, inputs.params, lengths, data.schema, plane or formula, rounding
    )


def _plain(array: Array) -> Any:
    return array + 0.0 if np.ndim(array) else float(array) + 0.0


def _declared(x: Point, problem: Problem) -> dict[str, Any]:
    blocks = problem.variables.values()
    return {b.name: _plain(b.grid.spread(x[b.name])) for b in blocks if not b.helper}


def _duals(answer: Answer, problem: Problem, program: tree.Program) -> dict[str, Any]:
    """Each as the rate of change of the user's objective with the right side that they wrote."""
    if answer.duals is None or answer.status != "optimal" or problem.objective is None:
        return {}
    single = {name for name, c in program.constraints.items() if len(c.operators) == 1}
    return {
        rows.constraint: _plain(
            rows.grid.spread(answer.duals[name] * (1 if rows.flipped == problem.maximize else -1))
        )
        for name, rows in problem.rows.items()
        if rows.constraint is not None and rows.constraint in single
    }


def _lets(
    inputs: Inputs, variables: Mapping[str, Any], duals: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, SvmError]]:
    """The value of each `let` that depends on the solve, or why it has none."""
    program, evaluator = inputs.program, solved_evaluator(inputs, variables, duals)
    values, failures = {}, {}
    for let in program.all(tree.Let):
        if any(name in variables or name.startswith("dual(") for name in uses(program, let)):
            try:
                values[let.name] = _plain(value_of(evaluator, let.name))
            except SvmError as error:
                failures[let.name] = error
    return values, failures


def _no_value(name: str, error: SvmError) -> str:
    return f"{name} has no value: {error.message}" + (f" ({error.span})" if error.span else "")
