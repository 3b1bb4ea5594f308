"""What a solve will do: the value that `solve` runs and `explain` prints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from svmdsl import rewrites
from svmdsl.problem import Problem, Status
from svmdsl.rewrites import Chain
from svmdsl.solving.choice import Choice, choose

SOLVED: frozenset[Status] = frozenset(get_args(Status)) - {"unsolved"}


@dataclass(frozen=True)
class Route:
    """One way to rewrite a problem, and the solvers for what comes out. Its parts are worked out
    when they are first read, as most routes are never followed."""

    opening: Chain
    """The problem after a tentative rewrite, or as it is."""
    solver: str
    after: frozenset[Status] = frozenset()
    """A later route is tried if the first one's own problem ended so, and that settled nothing."""

    @cached_property
    def chain(self) -> Chain:
        return self.opening.exhausting(rewrites.EXACT)

    @property
    def lifted(self) -> Chain:
        """The chain to the problem as any solver takes it, with the user's variables and units."""
        return self.chain.then(rewrites.lift)

    @cached_property
    def choice(self) -> Choice:
        return choose(self.chain, self.solver)


@dataclass(frozen=True)
class Plan:
    problem: Problem
    first: Route
    later: tuple[Route, ...] = ()


def plan(problem: Problem, solver: str) -> Plan:
    """A named solver that cannot take the first route is refused."""
    found = _routes(problem, solver)
    if refusal := found.first.choice.refusal:
        raise refusal
    return found


def _routes(problem: Problem, solver: str) -> Plan:
    written = Chain(problem).exhausting(rewrites.KERNELS)
    for tentative in rewrites.TENTATIVE:
        if (opening := written.then(tentative.rewrite)) is not written:
            sequels = (
                Route(written.then(rewrite), solver, frozenset({status}))
                for status, rewrite in tentative.sequels
            )
            return Plan(problem, Route(opening, solver), (*sequels, Route(written, solver, SOLVED)))
    return Plan(problem, Route(written, solver))
