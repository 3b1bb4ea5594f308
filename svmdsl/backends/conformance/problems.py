"""Small problems, built by hand."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmdsl.problem import Cones, Dense, Expression, Grid, Problem, Rows, Variables


def var(
    name: str, *shape: int, lower: Any = -np.inf, upper: Any = np.inf, integer: bool = False
) -> Variables:
    grid = Grid.plain(*shape)
    return Variables(name, grid, np.zeros(grid.size) + lower, np.zeros(grid.size) + upper, integer)


def affine(constant: Any, **blocks: Any) -> Expression:
    """`constant + Σ blocks[name] @ name`."""
    linear = {name: Dense.of(np.array(a, dtype=float, ndmin=2)) for name, a in blocks.items()}
    height = next((block.shape[0] for block in linear.values()), np.size(constant))
    return Expression(np.zeros(height) + constant, linear)


def squares(expression: Expression, weight: float = 0.5) -> Expression:
    weights = Dense.of(np.full((1, expression.size), float(weight)))
    return Expression.product(expression, expression, weights)


def rows(name: str, left: Expression, relation: Any) -> Rows:
    """`left relation 0`, stored as the compiler stores it."""
    grid = Grid.plain(left.size) if left.size != 1 else Grid.plain()
    if relation == "<=":
        return Rows(name, -left, ">=", grid, flipped=True)
    return Rows(name, left, relation, grid)


def ball(name: str, radius: float, tail: Expression, exact: bool = False) -> Cones:
    return Cones(name, affine(radius), tail, np.zeros(tail.size, int), exact)


def minimize(objective: Expression | None, *blocks: Variables | Rows | Cones) -> Problem:
    return Problem({}, {}, {}, objective).including(*blocks)


def maximize(objective: Expression, *blocks: Variables | Rows | Cones) -> Problem:
    return Problem({}, {}, {}, -objective, maximize=True).including(*blocks)


def knapsack(values: Any, weights: Any, room: float) -> Problem:
    z = var("z", len(values), lower=0, upper=1, integer=True)
    return maximize(affine(0, z=values), z, rows("room", affine(-room, z=weights), "<="))


WYNDOR = maximize(
    affine(0, x=[3, 5]),
    var("x", 2, lower=0),
    rows("plant", affine([-4, -12, -18], x=[[1, 0], [0, 2], [3, 2]]), "<="),
)
"""From Hillier and Lieberman."""

LI_HANG = minimize(
    squares(var("w", 2).expression),
    var("w", 2),
    var("b"),
    rows("margin", affine(-1, w=[[3, 3], [4, 3], [-1, -1]], b=[[1], [1], [-1]]), ">="),
)
"""The hard margin of Li Hang, Statistical Learning Methods, example 7.1."""
