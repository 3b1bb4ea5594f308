"""The interface of a method: its settings, its signature, and what it may raise."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from svmdsl import progress
from svmdsl.problem import Array
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.risk.gap import Certificate
from svmdsl.risk.risk import Iterate, Risk


@dataclass(frozen=True)
class Job:
    """The settings of one run of a method."""

    tolerance: float
    """The method stops once the gap is this share of the objective and of the penalty."""
    deadline: Deadline = NEVER
    verbose: bool = False
    max_passes: int = 0
    """The most passes over the data that coordinate descent may make. With 0, it sets its own
    limit."""
    error: float = 0.0
    """The relative error that the scores may have, if a rough answer will do, and otherwise 0."""

    def report(self, method: str, found: Certificate) -> None:
        """Tell whoever is waiting how far the method has got."""
        if 0 < found.gap < abs(found.objective):
            share = found.gap / abs(found.objective)
            progress.report(f"solving with {method}: the gap is {share:.0e}")
        if self.verbose:
            line = f"{method}  objective {found.objective:+.10e}  gap {found.gap:.1e}"
            print(line, file=sys.stderr, flush=True)


Minimiser: TypeAlias = Callable[[Risk, Iterate | None, Job], Certificate]
"""A method, which returns the best answer that it reached from a start, good enough or not. It may
raise `Infeasible` or `NoOptimum`, or `TimeoutError` if the deadline passes before it has any
answer."""


class Infeasible(Exception):
    """The hard constraints cannot all hold. The multipliers have been checked to prove it."""

    def __init__(self, multipliers: list[Array]) -> None:
        self.multipliers = multipliers


class NoOptimum(Exception):
    """The risk has an infimum that no point attains."""
