"""Naming what is squared, so that the Hessian is diagonal and the data stays in the rows.

Before: minimise Σ c·e², where e mixes several variables.
After:  minimise Σ c·r², with r == e.

Multiplying out would square the data's condition number, and could not be undone by centring.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import (
    Answer,
    Array,
    Expression,
    Grid,
    Point,
    Problem,
    Products,
    Rows,
    Variables,
)
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import Step, restricted


def lift(problem: Problem) -> Step | None:
    if problem.objective is None or not is_sum_of_squares(problem.objective):
        return None
    after, objective = problem, problem.objective.affine_part
    lifted: list[tuple[Variables, Rows, Products]] = []
    for each in problem.objective.products:
        inner = each.left
        if not _is_plain(inner):
            residual = Variables.added(after.fresh("residual"), inner.size)
            body, grid = residual.expression - inner, Grid.plain(inner.size)
            rows = Rows(after.fresh(f"{residual.name}_is"), body, "==", grid)
            after = after.including(residual, rows)
            lifted.append((residual, rows, each))
            inner = residual.expression
        objective += Expression.product(inner, inner, each.weights)
    if not lifted:
        return None

    def forward(start: Answer) -> Answer:
        if start.x is None:
            return start
        x, duals = dict(start.x), dict(start.duals or {})
        for residual, rows, squares in lifted:
            x[residual.name] = squares.left.value(start.x)
            duals[rows.name] = 2 * squares.weights.tdot(np.ones(1)) * x[residual.name]
        return replace(start, x=x, duals=duals)

    def back(answer: Answer) -> Answer:
        if (x := answer.x) and (duals := answer.duals):
            found = (_value(squares, x, duals[rows.name]) for _, rows, squares in lifted)
            answer = replace(answer, squared=tuple(found))
        return restricted(answer, problem)

    summary = "give each squared expression a variable of its own"
    after = replace(after, objective=objective)
    return Step("lift", summary, after, back, forward)


def _value(squares: Products, x: Point, duals: Array) -> tuple[Array, Array]:
    """r is its multiplier over 2c. That is used where e could be the same but for rounding."""
    direct, error = squares.left.value(x), ROUNDING * squares.left.magnitude(x)
    curvature = 2 * squares.weights.tdot(np.ones(1))
    implied = np.divide(duals, curvature, out=direct.copy(), where=curvature > 0)
    return np.where(np.abs(implied - direct) <= error, implied, direct), 2 * error


def _is_plain(inner: Expression) -> bool:
    """Whether each entry is a multiple of one variable."""
    if len(inner.linear) != 1 or inner.constant.any():
        return False
    (block,) = inner.linear.values()
    return not (block.is_dense and block.shape[1] > 1) and block.row_counts().max(initial=0) <= 1
