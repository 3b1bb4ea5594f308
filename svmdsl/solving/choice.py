"""Which solvers to try on a problem, and why."""

from __future__ import annotations

from dataclasses import dataclass

from svmdsl import backends
from svmdsl.backends import Backend
from svmdsl.errors import Refusal
from svmdsl.problem import Feature, class_name, flatten
from svmdsl.problem.structure import structure
from svmdsl.solving.routes import GLOBAL, Route

SMALL = 10_000
"""Up to this many coefficients, HiGHS is quick and its active-set answers are exact."""

SMALL_CORE = 1500
"""A dense system this large is factorised in a few hundredths of a second."""


@dataclass(frozen=True)
class Choice:
    backends: tuple[Backend, ...]
    """In the order to try them. There may be none."""
    why: str


def choose(route: Route, solver: str) -> Choice:
    kind = class_name(route.features)
    if solver.lower() != "auto":
        backend = backends.find(solver)
        if backend.takes(route.features):
            return Choice((backend,), "it was asked for")
        return Choice((), f"{backend.name} does not solve {kind} problems; {_who_can(route)}")
    if route.features & GLOBAL:
        order, why = ["highs", "scip"], f"{kind} problems need a search by branch and bound"
    elif Feature.CONES in route.features:
        order, why = ["clarabel", "scip"], "it takes cones"
    elif route.problem.coefficients <= SMALL and not route.split:
        order, why = ["highs", "schur", "piqp", "clarabel"], f"this is a small {kind}"
    elif core := _small_core(route):
        order = ["schur", "piqp", "clarabel", "highs"]
        why = f"each of its steps comes down to one dense system of {core:,} unknowns"
    else:
        order, why = ["piqp", "clarabel", "highs"], f"this is a large, sparse {kind}"
    known = {backend.name: backend for backend in _able(route)}
    ready = tuple(known[name] for name in order if name in known and known[name].version())
    return Choice(ready, why if ready else f"this is a {kind} problem; {_who_can(route)}")


def _small_core(route: Route) -> int | None:
    """The size of the Schur complement, unless it would be far fuller than the problem itself."""
    if route.split:
        return route.split.rest.width
    core = max(1, structure(flatten(route.problem)).core)
    return core if core <= SMALL_CORE or core**2 <= 200 * route.problem.coefficients else None


def refusal(route: Route, solver: str) -> Refusal:
    """The error for a solver that cannot take the problem, at the construct that stops it."""
    backend = backends.find(solver)
    alone = [feature for feature in route.places if not backend.takes(frozenset({feature}))]
    blamed = max(alone or route.places, key=list(Feature).index)
    what = blamed.value if alone else " together with ".join(f.value for f in route.places)
    return Refusal(
        f"{backend.name} cannot solve a model with {what}",
        route.places[blamed],
        f"this makes it {class_name(route.features)}",
        _who_can(route),
    )


def _able(route: Route) -> list[Backend]:
    return [backend for backend in backends.available() if backend.takes(route.features)]


def _who_can(route: Route) -> str:
    able = _able(route)
    if ready := [backend.name for backend in able if backend.version()]:
        return f"use --solver {' or '.join(ready)}"
    return f"it needs {able[0].name}, which is not installed: {able[0].install}"
