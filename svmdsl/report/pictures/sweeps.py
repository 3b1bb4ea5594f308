"""What the charts of a sweep show: scores and margins against a parameter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps

from svmdsl.problem import Array
from svmdsl.report.pictures.choice import evenly, settings
from svmdsl.report.pictures.rows import undrawable
from svmdsl.report.pictures.style import COLOURS, GREY, INK, SHAPES
from svmdsl.results import Fit
from svmdsl.study import Baseline, Run, Study

MOST_LINES = len(SHAPES)
SCORES = {"binary": "accuracy", "multiclass": "accuracy", "regression": "rmse"}
SCORE_NAMES = {"accuracy": "accuracy", "rmse": "RMSE", "outlier_share": "share of outliers"}
PARTS = {"train": "training", "test": "test", "cv": "cross-validated"}
SPREAD = " ± 1 s.d."
PALETTE = (COLOURS[2], COLOURS[3], INK, COLOURS[5], COLOURS[4], COLOURS[0], COLOURS[1])
"""The classes' colours come last."""
DASHES = ((0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (9, 3)), (0, (3, 1.5)), (0, (6, 2, 1, 2, 1, 2)))

Look = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Line:
    name: str | None
    """For the legend."""
    look: Look
    values: Array
    """NaN where there is none."""
    spread: Array | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    parameter: str
    places: Array
    quantity: str
    lines: list[Line]
    failed: Array
    """Whether a run or a fold failed at each place."""
    levels: list[tuple[str, Look, float]] = field(default_factory=list)
    legend: dict[str, Look] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Series:
    """The runs of one model on one solver that differ only in the parameter on the axis."""

    name: str
    runs: list[Run | None]

    def of(self, measure: Callable[[Run], float | None]) -> Array:
        return np.array([run and measure(run) for run in self.runs], dtype=float)

    def of_fit(self, measure: Callable[[Fit], float | None]) -> Array:
        return self.of(lambda run: measure(fit) if (fit := _fit(run)) else None)

    def scores(self, part: str, score: str) -> tuple[Array, Array | None]:
        means = self.of(lambda run: _score(run, part, score))
        if part != "cv":
            return means, None
        return means, self.of(lambda r: getattr(getattr(r.result.cv, score, None), "std", None))

    def failed(self, folds: bool) -> Array:
        def failed(run: Run) -> bool:
            cv = run.result.cv
            return not run.result.solved or bool(folds and cv and cv.failed)

        return self.of(failed) == 1


def plan_charts(study: Study) -> tuple[list[list[Chart]], list[str]]:
    """A row of charts for each parameter that a model is charted against, and any notes."""
    models: dict[str, list[Run]] = {}
    for run in study.runs:
        if run.swept and not undrawable(run.result.program):
            models.setdefault(run.result.model, []).append(run)
    topics: dict[tuple[str, str], list[Run]] = {}
    for runs in models.values():
        parameter = max(runs[0].swept, key=lambda name: len({run.swept[name] for run in runs}))
        score = SCORES.get(runs[0].result.program.task or "", "outlier_share")
        topics.setdefault((parameter, score), []).extend(runs)
    rows, notes, used = [], [], 0
    for (parameter, score), runs in topics.items():
        places = np.unique([run.swept[parameter] for run in runs])
        found = _series(runs, parameter, places, score)
        if len(found) > MOST_LINES:
            notes.append(f"The charts against {parameter} show {MOST_LINES} of {len(found)} lines.")
        found = evenly(found, MOST_LINES)
        graded = len(models) == 1 and len(study.swept) == 2 and len(found) > 2
        looks = [_look(used + k, k / len(found) if graded else None) for k in range(len(found))]
        used += len(found)
        sweep = Sweep(study, parameter, places, score, found, looks)
        alone = len(found) == 1 and len(topics) == 1
        rows.append([*(sweep.together() if alone else sweep.apart()), *sweep.margins(alone)])
    return [row for row in rows if row], notes


