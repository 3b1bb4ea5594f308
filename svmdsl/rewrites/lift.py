"""Naming what is squared, so that the Hessian is diagonal and the data stays in the rows.

Before: minimise Σ c·e², where e mixes several variables.
After:  minimise Σ c·r², with r == e.

Multiplying out would square the data's condition number, and could not be undone by centring.
"""

from __future__ import annotations

from dataclasses import replace

from svmdsl.problem import Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.rewrites.step import Step, restricted


def lift(problem: Problem) -> Step | None:
    if problem.objective is None or not is_sum_of_squares(problem.objective):
        return None
    after, objective = problem, problem.objective.affine_part
    for each in problem.objective.products:
        inner = each.left
        if not _is_plain(inner):
            residual = Variables.added(after.fresh("residual"), inner.size)
            body, grid = residual.expression - inner, Grid.plain(inner.size)
            after = after.including(
                residual, Rows(after.fresh(f"{residual.name}_is"), body, "==", grid)
            )
            inner = residual.expression
        objective += Expression.product(inner, inner, each.weights)
    if after is problem:
        return None
    summary = "give each squared expression a variable of its own"
    return Step(
        "lift", summary, replace(after, objective=objective), lambda a: restricted(a, problem)
    )


def _is_plain(inner: Expression) -> bool:
    """Whether each entry is a multiple of one variable."""
    if len(inner.linear) != 1 or inner.constant.any():
        return False
    (block,) = inner.linear.values()
    return not (block.is_dense and block.shape[1] > 1) and block.row_counts().max(initial=0) <= 1
