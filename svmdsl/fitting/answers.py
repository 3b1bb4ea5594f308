"""A backend's answer in the terms of the model as written: its names, shapes and objective."""

import math
from dataclasses import replace
from typing import Any

from svmdsl.language import Program
from svmdsl.problem import Answer, Point, Problem
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.solution import plain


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
        rows.constraint: plain(rows.grid.spread(answer.duals[name] * slope * (-1) ** rows.flipped))
        for name, rows in problem.rows.items()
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
