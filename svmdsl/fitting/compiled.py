"""The general road: a stage is compiled to a `Problem`, and a backend answers that.

The support rows, the margin and the ties of its answer come from the risk form all the same, or
from as much of that as the model has.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from svmdsl import solving
from svmdsl.backends import Settings
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.answers import named_duals, named_variables, with_outer
from svmdsl.fitting.in_risk_form import KernelSolution, Reading, tie_warnings
from svmdsl.fitting.kernel_warnings import kernel_warnings
from svmdsl.fitting.row_weights import (
    margins_of_constraints,
    margins_of_weights,
    with_middle_multipliers,
)
from svmdsl.problem import Answer, Problem
from svmdsl.results.conflict import Conflict, explain_conflict
from svmdsl.results.solution import Values, entries, plain
from svmdsl.risk import ties
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.reading.model import RiskForm


class _Told(NamedTuple):
    """An answer with its ties in the middle, and what the risk form says of it."""

    variables: Mapping[str, Any]
    duals: Mapping[str, Any]
    margins: Sequence[Margin] = ()
    ties: Sequence[str] = ()


def solve_compiled(
    inputs: Inputs,
    data: Dataset,
    solver: str,
    settings: Settings,
    start: object,
    spent: Mapping[str, float],
) -> CompiledSolution:
    """Compile and solve. `start` is used if it is an answer to a problem of the same sizes. `spent`
    is the time that each step has taken already."""
    started = time.perf_counter()
    problem = compile_problem(inputs)
    seconds = {"compile": time.perf_counter() - started}
    outcome = solving.solve(problem, solver, settings, start if isinstance(start, Answer) else None)
    seconds |= {"solve": outcome.solve_seconds, "certify": outcome.certify_seconds}
    answer, objective, bound = with_outer(outcome.answer, problem), None, math.inf
    has_value = problem.objective and answer.status not in ("infeasible", "unbounded")
    if has_value and answer.x is not None:
        objective = problem.reported(problem.cost(answer.x))[0] + 0.0
    if answer.bound is not None:
        bound = problem.reported(answer.bound)[0] + 0.0
    return CompiledSolution(
        inputs=inputs,
        data=data,
        status=answer.status,
        solver=outcome.solver,
        seconds={step: spent[step] + seconds[step] for step in seconds},
        reason=answer.reason,
        objective=objective,
        bound=bound if math.isfinite(bound) else None,
        bound_source=answer.bound_source,
        violation=outcome.violation,
        problem=problem,
        answer=answer,
        next_start=outcome.start,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompiledSolution(KernelSolution):
    problem: Problem
    answer: Answer
    next_start: Answer | None = None
    form: RiskForm | None = None
    in_risk_form: Reading | None = None
    """The problem as a risk, if it is one and the answer is optimal."""

    @property
    def has_point(self) -> bool:
        return self.answer.x is not None and self.status != "infeasible"

    @cached_property
    def _given(self) -> _Told:
        duals = named_duals(self.answer, self.problem, self.inputs.program)
        return _Told(named_variables(self.answer.x or {}, self.problem), duals)

    @cached_property
    def as_optimum(self) -> Optimum:
        """The answer as a point of the risk."""
        assert self.in_risk_form is not None and self.objective is not None
        point = self.in_risk_form.model.point(*self._given[:2], self.objective)
        value = self.in_risk_form.instance.risk.at(point.x)
        return Optimum(point.x, point.multipliers, value, value)  # type: ignore[arg-type]

    @cached_property
    def _told(self) -> _Told:
        with self.reading():
            if self.in_risk_form:
                return self._by_risk_form(self.in_risk_form)
            with suppress(NotRisk, SvmError):
                if (told := self._by_part_of_form()).margins or told.ties:
                    return told
            problem, program = self.problem, self.inputs.program
            answer = with_middle_multipliers(problem, self.answer, program)
            margins = margins_of_weights(problem, answer, program)
            if not margins and self.form and isinstance(self.form.form, PrimalForm):
                margins = margins_of_constraints(problem, answer, program)
            return _Told(self._given.variables, named_duals(answer, problem, program), margins)

    def _by_risk_form(self, reading: Reading) -> _Told:
        (variables, duals, *_), model = self._given, reading.model
        x, found = reading.solver.middle(self.as_optimum.x)
        optimum = replace(self.as_optimum, x=x)
        if found and reading.instance.is_dual:
            duals = {name: plain(value) for name, value in model.duals(optimum).items()}
        elif found:
            with suppress(NotRisk):
                variables = model.variables(optimum)
        margins = reading.solver.margins(x)
        scale = max((each.constant for each in margins), default=0)
        warnings = tie_warnings(reading.instance, x, found, scale, not model.form.is_reformulated)
        return _Told(variables, duals, margins, warnings)

    def _by_part_of_form(self) -> _Told:
        (variables, duals, *_), form = self._given, self.form
        if not (form and form.partial and form.has_objective) or self.status == "unbounded":
            return self._given
        instance = form.partial.bind(self.inputs, variables)
        x, found = instance.layout.joined(variables), list[ties.Tie]()
        if self.status == "optimal" and self.bound_source == "checked":
            with suppress(NotRisk):
                moved, middle = ties.middle([instance.risk, *instance.limits], x)
                if middle:
                    variables = instance.variables(Optimum(moved, None, 0, 0))
                    x, found = moved, middle
        margins = instance.margins(x, None, lambda cost: cost)
        return _Told(variables, duals, margins, tie_warnings(instance, x, found, 1, True))

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        return self._told.variables

    @cached_property
    def duals(self) -> Mapping[str, Any]:
        return self._told.duals

    @property
    def margins(self) -> Sequence[Margin]:
        return self._told.margins

    @cached_property
    def values(self) -> Values:
        return Values(self.inputs, self.variables, self.duals, self.answer.squared)

    def ray(self) -> Mapping[str, Any] | None:
        return named_variables(self.answer.ray, self.problem) if self.answer.ray else None

    def conflict(self, cause: str | None) -> Conflict:
        if (farkas := self.answer.farkas) is None:
            return Conflict(None, None, self.reason or "no point meets all the constraints")
        blocks = (rows for rows in self.problem.rows.values() if rows.name in farkas)
        proof = ((rows.constraint, rows.grid, farkas[rows.name]) for rows in blocks)
        return explain_conflict(proof, self.inputs, self.data, cause, self.answer.reason)

    def warnings(self) -> list[str]:
        told = self._told.ties if self.status == "optimal" and not self.is_one_of_many else ()
        return [*kernel_warnings(self.problem, self.answer), *told]

    def start(self) -> object:
        return self.next_start if self.status == "optimal" else None

    @cached_property
    def size(self) -> int:
        return max(entries(self.data), self.problem.coefficients)
