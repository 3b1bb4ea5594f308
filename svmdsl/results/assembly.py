"""From the solutions of a model's problems to a `Result`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.results.decisions import PROBES, Formula, sample
from svmdsl.results.degenerate import check_planes, without_noise
from svmdsl.results.feature_space import as_written, norms, without_idle_points
from svmdsl.results.fit import Fit
from svmdsl.results.measures import Measures
from svmdsl.results.model_warnings import constant_decision, no_value, root_cause
from svmdsl.results.named_metrics import with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.scoring import Scorer
from svmdsl.results.solution import Solution, StageResult

ACCURACY = 1e-8
"""The accuracy of a solved decision, as a share of the largest."""
CANCELLATION = 1e-13
"""What rounding may leave of a long sum that should be 0, as a share of the size of its terms."""
DIGITS = 2e-15
"""A few units in the last place of a feature."""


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
    found = _Findings(solutions, test, model, kernel, metrics, doubts)
    return result.with_parts(
        variables=lambda: as_written(found.variables, program),
        norms=lambda: norms(found.variables),
        duals=lambda: last.values.duals,
        predictor=lambda: found.predictor,
        fit=lambda: found.fit,
        fit_warnings=found.fit_warnings,
        let_warnings=found.let_warnings,
    )


@dataclass(frozen=True, eq=False)
class _Findings:
    """The parts of a result that follow from the values of its variables."""

    solutions: Sequence[Solution]
    test: Dataset | None
    model: str
    kernel: str | None
    metrics: tuple[str, ...]
    doubts: Sequence[ModelWarning]

    @property
    def last(self) -> Solution:
        return self.solutions[-1]

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        with self.last.reading():
            return self.last.values.variables

    def let_warnings(self) -> tuple[str, ...]:
        if not (self.last.solved and self.variables):
            return ()
        failures = as_written(self.last.values.failures, self.last.inputs.program)
        return tuple(no_value(name, error) for name, error in failures.items())

    def fit_warnings(self) -> tuple[str, ...]:
        last, warnings = self.last, self.last.warnings()
        if last.solved and isinstance(self._predictor, SvmError):
            warnings.append(no_value("decision", self._predictor) + "; nothing can be predicted")
        if self.fit and self.fit.constant:
            warnings.append(constant_decision(self.doubts, last.objective, last.status))
        return tuple(warnings)

    @cached_property
    def fit(self) -> Fit | None:
        if self.predictor is None:
            return None
        return Measures(self.predictor, self._shaping, self.last).fit(self.test)

    @property
    def predictor(self) -> Predictor | None:
        return self._predictor if isinstance(self._predictor, Predictor) else None

    @cached_property
    def _predictor(self) -> Predictor | SvmError | None:
        """The predictor, or why the decision has no value. None if the model has no decision."""
        try:
            with self.last.reading():
                found = _predictor(self.model, self._shaping, self.last)
        except SvmError as error:
            return error.with_traceback(None)
        metrics = with_unasked(self.metrics, self.last.data.schema)
        return found and replace(found, kernel=self.kernel, metrics=metrics)

    @cached_property
    def _shaping(self) -> Sequence[Solution]:
        """The solutions that the decision is made from, or none if the model has no rows."""
        if not self.last.data.row_axis:
            return []
        several = self.solutions if len(self.solutions) > 1 else []
        return [*filter(_shapes_decision, several)] or [self.last]


def _shapes_decision(solution: Solution) -> bool:
    """Whether the decision names one of this problem's variables or duals."""
    program = solution.inputs.program
    stage = program.stages[solution.inputs.stage]
    own = {var.name for var in stage.variables} | {f"dual({c})" for c in stage.constraints}
    return program.decision is not None and not own.isdisjoint(uses(program, program.decision))


def _predictor(model: str, shaping: Sequence[Solution], last: Solution) -> Predictor | None:
    """The predictor keeps no training row that has no weight in it."""
    inputs, data, values = last.inputs, last.data, last.values
    program, lengths, rounding = inputs.program, inputs.lengths, 0.0
    if program.decision is None or inputs.stage + 1 < len(program.stages):
        return None
    points = points_of(program, inputs.arrays) if shaping and data.schema.request.matrix else None
    if points is not None:
        check_planes(last, points)
    decision = values.decision
    assert decision is not None
    if points is not None:
        probes = sample(points)
        if isinstance(decision, Formula):
            decision = without_idle_points(decision, probes)
            if len(places := reduce(np.union1d, (each.weighted_rows() for each in shaping))):
                decision = decision.on_rows(data.row_axis or "", places, probes)
            lengths = decision.inputs.lengths
        if program.task not in ("regression", "outlier") and not data.schema.request.arguments:
            decision = without_noise(decision, last, points)
        if program.task == "outlier":
            # Many rows lie exactly on the boundary, and come out to either side of it.
            largest = float(abs(decision.on(sample(points, 20 * PROBES))).max())
            rounding = ACCURACY * largest + CANCELLATION * decision.size_of_terms(points[:1])
            if not data.schema.request.arguments:
                # Far from 0, a centre is known to no more places than a row is.
                moved = decision.on(probes * (1 + DIGITS))
                rounding += float(abs(moved - decision.on(probes)).max())
    scorer = None
    if program.all(tree.Score):
        scorer = Scorer.of(inputs, values.variables, values.duals, data.arrays)
    return Predictor(
        model, program, inputs.params, lengths, data.schema, decision, rounding, scorer
    )
