"""The lists of what is shipped and installed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from svmdsl.backends import Backend
from svmdsl.problem import Feature, class_name
from svmdsl.study.text import definitions, grid, paragraphs

ANY_OTHER = "pyomo:NAME"

_CONTINUOUS = [frozenset[Feature](), frozenset({Feature.QUADRATIC}), frozenset({Feature.CONES})]
_CONVEX = [*_CONTINUOUS, *(each | {Feature.INTEGERS} for each in _CONTINUOUS)]


class Solver(TypedDict):
    name: str
    version: str | None
    solves: list[str]
    install: str


def shipped(models: Mapping[str, str], samples: Mapping[str, str], width: int) -> str:
    def listed(entries: Mapping[str, str]) -> str:
        return definitions(((f"  {k}", v.removesuffix(".")) for k, v in entries.items()), width)

    return paragraphs(
        "Models (`svmdsl models NAME` prints one):\n" + listed(models),
        "Samples (for --data):\n" + listed(samples),
    )


def classes(backend: Backend) -> list[str]:
    names = [class_name(each) for each in _CONVEX if backend.takes(each)]
    return names + ["non-convex"] * backend.takes(frozenset({Feature.NONCONVEX}))


def solver_table(solvers: Sequence[Solver], width: int) -> str:
    rows = [[s["name"], ", ".join(s["solves"]), s["version"] or "not installed"] for s in solvers]
    notes = [(s["name"], f"to install it: {s['install']}") for s in solvers if not s["version"]]
    notes += [
        ("auto", "the default: it chooses a solver, and moves on if an answer fails its check"),
        (ANY_OTHER, "any other installed solver that Pyomo drives, such as pyomo:gurobi"),
    ]
    return paragraphs(
        grid([["solver", "solves", "version"], *rows], width, words=3), definitions(notes, width)
    )
