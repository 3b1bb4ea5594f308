"""Which solvers to try on a problem, in what form, and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from svmdsl import backends, rewrites
from svmdsl.backends import Backend, Shape, Suitability
from svmdsl.errors import Refusal, Span
from svmdsl.problem import Feature, Problem, class_name, features
from svmdsl.rewrites import Chain
from svmdsl.wording import advice

ASKED_FOR = Suitability(1.0, "it was asked for")


@dataclass(frozen=True)
class Candidate:
    backend: Backend
    suitability: Suitability
    chain: Chain
    """The rewrites from the user's problem to the solver's, but for centring and scaling."""


@dataclass(frozen=True)
class Choice:
    features: frozenset[Feature]
    candidates: tuple[Candidate, ...]
    """The solvers, in the order in which to try them."""
    why: str
    """Why the first is first, or why there is none."""
    refusal: Refusal | None = None
    """The error for a named solver that does not take the problem."""


def choose(chain: Chain, solver: str) -> Choice:
    places = features(chain.problem)
    found = frozenset(places)
    kind = class_name(found)
    lifted = chain.then(*rewrites.LIFTING)
    if solver.lower() == "auto":
        ranked = backends.ranked(Shape(lifted.problem, found))
    elif (backend := backends.find(solver)).takes(found):
        if why := backend.refusal(lifted.problem):
            return Choice(found, (), why, Refusal(why, help=_who_can(found, chain.problem)))
        ranked = [(backend, ASKED_FOR)]
    else:
        why = f"{backend.name} does not solve {kind} problems; {_who_can(found, chain.problem)}"
        return Choice(found, (), why, _refusal(backend, places, chain.problem))
    if not ranked:
        return Choice(found, (), f"this is a {kind} problem; {_who_can(found, chain.problem)}")
    candidates = (Candidate(each, suits, lifted) for each, suits in ranked)
    return Choice(found, tuple(candidates), ranked[0][1].reason)


def _refusal(backend: Backend, places: Mapping[Feature, Span | None], problem: Problem) -> Refusal:
    """An error that points at the construct which stops the solver."""
    alone = [feature for feature in places if not backend.takes(frozenset({feature}))]
    blamed = max(alone or places, key=list(Feature).index)
    what = blamed.value if alone else " together with ".join(each.value for each in places)
    return Refusal(
        f"{backend.name} cannot solve a model with {what}",
        places[blamed],
        f"this makes it {class_name(frozenset(places))}",
        _who_can(frozenset(places), problem),
    )


def _who_can(found: frozenset[Feature], problem: Problem) -> str:
    able = [
        backend
        for backend in backends.available()
        if backend.takes(found) and not backend.refusal(problem)
    ]
    if ready := [backend.name for backend in able if backend.version()]:
        names = " or ".join(ready)
        return advice(f"use --solver {names}", f"set solver to {names}")
    return f"it needs {able[0].name}, which is not installed: {able[0].install}"
