"""Whether a solver is given the whole problem, or a working set of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from svmdsl.problem import Answer, Feature, Problem
from svmdsl.solving import conditioning
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.working_set import columns, rounds
from svmdsl.solving.working_set.families import Split, split


@dataclass(frozen=True)
class Strategy:
    problem: Problem
    features: frozenset[Feature]
    name: str = "direct"
    summary: str | None = None
    split: Split | None = None

    @property
    def working_core(self) -> int | None:
        return self.split and self.split.rest.width

    def answers(self, attempt: Attempt, start: Answer | None = None) -> Iterator[Answer]:
        if self.split:
            return rounds.answers(self.split, self.features, attempt)
        return conditioning.answers(self.problem, self.features, attempt, start)


Direct = Strategy


def choose_strategy(problem: Problem, features: frozenset[Feature]) -> Strategy:
    if not features & {Feature.INTEGERS, Feature.NONCONVEX}:
        if found := split(problem):
            return Strategy(problem, features, "rows", found.summary, found)
        if columns.applies(problem):
            return Strategy(problem, features, "columns", columns.SUMMARY)
    return Direct(problem, features)
