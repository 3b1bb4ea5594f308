"""The lists of what is shipped and installed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import TypedDict

from svmdsl.backends import Backend
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.problem import Feature, class_name
from svmdsl.report.text import definitions, grid, paragraphs

ANY_OTHER = "pyomo:NAME"

_CONTINUOUS = [frozenset[Feature](), frozenset({Feature.QUADRATIC}), frozenset({Feature.CONES})]
_CONVEX = [*_CONTINUOUS, *(each | {Feature.INTEGERS} for each in _CONTINUOUS)]
_CONIC = [frozenset({Feature.EXPONENTIAL, Feature.POWER}), frozenset({Feature.SEMIDEFINITE})]


class Solver(TypedDict):
    name: str
    version: str | None
    solves: list[str]
    install: str


class Family(Enum):
    """The kinds of model, in the order in which they are taught."""

    HARD = "Two classes that a hyperplane separates"
    SOFT = "Two classes that may overlap"
    DUAL = "Two classes, with a weight for each row: duals and kernels"
    INTEGER = "Two classes, with integer unknowns"
    MULTICLASS = "Any number of classes"
    REGRESSION = "Regression"
    OUTLIER = "Outliers"
    OTHER = "With no decision"


_OF_TASK = {
    "multiclass": Family.MULTICLASS,
    "regression": Family.REGRESSION,
    "outlier": Family.OUTLIER,
}


def family(program: Program) -> Family:
    """Judged by what the model declares."""
    if program.task != "binary" or program.decision is None or program.target is None:
        return _OF_TASK.get(program.task or "", Family.OTHER)
    unknowns = program.all(tree.Var)
    if any(var.domain and (var.domain.integer or var.domain.members) for var in unknowns):
        return Family.INTEGER
    by_row = {var.name for var in unknowns if var.axes == program.shapes[program.target]}
    if not by_row:
        return Family.HARD
    return Family.DUAL if by_row & uses(program, program.decision) else Family.SOFT


def summaries(programs: Mapping[str, Program]) -> dict[str, str]:
    return {name: program.description.partition("\n")[0] for name, program in programs.items()}


def shipped(programs: Mapping[str, Program], samples: Mapping[str, str], width: int) -> str:
    def listed(title: str, names: Iterable[str], about: Mapping[str, str]) -> str:
        entries = [(f"  {name}", about[name].removesuffix(".")) for name in names]
        room = max(map(len, about)) + 2
        return f"{title}:\n{definitions(entries, width, room)}" if entries else ""

    models, families = summaries(programs), {name: family(p) for name, p in programs.items()}
    return paragraphs(
        "Models (`svmdsl models NAME` prints one)",
        *(listed(f.value, (m for m in models if families[m] is f), models) for f in Family),
        listed("Samples (for --data)", samples, samples),
    )


def classes(backend: Backend) -> list[str]:
    names = [class_name(each) for each in _CONVEX if backend.takes(each)]
    names += [class_name(each) for each in _CONIC if backend.takes(each)]
    names += ["piecewise"] * backend.takes(frozenset({Feature.CHOICES}))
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
