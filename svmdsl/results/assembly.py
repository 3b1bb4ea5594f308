"""From the solutions of a model's problems to a `Result`."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning
from svmdsl.results.feature_space import as_written, norms
from svmdsl.results.findings import Findings
from svmdsl.results.model_warnings import root_cause
from svmdsl.results.result import Result
from svmdsl.results.solution import Solution, StageResult


def build_result(
    solutions: Sequence[Solution],
    test: Dataset | None,
    model: str,
    kernel: str | None,
    metrics: tuple[str, ...],
    doubts: Sequence[ModelWarning],
) -> Result:
    """`solutions` are those of the problems that were run, of which all but the last are solved.
    `doubts` about the model may explain its result."""
    last = solutions[-1]
    program, total = last.inputs.program, len(last.inputs.program.stages)
    conflict = last.conflict(root_cause(doubts)) if last.status == "infeasible" else None
    reason = conflict.reason if conflict else last.reason
    if total > 1 and not last.solved:
        reason = f"problem {len(solutions)} of {total}: {reason or f'it is {last.status}'}"
    violations = [each.violation for each in solutions if each.violation is not None]
    stages = (StageResult(s.status, s.objective, s.bound, s.solver) for s in solutions)
    result = Result(
        model=model,
        kernel=kernel,
        program=program.written or program,
        solver=last.solver,
        params=last.inputs.params,
        data=last.data,
        status=last.status,
        reason=reason,
        test=test,
        fit_warnings=lambda: tuple(last.warnings()),
        objective=last.objective,
        bound=last.bound,
        bound_source=last.bound_source,
        violation=None if last.violation is None else max(violations),
        conflict=conflict.rows if conflict else None,
        overlap=conflict.overlap if conflict else None,
        metrics=metrics,
        seconds={step: sum(each.seconds[step] for each in solutions) for step in last.seconds},
        stages=tuple(stages) if total > 1 else None,
    )
    if last.status == "unbounded":
        variables = as_written(last.variables, program) if last.has_point else {}
        return result.with_parts(variables=variables, ray=last.ray())
    if not last.has_point:
        return result
    found = Findings(last, solutions, model, kernel, metrics)
    return result.with_parts(
        variables=lambda: as_written(found.variables, program),
        norms=lambda: norms(found.variables),
        duals=lambda: last.values.duals,
        predictor=lambda: found.predictor,
        fit=lambda: found.fit(test),
        fit_warnings=lambda: found.fit_warnings(doubts),
        let_warnings=found.let_warnings,
    )
