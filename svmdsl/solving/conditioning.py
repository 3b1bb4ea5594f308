"""Solving a problem centred and scaled, and again with other scales if that fails."""

from __future__ import annotations

import math
from collections.abc import Iterator

from svmdsl.problem import Answer, Feature, Problem
from svmdsl.problem.sizes import typical
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.rewrites import CENTRING, Chain, scale
from svmdsl.rewrites.equilibration import Costs, equilibrate
from svmdsl.solving.attempt import Attempt

RESCALINGS = 2
"""The most scalings that one solver is given after its first."""

SAME_SIZE = 8
"""Guesses at the optimum within this factor of each other give much the same scales."""

FAINT = 1e-4
"""A search's tolerances are absolute, so its word is not taken on a scaled optimum below this."""


def conditioned(problem: Problem) -> Chain:
    """The rewrites that lead to the problem as a solver first sees it."""
    return Chain.through(problem, *CENTRING, scale)


def answers(
    problem: Problem, features: frozenset[Feature], attempt: Attempt, start: Answer | None = None
) -> Iterator[Answer]:
    """Checked answers from one solver, each from a new scaling, while more are asked for."""
    centred = Chain.through(problem, *CENTRING)
    start = centred.forward(start)
    first = scales = equilibrate(centred.problem)
    tried: list[float] = []
    for _ in range(RESCALINGS + 1):
        scaled = Chain(centred.problem, (scale(centred.problem, scales),))
        inner = attempt.answer(scaled.problem, features, scaled.forward(start))
        answer = scaled.back(inner)
        found = 0.0 if answer.x is None else abs(centred.problem.cost(answer.x))
        searched = inner.x if inner.bound_source == "solver" else None
        if searched and found and not tried and abs(scaled.problem.cost(searched)) < FAINT:
            reason = "its optimum is too faint to trust"
            yield Answer("unsolved", centred.back(answer).x, reason=reason)
        else:
            yield centred.back(answer)
        if not attempt.has_time:
            return
        start = None  # it may be what led the solver astray
        if scales is first and math.isfinite(first.far):
            # A bound that was left out may be where the optimum lies.
            scales = equilibrate(centred.problem, stretch=first.far)
            continue
        # The best value so far tells how large the optimum is. With none, try the extremes.
        guesses = [found, *first.costs]
        if (value := next((each for each in guesses if _is_new(each, tried)), None)) is None:
            return
        tried.append(value)
        scales = equilibrate(centred.problem, value)


def _is_new(guess: float, tried: list[float]) -> bool:
    return guess > 0 and not any(1 / SAME_SIZE < guess / old < SAME_SIZE for old in tried)


def lost_to_rounding(problem: Problem) -> str | None:
    """Why no scaling can help, if within the bounds a dense Hessian's rounding hides the slope."""
    costs = Costs(problem)
    for name, block in problem.variables.items():
        slope, curvature = typical(costs.slopes[name]), typical(costs.curvatures[name])
        reach = typical(block.upper - block.lower)
        if name in costs.coupled and 0 < RELATIVE * slope < ROUNDING * curvature * reach:
            return (
                f"the objective's quadratic terms reach about {curvature * reach * reach:.0e}, so "
                f"its linear terms, of about {slope * reach:.0e}, are lost in rounding: "
                "standardize the data, or lower the parameters that make those terms so large"
            )
    return None
