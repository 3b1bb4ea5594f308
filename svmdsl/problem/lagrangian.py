"""The gradient of the Lagrangian f - Σ duals·body."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array
from svmdsl.problem.problem import Problem


def weighted_terms(problem: Problem, duals: Point) -> list[tuple[Expression, Array]]:
    """Return each expression in the Lagrangian, with the weights of its rows. A constraint that is
    not in `duals` is left out."""
    terms = [(problem.objective, np.ones(1))] if problem.objective else []
    terms += [(rows.body, -duals[name]) for name, rows in problem.rows.items() if name in duals]
    for cones in (cones for name, cones in problem.cones.items() if name in duals):
        heads, tails = np.split(-duals[cones.name], [cones.size])
        terms += [(cones.head, heads), (cones.tail, tails)]
    return terms


def reduced_costs(problem: Problem, x: Point, duals: Point) -> dict[str, Array]:
    """Return the gradient of the Lagrangian at x, for each block of variables."""
    total = {name: np.zeros(block.size) for name, block in problem.variables.items()}
    for expression, weights in weighted_terms(problem, duals):
        for name, part in expression.gradient(x, weights).items():
            total[name] += part
    return total