@dataclass(frozen=True, eq=False)
class Sweep:
    study: Study
    parameter: str
    places: Array
    score: str
    series: list[Series]
    looks: list[Look]

    @property
    def parts(self) -> list[str]:
        """Those that any run has a score for."""
        runs = [run for each in self.series for run in each.runs if run]
        tested = any(_score(run, "test", self.score) is not None for run in runs)
        return ["train", *["test"] * tested, *["cv"] * any(run.result.cv for run in runs)]

    def together(self) -> list[Chart]:
        """One series: its training, test and cross-validated scores share a chart."""
        (series,) = self.series
        lines = [
            Line(PARTS[part] + SPREAD * (part == "cv"), _look(k), *series.scores(part, self.score))
            for k, part in enumerate(PARTS)
            if part in self.parts
        ]
        name, last = SCORE_NAMES[self.score], self.parts[-1]
        levels = self._levels(last, f", {PARTS[last]}" * (len(lines) > 1))
        return [self._chart(f"{series.name}: {name}", name, lines, True, levels)]

    def apart(self) -> list[Chart]:
        name = SCORE_NAMES[self.score]
        return [
            self._chart(
                f"{PARTS[part]} {name}" + SPREAD * (part == "cv"),
                name,
                [
                    Line(series.name, look, *series.scores(part, self.score))
                    for series, look in zip(self.series, self.looks, strict=True)
                ],
                part == "cv",
                self._levels(part, ""),
            )
            for part in self.parts
        ]

    def margins(self, alone: bool) -> list[Chart]:
        """Where no run has a hyperplane, the number of support vectors stands in."""
        looks = [{**_look(0), "color": GREY}] if alone else self.looks
        lead = f"{self.series[0].name}: " * alone

        def lines(measure: Callable[[Fit], float | None], **more: Any) -> list[Line]:
            found = zip(self.series, looks, strict=True)
            made = [Line(None, {**look, **more}, each.of_fit(measure)) for each, look in found]
            return [line for line in made if not np.isnan(line.values).all()]

        hollow: Look = {"ls": ":", "mfc": "white"}
        widths, worst = lines(lambda fit: fit.half_width), lines(lambda fit: fit.margin, **hollow)
        if worst:
            chart = self._chart(f"{lead}margin", "distance from the boundary", widths + worst)
            plain = {**_look(0), "color": GREY}
            chart.legend.update({"half-width of the band": plain} if widths else {})
            chart.legend["margin of the worst row"] = {**plain, **hollow}
            return [chart]
        counts = lines(lambda fit: None if fit.support is None else len(fit.support))
        return [self._chart(f"{lead}support vectors", "rows", counts)] if counts else []

    def _chart(
        self,
        title: str,
        quantity: str,
        lines: list[Line],
        folds: bool = False,
        levels: Sequence[tuple[str, Look, float]] = (),
    ) -> Chart:
        failed = np.logical_or.reduce([series.failed(folds) for series in self.series])
        return Chart(title, self.parameter, self.places, quantity, lines, failed, list(levels))

    def _levels(self, part: str, ending: str) -> list[tuple[str, Look, float]]:
        """The baselines, and the models that have no swept parameter."""
        fixed = [run for run in self.study.runs if not run.swept]
        found: dict[tuple[str, float], tuple[str, Look, float]] = {}
        others: list[Baseline | Run] = [*self.study.baselines, *fixed]
        for each, dashes in zip(others, cycle(DASHES)):
            if (value := _score(each, part, self.score)) is not None:
                model = each.result.model if isinstance(each, Run) else each.name
                look = {"color": GREY, "lw": 1.2, "ls": dashes}
                found.setdefault((model, round(value, 9)), (each.name + ending, look, value))
        return list(found.values())


def _series(runs: list[Run], parameter: str, places: Array, score: str) -> list[Series]:
    """Solvers that agree all the way along share a line."""
    grouped: dict[str, dict[str, dict[float, Run]]] = {}
    several = len({run.result.model for run in runs}) > 1
    for run in runs:
        rest = settings({name: v for name, v in run.swept.items() if name != parameter})
        name = ", ".join([run.result.model] * (several or not rest) + rest)
        grouped.setdefault(name, {}).setdefault(run.solver, {})[run.swept[parameter]] = run
    found = []
    for name, solvers in grouped.items():
        each = [Series(f"{name} on {s}", list(map(at.get, places))) for s, at in solvers.items()]
        numbers = [
            [*(one.scores(part, score)[0] for part in PARTS), one.of_fit(lambda fit: fit.margin)]
            for one in each
        ]
        agree = all(np.allclose(n, numbers[0], rtol=1e-4, equal_nan=True) for n in numbers)
        found += [Series(name, each[0].runs)] if agree else each
    return found


def _look(place: int, grade: float | None = None) -> Look:
    colour = PALETTE[place % len(PALETTE)] if grade is None else colormaps["viridis"](grade)
    return {"color": colour, "marker": SHAPES[place % len(SHAPES)], "ms": 5, "lw": 1.5}


def _fit(run: Run) -> Fit | None:
    return run.result.fit if run.result.solved else None


def _score(each: Run | Baseline, part: str, score: str) -> float | None:
    if part == "cv":
        spread = getattr(each.result.cv if isinstance(each, Run) else each.cv, score, None)
        return spread.mean if spread else None
    return getattr(getattr(_fit(each) if isinstance(each, Run) else each, part, None), score, None)
