"""What kind of problem this is, read from its coefficients and never from a name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from svmdsl.problem.problem import Problem, Variables
from svmdsl.problem.structure.arrow import Arrow, arrow
from svmdsl.problem.structure.intercepts import find_curved, find_intercepts
from svmdsl.problem.structure.slacks import Slack, find_slacks

__all__ = [
    "Arrow",
    "Slack",
    "Structure",
    "analyse",
    "arrow",
]

T = TypeVar("T")

_FOUND: WeakKeyDictionary[Problem, dict[object, Any]] = WeakKeyDictionary()
"""No part refers to its problem, so the two are freed together."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Each part is found when it is first asked for, and once for each problem."""

    problem: Problem

    @property
    def slacks(self) -> Mapping[str, Slack]:
        """By name, with one that passes its value on before those that it passes it to."""
        return self._once(find_slacks)

    @property
    def curved(self) -> frozenset[str]:
        """The blocks that are in a product or a cone."""
        return self._once(find_curved)

    @property
    def intercepts(self) -> tuple[Variables, ...]:
        """Those with no bounds come first."""
        return self._once(find_intercepts, self.curved, self.slacks)

    def _once(self, find: Callable[..., T], *given: object) -> T:
        found = _FOUND.setdefault(self.problem, {})
        if find not in found:
            found[find] = find(self.problem, *given)
        return found[find]


def analyse(problem: Problem) -> Structure:
    return Structure(problem)
