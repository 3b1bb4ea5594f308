"""Answers that one fit leaves for the next, which has the same problems with other parameters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from svmdsl.problem import Answer, Problem

Layout = tuple[tuple[str, int], ...]
Starts = dict[Layout, list[Answer | None]]
"""A fit may solve many problems, as for stages or pairs of classes. They are told apart by their
variables, and then by their order."""

_CURRENT: ContextVar[tuple[Starts, Starts] | None] = ContextVar("starts", default=None)


@contextmanager
def starting_from(earlier: Starts) -> Iterator[Starts]:
    """Within this, each solve starts from its like among these. It gives those for the next fit."""
    found: Starts = {}
    token = _CURRENT.set((earlier, found))
    try:
        yield found
    finally:
        _CURRENT.reset(token)


def recalled(problem: Problem) -> Answer | None:
    earlier, found = _CURRENT.get() or ({}, {})
    answers, place = earlier.get(_layout(problem), []), len(found.get(_layout(problem), []))
    return answers[place] if place < len(answers) else None


def remember(problem: Problem, answer: Answer) -> None:
    if current := _CURRENT.get():
        current[1].setdefault(_layout(problem), []).append(
            answer if answer.status == "optimal" else None
        )


def _layout(problem: Problem) -> Layout:
    return tuple((name, block.size) for name, block in problem.variables.items())
