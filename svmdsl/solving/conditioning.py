"""Solving a problem centred and scaled, and again with other scales if that fails."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from svmdsl.problem import Answer, Feature, Problem
from svmdsl.problem.form import Form
from svmdsl.rewrites import FOR_FORM, Chain
from svmdsl.rewrites.scale import cost_range, scale
from svmdsl.solving.attempt import Attempt

RESCALINGS = 3

SAME_SIZE = 8
"""Guesses at the optimum within this factor of each other give much the same scales."""

FAINT = 1e-4
"""A search's tolerances are absolute, so its word is not taken on a scaled optimum below this."""


def conditioned(problem: Problem, form: Form = Form.CONDITIONED) -> Chain:
    """To the problem as a solver that wants this form is first given it."""
    centred = _centred(problem, form)
    return centred.then(scale) if Form.SCALED in form else centred


def _centred(problem: Problem, form: Form) -> Chain:
    return Chain.through(problem, *(FOR_FORM[Form.CENTRED] if Form.CENTRED in form else ()))


def answers(
    problem: Problem, features: frozenset[Feature], attempt: Attempt, start: Answer | None = None
) -> Iterator[Answer]:
    """Checked answers from one solver, each from a new scaling, while more are asked for."""
    form = attempt.backend.form
    centred = _centred(problem, form)
    start = centred.forward(start)
    if Form.SCALED not in form:
        yield centred.back(attempt.answer(centred.problem, features, start))
        return
    tried: list[float] = []
    value = None
    for _ in range(RESCALINGS + 1):
        scaled = Chain.through(centred.problem, partial(scale, value=value))
        inner = attempt.answer(scaled.problem, features, scaled.forward(start))
        answer = scaled.back(inner)
        found = 0.0 if answer.x is None else abs(centred.problem.cost(answer.x))
        searched = inner.x if inner.bound_source == "solver" else None
        if searched and found and not tried and abs(scaled.problem.cost(searched)) < FAINT:
            reason = "its optimum is too faint to trust"
            yield Answer("unsolved", centred.back(answer).x, reason=reason)
        else:
            yield centred.back(answer)
        # The best value so far tells how large the optimum is. With none, try the extremes.
        guesses = [found, abs(answer.bound or 0), *cost_range(centred.problem)]
        value = next((guess for guess in guesses if _is_new(guess, tried)), None)
        if value is None or not attempt.has_time:
            return
        tried.append(value)
        start = None  # it may be what led the solver astray


def _is_new(guess: float, tried: list[float]) -> bool:
    return guess > 0 and not any(1 / SAME_SIZE < guess / old < SAME_SIZE for old in tried)
