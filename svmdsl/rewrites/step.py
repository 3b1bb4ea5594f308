"""A rewrite that has been applied: the new problem, and the way back from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from svmdsl.problem import Answer, Expression, Point, Problem

LONG = 200
"""The rewrites that are only for speed leave shorter blocks as the user wrote them."""


Back: TypeAlias = Callable[[Answer], Answer]


@dataclass(frozen=True)
class Step:
    """One rewrite of one problem. `back` may leave in blocks that the problem before lacks, since
    `Chain` drops them."""

    name: str
    summary: str
    """What the rewrite did, in a line of plain words."""
    problem: Problem
    back: Back = lambda answer: answer
    """Gives `unsolved`, with the reason, where the answer does not settle the problem before."""
    changes_objective: bool = False


Rewrite: TypeAlias = Callable[[Problem], Step | None]
"""Gives None where it does not apply."""


def substituted(problem: Problem, replacements: Mapping[str, Expression]) -> Problem:
    """Return the problem with blocks of variables replaced in every row, cone and the objective."""

    def changed(expression: Expression) -> Expression:
        if expression.names.isdisjoint(replacements):
            return expression
        return expression.substituted(replacements).simplified()

    return rewritten(problem, changed)


def rewritten(problem: Problem, changed: Callable[[Expression], Expression]) -> Problem:
    """Return the problem with a change made to every row, every cone and the objective."""
    objective = None if problem.objective is None else changed(problem.objective)
    return replace(problem, objective=objective).including(
        *(replace(rows, body=changed(rows.body)) for rows in problem.rows.values()),
        *(replace(c, head=changed(c.head), tail=changed(c.tail)) for c in problem.cones.values()),
    )


def redefined(problem: Problem, changed: Callable[[Expression], Expression]) -> Problem:
    """Return the problem as `rewritten` does, with the change also made to the function that each
    helper variable stands for."""
    for helper in problem.variables.values():
        if definition := helper.definition:
            parts = tuple((changed(part), owners) for part, owners in definition.parts)
            helper = replace(helper, definition=replace(definition, parts=parts))
            problem = problem.including(helper)
    return rewritten(problem, changed)


def changing(**maps: Callable[[Point], Point]) -> Back:
    """Return a map back for answers. Each keyword names a part of an answer, and gives a function
    that returns its new or changed blocks."""

    def back(answer: Answer) -> Answer:
        parts = {key: part for key in maps if (part := getattr(answer, key)) is not None}
        changed: dict[str, Any] = {key: {**part, **maps[key](part)} for key, part in parts.items()}
        return replace(answer, **changed)

    return back


def restoring(old: Mapping[str, Expression], **maps: Callable[[Point], Point]) -> Back:
    """Return a map back as `changing` does, which also restores these old blocks of variables. Each
    is an affine function of the new variables."""
    return changing(
        x=lambda x: {name: each.value(x) for name, each in old.items()},
        ray=lambda ray: {name: each.change(ray) for name, each in old.items()},
        **maps,
    )


def sole_term(expression: Expression | None) -> tuple[str, float] | None:
    """Return the name u and number k, where the expression is k·u + constant for a scalar u."""
    if expression is None or expression.products or len(expression.linear) != 1:
        return None
    ((name, block),) = expression.linear.items()
    return (name, float(block.dense()[0, 0])) if block.shape == (1, 1) else None
