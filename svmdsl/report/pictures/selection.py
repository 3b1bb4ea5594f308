"""Which runs of a study get a panel, and under what heading."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from svmdsl.report.pictures.rows import training_arrays, undrawable
from svmdsl.report.pictures.style import LETTERS
from svmdsl.report.text import assignments
from svmdsl.study import Run, Study
from svmdsl.study.hyperplanes import TOLERANCE
from svmdsl.wording import joined

MOST_PANELS, MOST_WITH_CHARTS = 12, 5
PROBES = 200

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Panel:
    run: Run
    title: str
    remarks: tuple[str, ...]


def choose_panels(study: Study, most: int) -> tuple[list[Panel], int]:
    """The panels, and how many there would be with no limit."""
    alike: dict[tuple[object, ...], list[list[Run]]] = {}
    for run in study.runs:
        groups = alike.setdefault((run.result.title, *run.swept.items()), [])
        if group := next((group for group in groups if _same(group[0], run)), None):
            group.append(run)
        else:
            groups.append([run])
    by_model: dict[object, list[list[Run]]] = {}
    for (model, *_), groups in alike.items():
        by_model.setdefault(model, []).extend(groups)
    # Each model gets a panel before any gets another.
    turns = sorted((k, m) for m, groups in enumerate(by_model.values()) for k in range(len(groups)))
    shares = np.bincount([model for _, model in turns[:most]], minlength=len(by_model))
    chosen = [
        group
        for groups, share in zip(by_model.values(), shares, strict=True)
        for group in evenly(groups, share)
    ]
    return _headed(chosen, len({run.solver for run in study.runs}) > 1), len(turns)


def evenly(items: Sequence[T], most: int) -> list[T]:
    """From the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]


def _headed(groups: list[list[Run]], solvers: bool) -> list[Panel]:
    """The parameters go in the titles if they all fit, and otherwise the swept ones do."""

    def title(run: Run, values: Mapping[str, float]) -> str:
        return ", ".join(filter(None, (run.result.title, assignments(values, digits=6))))

    firsts = [group[0] for group in groups if group[0].result.params]
    fits = all(len(title(run, run.result.params)) <= LETTERS - 10 for run in firsts)
    panels = []
    for group in groups:
        run, params = group[0], group[0].result.params
        rest = {name: value for name, value in params.items() if name not in run.swept}
        remarks = [] if fits else [assignments(rest, digits=6)]
        remarks += [f"on {joined(each.solver for each in group)}"] * solvers
        panels.append(Panel(run, title(run, params if fits else run.swept), tuple(remarks)))
    return panels


def _same(first: Run, second: Run) -> bool:
    """Whether two solvers' runs of one problem would look the same."""
    one, other = first.result, second.result
    if first.status != second.status:
        return False
    if one.predictor is None or other.predictor is None or undrawable(one.program):
        return one.predictor is other.predictor and (
            one.status == "infeasible" or one.reason == other.reason
        )
    matrix = one.predictor.points(training_arrays(one))
    probes = matrix[:: 1 + matrix.shape[0] // PROBES]
    a, b = one.predictor.surface(probes), other.predictor.surface(probes)
    if one.fit and other.fit and one.fit.constant and other.fit.constant:
        return one.program.task != "regression" or np.allclose(a, b, rtol=TOLERANCE, atol=0)
    if one.program.task == "binary" and one.program.objective is None:
        # Nothing fixes the scale.
        a, b = a / (np.abs(a).max() or 1), b / (np.abs(b).max() or 1)
    return bool(np.abs(a - b).max() <= TOLERANCE * np.ptp(a))
