"""A rewrite that has been applied: the new problem, and the maps to it and back from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from svmdsl.problem import Answer, Array, Expression, Point, Problem

LONG = 200
"""The rewrites that are only for speed leave shorter blocks as the user wrote them."""


@dataclass(frozen=True)
class Step:
    name: str
    summary: str
    """What it did, in a line of plain words."""
    problem: Problem
    back: Callable[[Answer], Answer]
    """Gives `unsolved`, with the reason, where the answer does not settle the problem before."""
    forward: Callable[[Answer], Answer] = lambda start: start
    """A start's point and duals in the new problem's terms. It may keep blocks that have gone, and
    leave out the duals of new ones, which are then 0."""
    changes_objective: bool = False


Rewrite: TypeAlias = Callable[[Problem], Step | None]
"""Gives None where it does not apply."""


def substituted(problem: Problem, replacements: Mapping[str, Expression]) -> Problem:
    """The problem with blocks of variables replaced in every row, cone and the objective."""

    def changed(expression: Expression) -> Expression:
        if expression.names.isdisjoint(replacements):
            return expression
        return expression.substituted(replacements).simplified()

    objective = None if problem.objective is None else changed(problem.objective)
    return replace(problem, objective=objective).including(
        *(replace(rows, body=changed(rows.body)) for rows in problem.rows.values()),
        *(replace(c, head=changed(c.head), tail=changed(c.tail)) for c in problem.cones.values()),
    )


def only(point: Point | None, names: Iterable[str]) -> dict[str, Array] | None:
    return None if point is None else {name: point[name] for name in names if name in point}


def restricted(answer: Answer, problem: Problem) -> Answer:
    """The answer without the blocks that this problem does not have."""
    constraints = [*problem.rows, *problem.cones]
    return replace(
        answer,
        x=only(answer.x, problem.variables),
        ray=only(answer.ray, problem.variables),
        duals=only(answer.duals, constraints),
        farkas=only(answer.farkas, constraints),
    )


def sole_term(expression: Expression | None) -> tuple[str, float] | None:
    """The name u and number k, where the expression is k·u + constant for a scalar u."""
    if expression is None or expression.products or len(expression.linear) != 1:
        return None
    ((name, block),) = expression.linear.items()
    return (name, float(block.dense()[0, 0])) if block.shape == (1, 1) else None


def uses(problem: Problem, name: str) -> int:
    """How many of the problem's expressions have this block in them."""
    return sum(name in expression.names for expression in problem.expressions())
