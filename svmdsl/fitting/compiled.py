"""A backend's answer in the terms of the model as written: its names, shapes and objective.

The support rows, the margin and the ties of the answer come from the risk form, or from as much of
that as the model has, or else from the answer's multipliers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from svmdsl.errors import SvmError
from svmdsl.fitting import multipliers
from svmdsl.fitting.in_risk_form import PreparedRisk, in_middle, tie_warnings
from svmdsl.fitting.kernel_warnings import kernel_warnings, landmark_grams, width_warnings
from svmdsl.language import Program
from svmdsl.problem import Answer, Point, Problem
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.solution import Solution, Values, entries, plain
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.reading.model import RiskForm
from svmdsl.risk.solving import RiskSolver


def named_variables(x: Point, problem: Problem) -> dict[str, Any]:
    """Return the model's own variables, each in its declared shape."""
    blocks = problem.variables.values()
    return {b.name: plain(b.grid.spread(x[b.name])) for b in blocks if not b.helper}


def named_duals(answer: Answer, problem: Problem, program: Program) -> dict[str, Any]:
    """Return for each constraint the rate of change of the objective with its right side."""
    if answer.duals is None or answer.status != "optimal" or problem.objective is None:
        return {}
    slope = problem.reported(problem.cost(answer.x) if problem.outer and answer.x else 0.0)[1]
    single = {name for name, c in program.constraints.items() if len(c.operators) == 1}
    return {
        rows.constraint: plain(rows.grid.spread(y * slope * (-1) ** rows.flipped))
        for rows, y in problem.by_constraint(answer.duals)
        if rows.constraint is not None and rows.constraint in single
    }


def with_outer(answer: Answer, problem: Problem) -> Answer:
    """Judge the answer again, if a monotone function was taken off the objective. That function
    may have no value at the optimum, or level off where its argument does not."""
    if not problem.outer:
        return answer
    if answer.status == "unbounded" and math.isfinite(limit := problem.reported(-math.inf)[0]):
        reason = f"the objective comes ever nearer to {limit + 0.0:g}, so there is no optimum"
        return Answer("unsolved", reason=reason)
    if answer.x is None or answer.status == "unbounded":
        return answer
    value, slope = problem.reported(cost := problem.cost(answer.x))
    if not math.isfinite(value):
        return Answer("unsolved", reason="the objective has no finite value at its best point")
    if answer.status == "optimal" and answer.bound is not None:
        # A value of about 0, as log(1) is, is judged by what the last digits of the cost are worth.
        size = max(abs(value), 1e-3 * abs(slope * cost))
        if abs(problem.reported(answer.bound)[0] - value) > RELATIVE * size:
            reason = "its objective is not within 1e-6 of its bound in the model as written"
            return replace(answer, status="unsolved", duals=None, reason=reason)
    return answer if math.isfinite(slope) else replace(answer, duals=None)


class _Named(NamedTuple):
    """An answer by name, with its margins and the warnings of its ties."""

    variables: Mapping[str, Any]
    duals: Mapping[str, Any]
    margins: Sequence[Margin]
    ties: Sequence[str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompiledSolution(Solution):
    """A backend's answer to the compiled problem."""

    problem: Problem
    answer: Answer
    form: RiskForm
    in_risk_form: PreparedRisk | None
    """The problem as a risk, if it is one and the answer is optimal."""

    @cached_property
    def _given(self) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        """The variables and duals as the backend gave them."""
        duals = named_duals(self.answer, self.problem, self.inputs.program)
        return named_variables(self.answer.x or {}, self.problem), duals

    @cached_property
    def as_optimum(self) -> Optimum:
        """The answer as a point of the risk."""
        assert self.in_risk_form is not None and self.objective is not None
        point = self.in_risk_form.model.point(*self._given, self.objective)
        value = self.in_risk_form.instance.risk.at(point.x)
        return Optimum(point.x, point.multipliers, value, value)  # type: ignore[arg-type]

    @cached_property
    def _in_middle(self) -> _Named:
        """The answer with its tied intercepts in the middle, from the best source that has any."""
        form, problem, program = self.form, self.problem, self.inputs.program
        if self.in_risk_form:
            return self._by_risk(self.in_risk_form.solver, self.as_optimum)
        with suppress(NotRisk, SvmError):
            if form.partial and form.has_objective and self.status != "unbounded":
                part = form.partial.bind(self.inputs, self._given[0])
                optimum = Optimum(part.point(self._given[0], {}).x, None, 0, 0)
                if (found := self._by_risk(RiskSolver(part), optimum)).margins or found.ties:
                    return found
        answer = multipliers.with_middle_multipliers(problem, self.answer, program)
        margins = multipliers.margins_of_weights(problem, answer, program)
        if not margins and isinstance(form.form, PrimalForm):
            margins = multipliers.margins_of_constraints(problem, answer, program)
        return _Named(self._given[0], named_duals(answer, problem, program), margins, ())

    def _by_risk(self, solver: RiskSolver, optimum: Optimum) -> _Named:
        """Find the margins and ties from the whole problem as a risk, or from a part of it."""
        (variables, duals), whole = self._given, self.in_risk_form
        is_proved = whole or (self.status == "optimal" and self.bound_source == "checked")
        optimum, ties = in_middle(solver, optimum) if is_proved else (optimum, ())
        if ties and whole and whole.instance.is_dual:
            duals = whole.model.duals(optimum)
        elif ties:
            variables = dict((whole.model if whole else solver.instance).variables(optimum))
        margins, is_exact = solver.margins(optimum.x), not (whole and self.form.is_reformulated)
        scale = max((each.constant for each in margins), default=0) if whole else 1
        warnings = tie_warnings(solver.instance, optimum.x, ties, scale, is_exact)
        return _Named(variables, duals, margins, warnings)

    @cached_property
    def margins(self) -> Sequence[Margin]:
        return self._in_middle.margins

    @cached_property
    def values(self) -> Values:
        return Values(self.inputs, *self._in_middle[:2], self.answer.squared)

    def warnings(self) -> list[str]:
        tells_ties = self.status in ("optimal", "local") and not self.is_one_of_many
        warnings = kernel_warnings(self.problem, self.answer)
        warnings += width_warnings(landmark_grams(self.inputs))
        return [*warnings, *self._in_middle.ties] if tells_ties else warnings

    @cached_property
    def size(self) -> int:
        return max(entries(self.data), self.problem.coefficients)
