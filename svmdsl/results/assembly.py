"""A checked answer, told in the user's names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import points_of
from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning
from svmdsl.errors import SvmError
from svmdsl.kernels import NORMAL
from svmdsl.language import tree
from svmdsl.problem import Array, Problem
from svmdsl.results.conflict import explain_conflict
from svmdsl.results.decisions import Formula
from svmdsl.results.feature_space import as_written, norms, without_idle_points
from svmdsl.results.fit import measure, tested
from svmdsl.results.kernel_warnings import kernel_warnings
from svmdsl.results.model_warnings import constant_decision, root_cause
from svmdsl.results.named_metrics import with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.scoring import Scorer
from svmdsl.results.stages import SolvedStage
from svmdsl.results.support import DataRows
from svmdsl.results.values import Values, named_variables

PROBES = 50
"""Training rows on which a decision is checked, once it has lost its rows of no weight."""
ACCURACY = 1e-8
"""Of a solved decision, as a share of the largest."""
CANCELLATION = 1e-13
"""What rounding may leave of a long sum that should be 0, as a share of the size of its terms."""
DIGITS = 2e-15
"""A few units in the last place of a feature."""


def build_result(
    stages: Sequence[SolvedStage],
    data: Dataset,
    test: Dataset | None,
    *,
    model: str,
    kernel: str | None = None,
    metrics: tuple[str, ...] = (),
    doubts: Sequence[ModelWarning] = (),
    brief: bool = False,
) -> Result:
    """`stages` are the problems that were run, of which all but the last are solved. `doubts` about
    the model may explain its result. A `brief` one is only for its scores on the test rows."""
    last, summary = stages[-1], stages[-1].summary
    answer, problem, inputs, centred = last.answer, last.problem, last.inputs, last.centred
    x, total = answer.x, len(inputs.program.stages)
    conflict, unbounded = None, answer.status == "unbounded"
    if answer.status == "infeasible":
        conflict, x = explain_conflict(answer, problem, inputs, data, root_cause(doubts)), None
    values, predictor, fit = Values({}, {}, None, {}), None, None
    if x is not None and unbounded:
        values = replace(values, variables=named_variables(x, problem))
    elif x is not None:
        read = Values.for_predicting if brief else Values.of_answer
        values = centred.values(answer) if centred else read(answer, problem, inputs)
        if values.decision is not None:
            rows = _data_rows(stages, data.row_axis)
            normal = values.variables.get(NORMAL)
            try:
                found = _predictor(model, values, rows, inputs, data)
                found = replace(found, kernel=kernel, metrics=with_unasked(metrics, data.schema))
                if not (fit := tested(found, rows[-1], test) if brief and test and rows else None):
                    decided = _on_training_rows(values, problem, inputs, data)
                    fit = measure(found, rows, inputs, data, test, normal, decided)
                predictor = found
            except SvmError as error:
                values = replace(values, failures={**values.failures, "decision": error})
    warnings = [*data.warnings, *(test.warnings if test else ())]
    warnings += kernel_warnings(problem, answer)
    if answer.status in ("optimal", "feasible"):
        failures = as_written(values.failures, inputs.program)
        warnings += [_no_value(name, error) for name, error in failures.items()]
    warnings += fit.unscored if fit else ()
    if fit and fit.constant:
        warnings.append(constant_decision(doubts, summary.objective, answer.status))
    reason = conflict.reason if conflict else answer.reason
    if total > 1 and not last.solved:
        reason = f"problem {len(stages)} of {total}: {reason or f'it is {answer.status}'}"
    violations = [each.violation for each in stages if each.violation is not None]
    return Result(
        model=model,
        kernel=kernel,
        program=inputs.program.written or inputs.program,
        solver=last.solver,
        params=inputs.params,
        data=data,
        status=answer.status,
        reason=reason,
        test=test,
        warnings=tuple(warnings),
        objective=summary.objective,
        bound=summary.bound,
        bound_source=answer.bound_source,
        violation=None if last.violation is None else max(violations),
        variables=as_written(values.variables, inputs.program),
        norms=norms(values.variables),
        duals=values.duals,
        conflict=conflict.rows if conflict else None,
        overlap=conflict.overlap if conflict else None,
        ray=named_variables(answer.ray, problem) if answer.ray and unbounded else None,
        fit=fit,
        metrics=metrics,
        predictor=predictor,
        seconds={part: sum(each.seconds[part] for each in stages) for part in last.seconds},
        stages=tuple(each.summary for each in stages) if total > 1 else None,
    )


def _data_rows(stages: Sequence[SolvedStage], axis: str | None) -> list[DataRows]:
    """For each problem that the decision is made from."""
    return [
        DataRows(each.inputs.program, each.problem, each.answer.x, axis, each.answer.duals)
        for each in [each for each in stages if each.shapes_decision] or stages[-1:]
        if axis and each.answer.x is not None
    ]


def _predictor(
    model: str, values: Values, rows: Sequence[DataRows], inputs: Inputs, data: Dataset
) -> Predictor:
    """It keeps no training row that has no weight in it."""
    program, decision, matrix = inputs.program, values.decision, data.schema.request.matrix
    assert decision is not None
    lengths, rounding = inputs.lengths, 0.0
    if rows and matrix:
        points = points_of(program, inputs.arrays)
        if isinstance(decision, Formula):
            probes = points[:: 1 + points.shape[0] // PROBES]
            decision = without_idle_points(decision, probes)
            if len(places := reduce(np.union1d, (each.weighted() for each in rows))):
                decision = decision.on_rows(rows[0].axis, places, probes)
            lengths = decision.inputs.lengths
        if program.task == "outlier":
            # Many rows lie exactly on the boundary, and come out to either side of it.
            largest = float(abs(decision.on(points[:: 1 + points.shape[0] // (20 * PROBES)])).max())
            rounding = ACCURACY * largest + CANCELLATION * decision.size_of_terms(points[:1])
            if not data.schema.request.arguments:
                # Far from 0, a centre is known to no more places than a row is.
                some = points[:: 1 + points.shape[0] // PROBES]
                rounding += float(abs(decision.on(some * (1 + DIGITS)) - decision.on(some)).max())
    scorer = None
    if program.all(tree.Score):
        scorer = Scorer.of(inputs, values.variables, values.duals, data.arrays)
    return Predictor(
        model, program, inputs.params, lengths, data.schema, decision, rounding, scorer
    )


def _on_training_rows(
    values: Values, problem: Problem, inputs: Inputs, data: Dataset
) -> Array | None:
    """A kernel's decisions, asked for in the way that finds the certificate's own product."""
    if problem.grams and data.features and isinstance(values.decision, Formula):
        return values.decision.on(points_of(inputs.program, inputs.arrays), whole=True)
    return None


def _no_value(name: str, error: SvmError) -> str:
    return f"{name} has no value: {error.message}" + (f" ({error.span})" if error.span else "")
