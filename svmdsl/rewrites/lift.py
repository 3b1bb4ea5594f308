"""Naming what is squared, so that the Hessian is diagonal and the data stays in the rows.

Before: minimise Σ c·e², where e mixes several variables.
After:  minimise Σ c·r², with r == e.

Multiplying out would square the data's condition number, and could not be undone by centring.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.expression import Point, Products
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import Step


def lift(problem: Problem) -> Step | None:
    if problem.objective is None or not is_sum_of_squares(problem.objective):
        return None
    if all(_is_plain(each.left) for each in problem.objective.products):
        return None
    after, objective = problem, problem.objective.affine_part
    lifted: list[tuple[Variables, Rows, Products]] = []
    for each in problem.objective.products:
        if not _is_plain(each.left):
            residual = Variables.added(after.fresh("residual"), each.left.size)
            body, grid = residual.expression - each.left, Grid.plain(residual.size)
            rows = Rows(after.fresh(f"{residual.name}_is"), body, "==", grid)
            after = after.including(residual, rows)
            lifted.append((residual, rows, each))
            named = residual.expression
            each = Products(each.weights, named, named)
        objective += Expression.product(each.left, each.right, each.weights)

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        values = {residual.name: squares.left.value(x) for residual, _, squares in lifted}
        return values, {rows.name: _curvature(each) * values[r.name] for r, rows, each in lifted}

    def back(answer: Answer) -> Answer:
        if (x := answer.x) and (duals := answer.duals):
            found = (_value(squares, x, duals[rows.name]) for _, rows, squares in lifted)
            return replace(answer, squared=tuple(found))
        return answer

    summary = "give each squared expression a variable of its own"
    after = replace(after, objective=objective)
    return Step("lift", summary, after, back, forward)


def _curvature(squares: Products) -> Array:
    return 2 * squares.weights.tdot(np.ones(1))


def _value(squares: Products, x: Point, duals: Array) -> tuple[Array, Array]:
    """The squared value, and its rounding error. The value is also the multiplier of its row
    over 2c, which is the more accurate, and is used where the two agree but for rounding."""
    direct, error = squares.left.value(x), ROUNDING * squares.left.magnitude(x)
    curvature = _curvature(squares)
    implied = np.divide(duals, curvature, out=direct.copy(), where=curvature > 0)
    return np.where(np.abs(implied - direct) <= error, implied, direct), 2 * error


def _is_plain(inner: Expression) -> bool:
    """Whether each entry is a multiple of one variable."""
    if len(inner.linear) != 1 or inner.constant.any():
        return False
    (block,) = inner.linear.values()
    return not (block.is_dense and block.shape[1] > 1) and block.row_counts().max(initial=0) <= 1
