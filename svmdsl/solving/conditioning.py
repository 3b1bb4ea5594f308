"""Solving a problem centred and scaled, and again with other scales if that fails."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from svmdsl.problem import Answer, Feature, Problem
from svmdsl.rewrites import centre, centre_rows, scale
from svmdsl.rewrites.scale import cost_range
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.routes import Route

RESCALINGS = 3

FAINT = 1e-4
"""A search's tolerances are absolute, so its word is not taken on a scaled optimum below this."""


def conditioned(problem: Problem) -> Route:
    """The first form in which a solver is given the problem."""
    return Route.through(problem, centre, centre_rows, scale)


def answers(problem: Problem, features: frozenset[Feature], attempt: Attempt) -> Iterator[Answer]:
    """Checked answers from one solver, each from a new scaling, while more are asked for."""
    centred = Route.through(problem, centre, centre_rows)
    tried: list[float] = []
    value = None
    for _ in range(RESCALINGS + 1):
        route = Route.through(centred.problem, partial(scale, value=value))
        inner = attempt.answer(route.problem, features)
        answer = route.back(inner)
        found = 0.0 if answer.x is None else abs(centred.problem.cost(answer.x))
        faint = (
            inner.bound_source == "solver" and inner.x and abs(route.problem.cost(inner.x)) < FAINT
        )
        if faint and found and not tried:
            yield Answer(
                "unsolved", centred.back(answer).x, reason="its optimum is too faint to trust"
            )
        else:
            yield centred.back(answer)
        # The best value so far tells how large the optimum is. With none, try the extremes.
        guesses = [found, abs(answer.bound or 0), *cost_range(centred.problem)]
        value = next(
            (v for v in guesses if v and all(not 1 / 8 < v / old < 8 for old in tried)), None
        )
        if value is None or not attempt.has_time:
            return
        tried.append(value)
