"""What the charts of a sweep show: scores and margins against a parameter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps

from svmdsl.problem import Array
from svmdsl.report.columns import MetricColumns, metrics
from svmdsl.report.pictures.rows import undrawable
from svmdsl.report.pictures.selection import evenly
from svmdsl.report.pictures.style import BLACK, COLOURS, DASHES, GREY, SHAPES, Style
from svmdsl.report.summaries import PARTS
from svmdsl.report.text import assignments
from svmdsl.results import Fit
from svmdsl.study import Row, Run, Study

MOST_LINES = len(SHAPES)
SCORE_NAMES = {"accuracy": "accuracy", "rmse": "RMSE", "outlier_share": "share of outliers"}
SPREAD = " ± 1 s.d."
PALETTE = (COLOURS[2], COLOURS[3], BLACK, COLOURS[5], COLOURS[4], COLOURS[0], COLOURS[1])
"""The classes' colours come last."""


@dataclass(frozen=True, eq=False)
class Line:
    name: str | None
    """For the legend."""
    style: Style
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
    levels: list[tuple[str, Style, float]] = field(default_factory=list)
    legend: dict[str, Style] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Series:
    """The runs of one model on one solver that differ only in the parameter on the axis."""

    name: str
    runs: list[Run | None]

    def of(self, measure: Callable[[Run], float | None]) -> Array:
        return np.array([run and measure(run) for run in self.runs], dtype=float)

    def of_fit(self, measure: Callable[[Fit], float | None]) -> Array:
        return self.of(lambda run: measure(fit) if (fit := _fit(run)) else None)

    def scores(self, part: str, score: MetricColumns) -> tuple[Array, Array | None]:
        means = self.of(lambda run: _score(run, part, score))
        if part != "cv":
            return means, None
        return means, self.of(lambda run: getattr(score.of_folds(run.cv), "std", None))

    def failed(self, folds: bool) -> Array:
        return self.of(lambda r: not r.result.solved or bool(folds and r.cv and r.cv.failed)) == 1


def plan_charts(study: Study) -> tuple[list[list[Chart]], list[str]]:
    """A row of charts for each parameter that a model is charted against, and any notes."""
    models: dict[str, list[Run]] = {}
    for run in study.runs:
        if run.swept and not undrawable(run.result.program):
            models.setdefault(run.result.title, []).append(run)
    topics: dict[tuple[str, MetricColumns], list[Run]] = {}
    for runs in models.values():
        parameter = max(runs[0].swept, key=lambda name: len({run.swept[name] for run in runs}))
        score = next(each for each in metrics(study) if each.is_chief(runs[0]))
        topics.setdefault((parameter, score), []).extend(runs)
    rows, notes, used = [], [], 0
    for (parameter, score), runs in topics.items():
        places = np.unique([run.swept[parameter] for run in runs])
        found = _series(runs, parameter, places, score)
        if len(found) > MOST_LINES:
            notes.append(f"The charts against {parameter} show {MOST_LINES} of {len(found)} lines.")
        found = evenly(found, MOST_LINES)
        graded = len(models) == 1 and len(study.swept) == 2 and len(found) > 2
        styles = [_style(used + k, k / len(found) if graded else None) for k in range(len(found))]
        used += len(found)
        sweep = Sweep(study, parameter, places, score, found, styles)
        alone = len(found) == 1 and len(topics) == 1
        rows.append([*(sweep.together() if alone else sweep.apart()), *sweep.margins(alone)])
    return [row for row in rows if row], notes


