"""The lists of what is shipped and installed."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from svmdsl.backends import Backend, available
from svmdsl.language import Program
from svmdsl.problem import Feature, class_name
from svmdsl.report.text import definitions, grid, paragraphs

ANY_OTHER = "pyomo:NAME"

_CONTINUOUS = [frozenset[Feature](), frozenset({Feature.QUADRATIC}), frozenset({Feature.CONES})]
_CONVEX = [*_CONTINUOUS, *(each | {Feature.INTEGERS} for each in _CONTINUOUS)]
_CONIC = [frozenset({Feature.EXPONENTIAL, Feature.POWER}), frozenset({Feature.SEMIDEFINITE})]


PURPOSES = {
    "To begin with, from any separating line to a soft margin": (
        "feasibility max_margin hard_margin soft_margin"
    ),
    "Other ways to allow slack": (
        "max_margin_budget soft_margin_budget max_margin_additive nu_svm class_weighted"
    ),
    "Other losses": "squared_hinge huber_hinge logistic ls_svm dwd twin",
    "Noisy features or labels": "robust bounded_hinge truncated_pinball ramp_loss",
    "Rows with no label": "semi_supervised",
    "Choosing features": "l1_norm elastic_net group_lasso scad feature_budget",
    "Duals and kernels": "soft_margin_dual nearest_hulls kernel_rbf kernel_poly mkl",
    "More than two classes": "crammer_singer weston_watkins ordinal",
    "Regression and ranking": "least_squares svr quantile ranking",
    "Outliers": "one_class svdd",
}
"""The shipped models in the order in which they are taught. Any that is not here comes last."""


def summaries(programs: Mapping[str, Program]) -> dict[str, str]:
    return {name: program.description.partition("\n")[0] for name, program in programs.items()}


def shipped(programs: Mapping[str, Program], samples: Mapping[str, str], width: int) -> str:
    def listed(title: str, names: Iterable[str], about: Mapping[str, str]) -> str:
        entries = [(f"  {name}", about[name].removesuffix(".")) for name in names]
        room = max(map(len, about)) + 2
        return f"{title}:\n{definitions(entries, width, room)}" if entries else ""

    models = summaries(programs)
    groups = {title: [m for m in names.split() if m in models] for title, names in PURPOSES.items()}
    groups["Others"] = [m for m in models if not any(m in each for each in groups.values())]
    return paragraphs(
        "Models (`svmdsl models NAME` prints one)",
        *(listed(title, names, models) for title, names in groups.items()),
        listed("Samples (for --data)", samples, samples),
    )


def solvers() -> list[dict[str, Any]]:
    """List each solver with its version, which is None if it is not installed."""
    return [
        {"name": e.name, "version": e.version(), "solves": _classes(e), "install": e.install}
        for e in available()
        if e.name != ANY_OTHER
    ]


def _classes(backend: Backend) -> list[str]:
    if backend.speciality:
        return [backend.speciality]
    names = [class_name(each) for each in (*_CONVEX, *_CONIC) if backend.takes(each)]
    names += ["piecewise"] * backend.takes(frozenset({Feature.CHOICES}))
    return names + ["non-convex"] * backend.takes(frozenset({Feature.NONCONVEX}))


def solver_table(solvers: Sequence[Mapping[str, Any]], width: int) -> str:
    rows = [["solver", "solves", "version"]]
    for each in solvers:
        first, *more = textwrap.wrap(", ".join(each["solves"]), 48) or [""]
        rows.append([each["name"], first, each["version"] or "not installed"])
        rows += [["", line, ""] for line in more]
    notes = [(s["name"], f"to install it: {s['install']}") for s in solvers if not s["version"]]
    notes += [
        ("auto", "the default: it chooses a solver, and moves on if an answer fails its check"),
        (ANY_OTHER, "any other installed solver that Pyomo drives, such as pyomo:gurobi"),
    ]
    return paragraphs(grid(rows, width, words=3), definitions(notes, width))
