"""A square that many rows have in common is held up by one variable.

Before: aᵢ - ‖cᵢ - v‖² >= 0, with aᵢ affine, as for a ball round the data.
After:  aᵢ - ‖cᵢ‖² + 2·cᵢ·v - s >= 0, which is linear, and the one row s >= ‖v‖².

The entries may have weights, if they are in the same proportions in every row. v is first measured
from the mean of the cᵢ, or multiplying out would lose the digits of data that is far from 0.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Dense, Expression, Grid, Point, Problem, Rows, Variables
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.structure.arrow import FEW
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import LONG, Step, restoring, substituted

MANY_SQUARES = 4000
"""Fewer rows gain too, if they have so many squares between them."""


def common_square(problem: Problem) -> Step | None:
    for rows in problem.rows.values():
        body = rows.body
        if rows.relation != ">=" or len(body.products) != 1 or body.grams:
            continue
        wide = rows.size > FEW and body.products[0].left.size >= MANY_SQUARES
        if (rows.size >= LONG or wide) and (step := _step(problem, rows)):
            return step
    return None


def _step(problem: Problem, rows: Rows) -> Step | None:
    (squares,) = rows.body.products
    inner, weights = squares.left, squares.weights.scaled(-1.0)
    if len(inner.linear) != 1 or not is_sum_of_squares(-rows.body):
        return None
    ((name, picks),) = inner.linear.items()
    v = problem.variables[name]
    if v.integer or rows.size * v.size > weights.stored or picks.row_counts().max() > 1:
        return None
    curvatures = (weights @ picks.mapped(np.square)).dense()
    totals = curvatures.sum(axis=0)
    shares = curvatures.sum(axis=1) / totals.sum()
    if not totals.all() or not np.allclose(
        curvatures, np.outer(shares, totals), ROUNDING * v.size, 0
    ):
        return None

    middle = -picks.tdot(weights.tdot(np.ones(rows.size)) * inner.constant) / totals
    moved = v.expression + middle
    offsets = inner.value({name: middle})
    slopes = Dense.of((weights @ picks.scaled(2 * offsets)).dense())

    s = Variables.added(problem.fresh("square"), 1, 0)
    spent = {name: slopes, s.name: Dense.of(shares[:, None] * rows.size)}
    body = rows.body.affine_part.substituted({name: moved}) - Expression(
        weights.dot(offsets**2), spent
    )
    square = Expression.product(v.expression, v.expression, Dense.row(totals / rows.size))
    held = Rows(problem.fresh(f"{s.name}_is"), s.expression - square, ">=", Grid.plain(), rows.span)
    after = substituted(problem.without([rows.name]), {name: moved}).including(
        replace(v, lower=v.lower - middle, upper=v.upper - middle),
        s,
        replace(rows, body=body),
        held,
    )

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        start = {name: x[name] - middle}
        price = np.array([shares @ y[rows.name] * rows.size])
        return start | {s.name: square.value(start)}, {held.name: price}

    summary = (
        f"give the square that all rows of {rows.name} share a variable, which makes them linear"
    )
    return Step("common square", summary, after, restoring({name: moved}), forward)
