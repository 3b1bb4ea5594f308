"""The plan of a solve: the rewrites and solvers that `solve` runs and `explain` prints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from svmdsl import backends, rewrites
from svmdsl.backends import Backend, Shape, Suitability
from svmdsl.errors import Refusal
from svmdsl.problem import Feature, Problem, Status, class_name, features
from svmdsl.rewrites import Chain
from svmdsl.rewrites.switches import switches
from svmdsl.wording import advice

SOLVED: frozenset[Status] = frozenset(get_args(Status)) - {"unsolved"}

ASKED_FOR = Suitability(1.0, "it was asked for")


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
        """The rewrites that settle the problem's class."""
        keeps_choices = self.solver.lower() == "branch"
        own = [each for each in rewrites.EXACT if not (keeps_choices and each is switches)]
        return self.opening.exhausting(own)

    @property
    def lifted(self) -> Chain:
        """The chain to the problem as any solver takes it, with the user's variables and units."""
        return self.chain.then(rewrites.lift)

    @cached_property
    def centred(self) -> Chain:
        """The chain to the problem as the solvers get it, but for its scaling."""
        return self.chain.then(*rewrites.LAST)

    @cached_property
    def features(self) -> frozenset[Feature]:
        return frozenset(features(self.chain.problem))

    @cached_property
    def candidates(self) -> list[tuple[Backend, Suitability]]:
        """The solvers, in the order in which to try them."""
        if self.solver.lower() == "auto":
            return backends.ranked(Shape(self.centred.problem, self.features))
        named = backends.find(self.solver)
        return [(named, ASKED_FOR)] if named.takes(self.features) else []

    @property
    def why(self) -> str:
        """The reason why the first solver is first, or why there is none."""
        if self.candidates:
            return self.candidates[0][1].reason
        kind, remedy = class_name(self.features), _who_can(self.features)
        if self.solver.lower() == "auto":
            return f"this is a {kind} problem; {remedy}"
        return f"{backends.find(self.solver).name} does not solve {kind} problems; {remedy}"


@dataclass(frozen=True)
class Plan:
    """The routes for a problem, in the order in which they are tried."""

    first: Route
    later: tuple[Route, ...] = ()


def plan(problem: Problem, solver: str) -> Plan:
    """Return the routes for a problem. A named solver that cannot take the first route is
    refused."""
    written = Chain(problem).exhausting(rewrites.KERNELS)
    found = Plan(Route(written, solver))
    for tentative, sequels in rewrites.TENTATIVE.items():
        if (opening := written.then(tentative)) is not written:
            later = [Route(written.then(each), solver, frozenset({"optimal"})) for each in sequels]
            found = Plan(Route(opening, solver), (*later, Route(written, solver, SOLVED)))
            break
    if solver.lower() != "auto":
        _check_taken(backends.find(solver), found.first)
    return found


def _check_taken(backend: Backend, route: Route) -> None:
    """Raise an error if the solver does not take the problem, at the construct that stops it."""
    if not backend.takes(route.features):
        places = features(route.chain.problem)
        alone = [feature for feature in places if not backend.takes(frozenset({feature}))]
        blamed = max(alone or places, key=list(Feature).index)
        what = blamed.value if alone else " together with ".join(each.value for each in places)
        message = f"{backend.name} cannot solve a model with {what}"
        label = f"this makes it {class_name(route.features)}"
        raise Refusal(message, places[blamed], label, _who_can(route.features))
    if backend.needs:
        raise Refusal(f"{backend.name} needs {backend.needs}", help=_who_can(route.features))


def _who_can(found: frozenset[Feature]) -> str:
    """Return advice that names the solvers which take a problem with these features."""
    able = [each for each in backends.available() if each.takes(found) and not each.needs]
    if names := " or ".join(each.name for each in able if each.version()):
        return advice(f"use --solver {names}", f"set solver to {names}")
    if not able:
        return "no solver that svmdsl knows takes such a problem"
    return f"it needs {able[0].name}, which is not installed: {able[0].install}"