@dataclass(frozen=True, eq=False)
class Sweep:
    study: Study
    parameter: str
    places: Array
    score: MetricColumns
    series: list[Series]
    styles: list[Style]

    @property
    def parts(self) -> list[str]:
        """Those that any run has a score for."""
        runs = [run for each in self.series for run in each.runs if run]
        tested = any(_score(run, "test", self.score) is not None for run in runs)
        return ["train", *["test"] * tested, *["cv"] * any(run.cv for run in runs)]

    def together(self) -> list[Chart]:
        """One series: its training, test and cross-validated scores share a chart."""
        (series,) = self.series
        lines = [
            Line(PARTS[part] + SPREAD * (part == "cv"), _style(k), *series.scores(part, self.score))
            for k, part in enumerate(PARTS)
            if part in self.parts
        ]
        name, last = SCORE_NAMES.get(self.score.name, self.score.name), self.parts[-1]
        levels = self._levels(last, f", {PARTS[last]}" * (len(lines) > 1))
        return [self._chart(f"{series.name}: {name}", name, lines, True, levels)]

    def apart(self) -> list[Chart]:
        name = SCORE_NAMES.get(self.score.name, self.score.name)
        return [
            self._chart(
                f"{PARTS[part]} {name}" + SPREAD * (part == "cv"),
                name,
                [
                    Line(series.name, style, *series.scores(part, self.score))
                    for series, style in zip(self.series, self.styles, strict=True)
                ],
                part == "cv",
                self._levels(part, ""),
            )
            for part in self.parts
        ]

    def margins(self, alone: bool) -> list[Chart]:
        """Where no run has a hyperplane, the number of support vectors stands in."""
        styles = [{**_style(0), "color": GREY}] if alone else self.styles
        lead = f"{self.series[0].name}: " * alone

        def lines(measure: Callable[[Fit], float | None], **more: Any) -> list[Line]:
            found = zip(self.series, styles, strict=True)
            made = [Line(None, {**style, **more}, each.of_fit(measure)) for each, style in found]
            return [line for line in made if not np.isnan(line.values).all()]

        hollow: Style = {"ls": ":", "mfc": "white"}
        widths, worst = lines(lambda fit: fit.half_width), lines(lambda fit: fit.margin, **hollow)
        if worst:
            chart = self._chart(f"{lead}margin", "distance from the boundary", widths + worst)
            plain = {**_style(0), "color": GREY}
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
        levels: Sequence[tuple[str, Style, float]] = (),
    ) -> Chart:
        failed = np.logical_or.reduce([series.failed(folds) for series in self.series])
        return Chart(title, self.parameter, self.places, quantity, lines, failed, list(levels))

    def _levels(self, part: str, ending: str) -> list[tuple[str, Style, float]]:
        """The baselines, and the models that have no swept parameter."""
        fixed = [run for run in self.study.runs if not run.swept]
        found: dict[tuple[str, float], tuple[str, Style, float]] = {}
        others: list[Row] = [*self.study.baselines, *fixed]
        for place, each in enumerate(others):
            if (value := _score(each, part, self.score)) is not None:
                model = each.result.title if isinstance(each, Run) else each.name
                turn, dashes = divmod(place, len(DASHES))
                colour = PALETTE[-turn % len(PALETTE)] if turn else GREY
                style = {"color": colour, "lw": 1.2 + turn / 4, "ls": DASHES[dashes]}
                found.setdefault((model, round(value, 9)), (each.name + ending, style, value))
        return list(found.values())


def _series(runs: list[Run], parameter: str, places: Array, score: MetricColumns) -> list[Series]:
    """Solvers that agree all the way along share a line."""
    grouped: dict[str, dict[str, dict[float, Run]]] = {}
    several = len({run.result.title for run in runs}) > 1
    for run in runs:
        rest = assignments({k: v for k, v in run.swept.items() if k != parameter}, digits=6)
        name = f"{run.result.title}, {rest}" if several and rest else rest or run.result.title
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


def _style(place: int, grade: float | None = None) -> Style:
    colour = PALETTE[place % len(PALETTE)] if grade is None else colormaps["viridis"](grade)
    # The colours, the shapes and the dashes each come round again at a different count.
    dashes = ("-", "--", "-.")[place // len(PALETTE) % 3 * (grade is None)]
    marker = SHAPES[place % len(SHAPES)]
    return {"color": colour, "marker": marker, "ls": dashes, "ms": 5, "lw": 1.5}


def _fit(run: Run) -> Fit | None:
    return run.result.fit if run.result.solved else None


def _score(row: Row, part: str, score: MetricColumns) -> float | None:
    if part == "cv":
        return getattr(score.of_folds(row.cv), "mean", None)
    unsolved = isinstance(row, Run) and not row.result.solved
    return None if unsolved else score.of_scores(getattr(row, part))
