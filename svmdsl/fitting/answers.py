"""An answer's numbers in the user's names and shapes."""

from __future__ import annotations

from typing import Any

from svmdsl.language import Program
from svmdsl.problem import Answer, Point, Problem
from svmdsl.results.values import plain


def named_variables(x: Point, problem: Problem) -> dict[str, Any]:
    blocks = problem.variables.values()
    return {b.name: plain(b.grid.spread(x[b.name])) for b in blocks if not b.helper}


def named_duals(answer: Answer, problem: Problem, program: Program) -> dict[str, Any]:
    """Each dual is the rate of change of the objective with its right side, both as written."""
    if answer.duals is None or answer.status != "optimal" or problem.objective is None:
        return {}
    slope = problem.reported(problem.cost(answer.x) if problem.outer and answer.x else 0.0)[1]
    single = {name for name, c in program.constraints.items() if len(c.operators) == 1}
    return {
        rows.constraint: plain(
            rows.grid.spread(answer.duals[name] * (-slope if rows.flipped else slope))
        )
        for name, rows in problem.rows.items()
        if rows.constraint is not None and rows.constraint in single
    }
