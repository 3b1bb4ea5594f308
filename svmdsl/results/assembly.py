"""A checked answer, told in the user's names."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.kernels import NORMAL
from svmdsl.problem import Answer, Array, Problem
from svmdsl.results.centring import Centred
from svmdsl.results.conflict import explain_conflict
from svmdsl.results.decisions import Formula
from svmdsl.results.feature_space import as_written, norms, without_idle_points
from svmdsl.results.fit import measure
from svmdsl.results.kernel_warnings import kernel_warnings
from svmdsl.results.objective import with_outer
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.support import DataRows
from svmdsl.results.values import Values, named_variables

PROBES = 50
"""Training rows on which a decision is checked, once it has lost its rows of no weight."""
ACCURACY = 1e-8
"""Of a solved decision, as a share of the largest."""
CANCELLATION = 1e-13
"""What rounding may leave of a long sum that should be 0, as a share of the size of its terms."""


def build_result(
    answer: Answer,
    problem: Problem,
    inputs: Inputs,
    data: Dataset,
    test: Dataset | None,
    centred: Centred | None,
    *,
    model: str,
    kernel: str | None = None,
    solver: str,
    violation: float | None,
    seconds: Mapping[str, float],
) -> Result:
    """The keyword arguments say what was run, and pass into the result as they are."""
    answer = with_outer(answer, problem)
    x, bound = answer.x, math.inf if answer.bound is None else problem.reported(answer.bound)[0]
    conflict, unbounded = None, answer.status == "unbounded"
    if answer.status == "infeasible":
        conflict, x = explain_conflict(answer, problem, inputs, data), None
    values, objective, predictor, fit = Values({}, {}, None, {}), None, None, None
    if x is not None and unbounded:
        values = replace(values, variables=named_variables(x, problem))
    elif x is not None:
        objective = (
            None if problem.objective is None else problem.reported(problem.cost(x))[0] + 0.0
        )
        values = centred.values(answer) if centred else Values.of_answer(answer, problem, inputs)
        if values.decision is not None:
            axis = data.row_axis
            rows = DataRows(inputs.program, problem, x, axis, answer.duals) if axis else None
            normal = values.variables.get(NORMAL)
            try:
                found = _predictor(model, values, rows, inputs, data)
                decided = _on_training_rows(values, problem, inputs, data)
                predictor, fit = found, measure(found, rows, inputs, data, test, normal, decided)
            except SvmError as error:
                values = replace(values, failures={**values.failures, "decision": error})
    warnings = [*data.warnings, *(test.warnings if test else ())]
    warnings += kernel_warnings(problem, answer)
    if answer.status in ("optimal", "feasible"):
        failures = as_written(values.failures, inputs.program)
        warnings += [_no_value(name, error) for name, error in failures.items()]
    if fit and fit.constant:
        warnings.append(
            "the decision is the same for every row, so there is no hyperplane and no margin"
        )
    return Result(
        model=model,
        kernel=kernel,
        program=inputs.program.written or inputs.program,
        solver=solver,
        params=inputs.params,
        data=data,
        status=answer.status,
        reason=conflict.reason if conflict else answer.reason,
        test=test,
        warnings=tuple(warnings),
        objective=objective,
        bound=bound + 0.0 if math.isfinite(bound) else None,
        bound_source=answer.bound_source,
        violation=violation,
        variables=as_written(values.variables, inputs.program),
        norms=norms(values.variables),
        duals=values.duals,
        conflict=conflict.rows if conflict else None,
        overlap=conflict.overlap if conflict else None,
        ray=named_variables(answer.ray, problem) if answer.ray and unbounded else None,
        fit=fit,
        predictor=predictor,
        seconds=seconds,
    )


def _predictor(
    model: str, values: Values, rows: DataRows | None, inputs: Inputs, data: Dataset
) -> Predictor:
    """It keeps no training row that has no weight in it."""
    program, decision, matrix = inputs.program, values.decision, data.schema.request.matrix
    assert decision is not None
    lengths, rounding = inputs.lengths, 0.0
    if rows and matrix:
        points = inputs.arrays[matrix.name]
        if isinstance(decision, Formula):
            probes = points[:: 1 + points.shape[0] // PROBES]
            decision = without_idle_points(decision, probes)
            if len(places := rows.weighted()):
                decision = decision.on_rows(rows.axis, places, probes)
            lengths = decision.inputs.lengths
        if program.task == "outlier":
            # Many rows lie exactly on the boundary, and come out to either side of it.
            largest = float(abs(decision.on(points[:: 1 + points.shape[0] // (20 * PROBES)])).max())
            rounding = ACCURACY * largest + CANCELLATION * decision.size_of_terms(points[:1])
    return Predictor(model, program, inputs.params, lengths, data.schema, decision, rounding)


def _on_training_rows(
    values: Values, problem: Problem, inputs: Inputs, data: Dataset
) -> Array | None:
    """A kernel's decisions, asked for in the way that finds the certificate's own product."""
    if problem.grams and data.features and isinstance(values.decision, Formula):
        return values.decision.on(inputs.arrays[data.features], whole=True)
    return None


def _no_value(name: str, error: SvmError) -> str:
    return f"{name} has no value: {error.message}" + (f" ({error.span})" if error.span else "")
