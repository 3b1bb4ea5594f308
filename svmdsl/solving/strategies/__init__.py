"""Whether a solver is given the whole problem, or a working set of its rows or columns."""

from __future__ import annotations

from svmdsl.problem import Feature, Problem
from svmdsl.problem.feature import SEARCHED
from svmdsl.solving.strategies.columns import ColumnStrategy
from svmdsl.solving.strategies.direct import Strategy
from svmdsl.solving.strategies.rows import RowStrategy

__all__ = ["Strategy", "choose_strategy"]

WORKING_SETS = (RowStrategy, ColumnStrategy)


def choose_strategy(problem: Problem, features: frozenset[Feature]) -> Strategy:
    """The first working set that is worth using. Each leans on convexity."""
    convex = not features & SEARCHED
    suited = (kind.of(problem, features) for kind in WORKING_SETS if convex)
    return next(filter(None, suited), Strategy(problem, features))
