"""The general road: a stage is compiled to a `Problem`, and a backend answers that.

The support rows, the margin and the ties of its answer come from the risk form all the same, or
from as much of that as the model has.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from svmdsl import solving
from svmdsl.backends import Settings
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting import multipliers
from svmdsl.fitting.answers import named_duals, named_variables, with_outer
from svmdsl.fitting.in_risk_form import PreparedRisk, tie_warnings
from svmdsl.fitting.kernel_warnings import kernel_warnings
from svmdsl.problem import Answer, Problem
from svmdsl.problem.threads import threads_for
from svmdsl.results.conflict import Conflict, explain_conflict
from svmdsl.results.solution import Solution, Values, entries
from svmdsl.risk import ties
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.reading.model import RiskForm


class _Named(NamedTuple):
    """An answer by name, with the margins and the warnings of ties that have been found for it."""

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
    with threads_for(entries(data)):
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
        next_start=outcome.start if answer.status == "optimal" else None,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompiledSolution(Solution):
    """A backend's answer to the compiled problem."""

    problem: Problem
    answer: Answer
    form: RiskForm | None = None
    in_risk_form: PreparedRisk | None = None
    """The problem as a risk, if it is one and the answer is optimal."""

    @property
    def has_point(self) -> bool:
        return self.answer.x is not None and self.status != "infeasible"

    @cached_property
    def _given(self) -> _Named:
        """The answer as the backend gave it."""
        duals = named_duals(self.answer, self.problem, self.inputs.program)
        return _Named(named_variables(self.answer.x or {}, self.problem), duals)

    @cached_property
    def as_optimum(self) -> Optimum:
        """The answer as a point of the risk."""
        assert self.in_risk_form is not None and self.objective is not None
        point = self.in_risk_form.model.point(*self._given[:2], self.objective)
        value = self.in_risk_form.instance.risk.at(point.x)
        return Optimum(point.x, point.multipliers, value, value)  # type: ignore[arg-type]

    @cached_property
    def _in_middle(self) -> _Named:
        """The answer with its tied intercepts in the middle, from the best source that has any."""
        with self.reading():
            if self.in_risk_form:
                return self._by_risk_form(self.in_risk_form)
            with suppress(NotRisk, SvmError):
                if (found := self._by_part_of_form()).margins or found.ties:
                    return found
            problem, program = self.problem, self.inputs.program
            answer = multipliers.with_middle_multipliers(problem, self.answer, program)
            margins = multipliers.margins_of_weights(problem, answer, program)
            if not margins and self.form and isinstance(self.form.form, PrimalForm):
                margins = multipliers.margins_of_constraints(problem, answer, program)
            return _Named(self._given.variables, named_duals(answer, problem, program), margins)

    def _by_risk_form(self, prepared: PreparedRisk) -> _Named:
        """Find the margins and ties of a problem that is wholly a risk."""
        (variables, duals, *_), model = self._given, prepared.model
        optimum, found = prepared.middle(self.as_optimum)
        if found and prepared.instance.is_dual:
            duals = model.duals(optimum)
        elif found:
            variables = model.variables(optimum)
        x = optimum.x
        margins = prepared.solver.margins(x)
        scale = max((each.constant for each in margins), default=0)
        warnings = tie_warnings(prepared.instance, x, found, scale, not model.form.is_reformulated)
        return _Named(variables, duals, margins, warnings)

    def _by_part_of_form(self) -> _Named:
        """Find the margins and ties from as much of the problem as can be read as a risk."""
        (variables, duals, *_), form = self._given, self.form
        if not (form and form.partial and form.has_objective) or self.status == "unbounded":
            return self._given
        instance = form.partial.bind(self.inputs, variables)
        x, found = instance.point(variables, {}).x, list[ties.Tie]()
        if self.status == "optimal" and self.bound_source == "checked":
            with suppress(NotRisk):
                moved, middle = ties.middle([instance.risk, *instance.limits], x)
                if middle:
                    instance.check(optimum := Optimum(moved, None, 0, 0))
                    variables, x, found = dict(instance.variables(optimum)), moved, middle
        margins = instance.margins(x, None, lambda cost: cost)
        return _Named(variables, duals, margins, tie_warnings(instance, x, found, 1, True))

    @property
    def margins(self) -> Sequence[Margin]:
        return self._in_middle.margins

    @cached_property
    def values(self) -> Values:
        variables, duals, *_ = self._in_middle
        return Values(self.inputs, variables, duals, self.answer.squared)

    def ray(self) -> Mapping[str, Any] | None:
        return named_variables(self.answer.ray, self.problem) if self.answer.ray else None

    def conflict(self, cause: str | None) -> Conflict:
        if (farkas := self.answer.farkas) is None:
            return Conflict(None, None, self.reason or "no point meets all the constraints")
        blocks = (rows for rows in self.problem.rows.values() if rows.name in farkas)
        proof = ((rows.constraint, rows.grid, farkas[rows.name]) for rows in blocks)
        return explain_conflict(proof, self.inputs, self.data, cause, self.answer.reason)

    def warnings(self) -> list[str]:
        tells_ties = self.status == "optimal" and not self.is_one_of_many
        warnings = kernel_warnings(self.problem, self.answer)
        return [*warnings, *self._in_middle.ties] if tells_ties else warnings

    @cached_property
    def size(self) -> int:
        return max(entries(self.data), self.problem.coefficients)
