"""One of a model's problems once it is solved, and what it passes on to the next."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from svmdsl.compiler import Inputs
from svmdsl.language.uses import uses
from svmdsl.problem import Answer, Problem, Status
from svmdsl.results.centring import Centred
from svmdsl.results.values import named_duals, named_variables


@dataclass(frozen=True)
class StageResult:
    """How one of several problems ended."""

    status: Status
    objective: float | None
    bound: float | None
    solver: str


@dataclass(frozen=True, eq=False)
class SolvedStage:
    """With `centred`, the problem is its, and not that of the inputs as they were given."""

    inputs: Inputs
    problem: Problem
    centred: Centred | None
    answer: Answer
    solver: str
    violation: float | None
    seconds: Mapping[str, float]

    @property
    def solved(self) -> bool:
        return self.answer.status in ("optimal", "feasible")

    @property
    def summary(self) -> StageResult:
        answer, problem = self.answer, self.problem
        objective, bound = None, math.inf
        has_value = problem.objective and answer.status not in ("infeasible", "unbounded")
        if has_value and answer.x is not None:
            objective = problem.reported(problem.cost(answer.x))[0] + 0.0
        if answer.bound is not None:
            bound = problem.reported(answer.bound)[0] + 0.0
        return StageResult(
            answer.status, objective, bound if math.isfinite(bound) else None, self.solver
        )

    @property
    def shapes_decision(self) -> bool:
        """Whether the decision names one of its variables or duals."""
        program = self.inputs.program
        stage = program.stages[self.inputs.stage]
        own = {var.name for var in stage.variables} | {f"dual({c})" for c in stage.constraints}
        return program.decision is not None and not own.isdisjoint(uses(program, program.decision))

    def next_inputs(self) -> Inputs:
        given, x = self.inputs, self.answer.x
        assert x is not None
        solved = {**given.solved, **named_variables(x, self.problem)}
        duals = {**given.duals, **named_duals(self.answer, self.problem, given.program)}
        return replace(given, stage=given.stage + 1, solved=solved, duals=duals)
