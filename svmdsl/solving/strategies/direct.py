"""The whole problem at once, which is also what every other strategy falls back on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from svmdsl.problem import Answer, Feature, Problem
from svmdsl.solving import conditioning, ties
from svmdsl.solving.attempt import Attempt


@dataclass(frozen=True)
class Strategy:
    name: ClassVar[str] = "direct"
    title: ClassVar[str] = "working set"
    """What `explain` calls it, if it has a summary."""

    problem: Problem
    """Rewritten, but neither centred nor scaled."""
    features: frozenset[Feature]

    @property
    def summary(self) -> str | None:
        """What it does in place of solving the whole problem, in a line of plain words."""
        return None

    @property
    def working_core(self) -> int | None:
        """Where the solver is given only some of the rows, the variables that they share."""
        return None

    def answers(self, attempt: Attempt, start: Answer | None = None) -> Iterator[Answer]:
        """Checked answers to the problem, while more are asked for and the deadline allows."""
        return conditioning.answers(self.problem, self.features, attempt, start)

    def centred(self, answer: Answer) -> Answer:
        """With a tied intercept moved to the middle."""
        return ties.centred(self.problem, answer)
