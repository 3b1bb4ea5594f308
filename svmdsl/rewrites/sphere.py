"""Finding a constraint that fixes or caps a norm, however it is spelt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Cones, Expression, Problem, Rows
from svmdsl.problem.cones import SECOND_ORDER


@dataclass(frozen=True, eq=False)
class Sphere:
    """A constraint `‖vector‖ == radius`, or `<=` where the rows are an inequality."""

    rows: Rows
    vector: Expression
    radius: float
    slope: float
    """The rate at which the row's body grows with the norm, on the sphere."""
    blocks: tuple[str, ...]
    """The blocks that state it, and do nothing else."""


def spheres(problem: Problem) -> Iterator[Sphere]:
    """Yield each constraint that fixes or caps a norm."""
    for rows in problem.rows.values():
        if rows.size == 1 and rows.relation != ">":
            sphere = _from_norm(rows, problem) or _from_squares(rows)
            if sphere and (rows.relation == "==" or sphere.slope < 0):
                yield sphere


def sole_term(expression: Expression | None) -> tuple[str, float]:
    """Return the name u and number k, where the expression is k·u + constant for a scalar u. For
    any other expression, return no name and 0."""
    if expression is None or expression.products or len(expression.linear) != 1:
        return "", 0.0
    ((name, block),) = expression.linear.items()
    return (name, float(block.dense()[0, 0])) if block.shape == (1, 1) else ("", 0.0)


def sole_norm(expression: Expression, problem: Problem) -> tuple[str, float, Cones] | None:
    """Return u, k and u's cone, if the expression is k·u + constant for a norm u with no other
    use."""
    name, slope = sole_term(expression)
    if name and sum(name in each.names for each in problem.expressions()) == 2:
        for cone in problem.cones.values():
            is_norm = cone.kind is SECOND_ORDER and cone.defines == name
            if is_norm and sole_term(cone.head) == (name, 1.0):
                return name, slope, cone
    return None


def _from_norm(rows: Rows, problem: Problem) -> Sphere | None:
    if not (found := sole_norm(rows.body, problem)):
        return None
    name, slope, cone = found
    radius, blocks = -float(rows.body.constant[0]) / slope, (rows.name, cone.name, name)
    return Sphere(rows, cone.tail, radius, slope, blocks) if radius > 0 else None


def _from_squares(rows: Rows) -> Sphere | None:
    body = rows.body
    if body.linear or len(body.products) != 1 or not body.products[0].is_squares:
        return None
    constant = float(body.constant[0])
    weights = -np.sign(constant) * body.products[0].weights.tdot(np.ones(1))
    if not constant or np.any(weights < 0):
        return None
    radius = float(np.sqrt(abs(constant)))
    vector = body.products[0].left.scaled(np.sqrt(weights))
    return Sphere(rows, vector, radius, -2 * constant / radius, (rows.name,))
