"""Naming what is squared, so that the Hessian is diagonal and the data stays in the rows.

Before: minimise Σ c·e², where e mixes several variables.
After:  minimise Σ c·r², with r == e.

Multiplying out would square the data's condition number, and could not be undone by centring.
"""

from __future__ import annotations

from collections.abc import Callable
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
    return _lifted(problem, lambda each: not _is_plain(each.left))


def lift_scores(problem: Problem) -> Step | None:
    """Only the squares of a kernel's scores, as in kernel ridge regression."""
    step = _lifted(problem, lambda each: each.is_squares and bool(each.left.grams))
    return step and replace(step, back=lambda answer: answer)


def lift_total(problem: Problem) -> Step | None:
    """Likewise a sum of a kernel's scores in the objective. Its row's multiplier is always 1."""
    if (objective := problem.objective) is None:
        return None
    scores = {name: block for name, block in objective.linear.items() if block.is_lazy}
    if not scores:
        return None
    total, inner = Variables.added(problem.fresh("scores"), 1), Expression(np.zeros(1), scores)
    rows = Rows(problem.fresh(f"{total.name}_is"), total.expression - inner, "==", total.grid)
    others = {name: block for name, block in objective.linear.items() if name not in scores}
    after = replace(problem, objective=replace(objective, linear=others) + total.expression)

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        return {total.name: inner.value(x)}, {rows.name: np.ones(1)}

    summary = "give the sum of the scores a variable of its own"
    return Step("lift", summary, after.including(total, rows), forward=forward)


def _lifted(problem: Problem, wanted: Callable[[Products], bool]) -> Step | None:
    if problem.objective is None or not any(map(wanted, problem.objective.products)):
        return None
    after, objective = problem, problem.objective.affine_part
    lifted: list[tuple[Variables, Rows, Products]] = []
    for each in problem.objective.products:
        if wanted(each):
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
    """r is its multiplier over 2c. That is used where e could be the same but for rounding."""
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
