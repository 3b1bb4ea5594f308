"""Which runs of a study get a panel, and under what heading."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from svmdsl.report.pictures.style import LETTERS
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped
from svmdsl.wording import joined

MOST_PANELS, MOST_WITH_CHARTS = 12, 5

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Panel:
    run: Run
    title: str
    remarks: tuple[str, ...]


def choose_panels(study: Study, most: int) -> tuple[list[Panel], int]:
    """Choose the panels, and say how many there would be with no limit. Solvers that found the same
    fit share one."""
    several = len(study.solvers_asked) > 1
    alike = grouped(
        study.runs, lambda r: (r.result.title, *r.swept.items(), several and study.outcomes[r])
    )
    models = list(grouped(alike.values(), lambda runs: runs[0].result.title).values())
    # Each model gets a panel before any gets another.
    turns = sorted((k, model) for model, groups in enumerate(models) for k in range(len(groups)))
    shares = Counter(model for _, model in turns[:most])
    chosen = [each for model, groups in enumerate(models) for each in evenly(groups, shares[model])]
    return _headed(study, chosen), len(turns)


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Take at most so many items, evenly spread from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]


def _headed(study: Study, groups: list[list[Run]]) -> list[Panel]:
    """Give each group of runs its heading. All the parameters go in the titles if they fit, and
    otherwise only the swept ones do."""

    def title(run: Run, values: Mapping[str, float]) -> str:
        return ", ".join(filter(None, (run.result.title, study.assignments(values))))

    firsts = [group[0] for group in groups if group[0].result.params]
    fits = all(len(title(run, run.result.params)) <= LETTERS - 10 for run in firsts)
    panels = []
    for group in groups:
        run, params = group[0], group[0].result.params
        rest = {name: value for name, value in params.items() if name not in run.swept}
        remarks = [] if fits else [study.assignments(rest)]
        remarks += [f"on {joined(each.solver for each in group)}"] * (len(study.solvers_asked) > 1)
        panels.append(Panel(run, title(run, params if fits else run.swept), tuple(remarks)))
    return panels
