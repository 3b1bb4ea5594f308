"""Whether a solver is given the whole problem, or a working set of its rows."""

from __future__ import annotations

from svmdsl.problem import Feature, Problem
from svmdsl.problem.feature import SEARCHED
from svmdsl.solving.strategies.direct import Strategy
from svmdsl.solving.strategies.rows import RowStrategy

__all__ = ["Strategy", "choose_strategy"]

WORKING_SETS = (RowStrategy,)


def choose_strategy(problem: Problem, features: frozenset[Feature]) -> Strategy:
    """The first working set that is worth using. Each leans on convexity."""
    convex = not features & SEARCHED
    suited = (kind.of(problem, features) for kind in WORKING_SETS if convex)
    return next(filter(None, suited), Strategy(problem, features))
