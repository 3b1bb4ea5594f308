"""The scores by which `auto` chooses a solver, and the facts about a problem that they depend
on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from svmdsl.problem import Feature, Problem, class_name, flatten
from svmdsl.problem.arrow import arrow
from svmdsl.problem.feature import SEARCHED

SMALL = 10_000
"""Up to this many coefficients, an active-set method is quick, and its answers are exact."""

SMALL_CORE = 1500
"""A dense system this large is factorised in a few hundredths of a second."""

MOST_FILL = 200
"""A dense system with more entries than this for each coefficient loses to a sparse factor."""


@dataclass(frozen=True)
class Suitability:
    """A solver's judgement of how well it suits a problem."""

    score: float
    """A score of up to 1. `auto` tries the highest first, and never a solver that scores 0."""
    reason: str
    """The end of the sentence "clarabel, because ..."."""
    patience: float = math.inf
    """The seconds after which the next solver, if there is one, should have its turn."""


@dataclass(frozen=True, eq=False)
class Shape:
    """The facts about a problem by which a solver's suitability is judged."""

    problem: Problem
    features: frozenset[Feature]

    @property
    def kind(self) -> str:
        """The class: LP, QP, SOCP, MILP and so on."""
        return class_name(self.features)

    @property
    def needs_search(self) -> bool:
        return bool(self.features & SEARCHED)

    @cached_property
    def coefficients(self) -> int:
        return self.problem.coefficients

    @property
    def is_small(self) -> bool:
        return self.coefficients <= SMALL

    @cached_property
    def core(self) -> int:
        """The size of the dense system that is left once each row's own slacks are eliminated."""
        return max(1, arrow(flatten(self.problem)).core)

    @property
    def has_small_core(self) -> bool:
        return self.core <= SMALL_CORE or self.core**2 <= MOST_FILL * self.coefficients

    @property
    def description(self) -> str:
        """The reason of a solver that has no more particular one."""
        if self.needs_search:
            return f"{self.kind} problems need a search by branch and bound"
        if self.features - {Feature.QUADRATIC}:
            return "it takes cones"
        return f"this is a {'small' if self.is_small else 'large, sparse'} {self.kind}"
