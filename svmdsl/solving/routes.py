"""The ways to rewrite a problem into one that a solver takes, best first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from svmdsl.errors import Span
from svmdsl.problem import Answer, Feature, Problem, Status, features
from svmdsl.rewrites import (
    Rewrite,
    Step,
    conic,
    endless_margin,
    lift,
    merge,
    relax,
    square,
    strict,
    substitute,
    unit_norm,
)
from svmdsl.solving.working_set.families import Split, split

GLOBAL = frozenset({Feature.INTEGERS, Feature.NONCONVEX})

ALWAYS: tuple[Rewrite, ...] = (strict, square, conic, substitute, substitute, merge, merge, lift)
"""Two of these take one block at a time, and a model may well have two."""


@dataclass(frozen=True)
class Route:
    start: Problem
    steps: tuple[Step, ...]

    @staticmethod
    def through(problem: Problem, *rewrites: Rewrite) -> Route:
        """By each of these rewrites that applies."""
        route = Route(problem, ())
        for rewrite in rewrites:
            if step := rewrite(route.problem):
                route = Route(problem, (*route.steps, step))
        return route

    @property
    def problem(self) -> Problem:
        return self.steps[-1].problem if self.steps else self.start

    @cached_property
    def places(self) -> dict[Feature, Span | None]:
        """What a solver must be able to do, and where the model asks for it."""
        return features(self.problem)

    @property
    def features(self) -> frozenset[Feature]:
        return frozenset(self.places)

    @cached_property
    def split(self) -> Split | None:
        """Its families of rows, where a working set is worth using."""
        return None if self.features & GLOBAL else split(self.problem)

    def begins_with(self, name: str) -> bool:
        return bool(self.steps) and self.steps[0].name == name

    def back(self, answer: Answer) -> Answer:
        for step in reversed(self.steps):
            answer = step.back(answer)
        return answer


def routes(problem: Problem, seen: list[Status]) -> Iterator[Route]:
    """A later route is for when the one before was solved, and that settled nothing. The caller
    appends to `seen` the status of each route's own problem."""
    first = Route.through(problem, unit_norm, *ALWAYS)
    if first.begins_with("unit norm"):
        yield first
        if seen[-1] == "optimal":
            yield Route.through(problem, endless_margin, *ALWAYS)
        yield Route.through(problem, *ALWAYS)
        return
    relaxed = Route.through(problem, relax, *ALWAYS) if relax(problem) else None
    if relaxed and Feature.NONCONVEX not in relaxed.features:
        yield relaxed
    yield first
