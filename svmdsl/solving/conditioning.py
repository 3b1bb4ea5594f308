"""Solving a problem scaled, and again with other scales if that fails."""

from __future__ import annotations

import math
from collections.abc import Iterator

from svmdsl.problem import Answer, Feature, Point, Problem
from svmdsl.rewrites import Chain
from svmdsl.rewrites.scale import Scales, equilibrate, scale
from svmdsl.solving.attempt import Attempt

RESCALINGS = 2
"""The most scalings that one solver is given after its first."""

SAME_SIZE = 8
"""Guesses at the optimum within this factor of each other give much the same scales."""

FAINT = 1e-4
"""A search's tolerances are absolute, so its word is not taken on a scaled optimum below this."""


def answers(
    problem: Problem, features: frozenset[Feature], attempt: Attempt, start: Answer | None = None
) -> Iterator[Answer]:
    """Yield checked answers from one solver, each from a new scaling, while more are asked for."""
    first = scales = equilibrate(problem)
    start = start and _scaled_start(start, first)
    tried: list[float] = []
    for _ in range(RESCALINGS + 1):
        scaled = Chain(problem, (scale(problem, scales),))
        inner = attempt.through(scaled).answer(scaled.problem, features, start)
        answer = scaled.back(inner)
        found = 0.0 if answer.x is None else abs(problem.cost(answer.x))
        searched = inner.x if inner.bound_source == "solver" else None
        if searched and found and not tried and abs(scaled.problem.cost(searched)) < FAINT:
            answer = Answer("unsolved", answer.x, reason="its optimum is too faint to trust")
        yield answer
        if not attempt.has_time:
            return
        start = None  # it may be what led the solver astray
        if scales is first and math.isfinite(first.far):
            # A bound that was left out may be where the optimum lies.
            scales = equilibrate(problem, stretch=first.far)
            continue
        # The best value so far tells how large the optimum is. With none, try the extremes.
        guesses = [each for each in (found, *first.costs) if _is_new(each, tried)]
        if not guesses:
            return
        tried.append(guesses[0])
        scales = equilibrate(problem, guesses[0])


def _scaled_start(start: Answer, scales: Scales) -> Answer | None:
    """Return the start in the units of the scaled problem, or None if its blocks are not the
    problem's."""
    x, duals = start.x or {}, start.duals or {}
    if _sizes(x) != _sizes(scales.columns) or _sizes(duals) != _sizes(scales.rows):
        return None
    x = {name: x[name] / s for name, s in scales.columns.items()}
    duals = {name: duals[name] / r / scales.objective for name, r in scales.rows.items()}
    return Answer("unsolved", x, duals)


def _sizes(point: Point) -> dict[str, int]:
    return {name: len(values) for name, values in point.items()}


def _is_new(guess: float, tried: list[float]) -> bool:
    return guess > 0 and not any(1 / SAME_SIZE < guess / old < SAME_SIZE for old in tried)
