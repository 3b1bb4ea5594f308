"""What the charts of a sweep show: scores and margins against a parameter."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps

from svmdsl.problem import Array
from svmdsl.report.columns import MetricColumns, metrics
from svmdsl.report.pictures.rows import undrawable
from svmdsl.report.pictures.selection import evenly
from svmdsl.report.pictures.style import BLACK, COLOURS, DASHES, GREY, SHAPES, Style
from svmdsl.report.summaries import PARTS
from svmdsl.report.text import percent
from svmdsl.results import Fit
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped

MOST_LINES = len(SHAPES)
SPREAD = " ± 1 s.d."
PALETTE = (COLOURS[2], COLOURS[3], BLACK, COLOURS[5], COLOURS[4], COLOURS[0], COLOURS[1])
"""The colours of the lines. Those of the classes come last."""
_SHARES = re.compile(r"(f1|precision|recall|jaccard|roc_auc|average_precision)(_\w+)?")

Series = list[Run | None]
"""The runs of one model on one solver, at each value of the parameter on the axis."""


class Line(NamedTuple):
    """A line with no name stays out of the legend. A value is NaN where there is none."""

    name: str | None
    style: Style
    values: Array
    spread: Array | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    quantity: str
    lines: list[Line]
    parameter: str
    places: Array
    failed: Array
    """Whether a run or a fold failed at each place."""
    levels: list[tuple[str, Style, float]] = field(default_factory=list)
    legend: dict[str, Style] = field(default_factory=dict)
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The least and the greatest value that the quantity can have."""
    in_percent: bool = False


def limits_of(metric: MetricColumns) -> tuple[float, float]:
    """Give the least and the greatest value that a metric can have, as far as they are known."""
    is_share = metric.show is percent or (_SHARES.fullmatch(metric.name) and not metric.is_own)
    return (0, 1) if is_share else (0 if metric.name == "rmse" else -np.inf, np.inf)


def plan_charts(study: Study) -> tuple[list[Chart], list[str]]:
    """Plan the charts of each parameter that a model is swept over, and give any notes on them."""
    swept = (run for run in study.runs if run.swept and not undrawable(run.result.program))
    models = grouped(swept, lambda run: run.result.title)
    topics: dict[tuple[str, MetricColumns], list[Run]] = {}
    for runs in models.values():
        parameter = max(runs[0].swept, key=lambda name: len({run.swept[name] for run in runs}))
        metric = next(each for each in metrics(study) if each.is_chief(runs[0]))
        topics.setdefault((parameter, metric), []).extend(runs)
    charts, notes, used = list[Chart](), [], 0
    for (parameter, metric), runs in topics.items():
        places = np.unique([run.swept[parameter] for run in runs])
        found = list(_series(study, runs, parameter, places))
        if len(found) > MOST_LINES:
            notes.append(f"The charts against {parameter} show {MOST_LINES} of {len(found)} lines.")
        series = dict(evenly(found, MOST_LINES))
        size, alone = len(series), len(series) == len(topics) == 1
        graded = len(models) == 1 and len(study.swept) == 2 and size > 2
        styles = [_style(used + k, k / size if graded else None) for k in range(size)]
        used += size
        sweep = Sweep(study, parameter, places, series, styles, f"{found[0][0]}: " * alone)
        charts += [*sweep.scores(metric), *sweep.margins()]
    return charts, notes


@dataclass(frozen=True, eq=False)
class Sweep:
    study: Study
    parameter: str
    places: Array
    series: dict[str, Series]
    styles: list[Style]
    alone: str
    """The start of each title, which is the series' name if the picture has only one, and is
    otherwise empty."""

    def scores(self, metric: MetricColumns) -> Iterator[Chart]:
        """Chart the training, test and cross-validated scores: together for a lone series, and
        otherwise each by itself."""
        runs = [run for each in self.series.values() for run in each if run]
        score, title = metric.criterion, metric.title
        tested = any(score.of_row(run, "test") is not None for run in runs)
        parts = ["train", *["test"] * tested, *["cv"] * any(run.cv for run in runs)]

        def line(name: str, style: Style, series: Series, part: str) -> Line:
            spread = _along(series, lambda run: getattr(score.of_folds(run.cv), "std", None))
            values = _along(series, lambda run: score.of_row(run, part))
            return Line(name, style, values, spread if part == "cv" else None)

        def chart(heading: str, lines: list[Line], part: str, ending: str = "") -> Chart:
            levels = self._levels(metric, part, ending)
            scale = limits_of(metric), metric.show is percent
            return Chart(heading, title, lines, *self._axis(part == "cv"), levels, {}, *scale)

        if self.alone:
            (only,) = self.series.values()
            names = {part: PARTS[part] + SPREAD * (part == "cv") for part in parts}
            lines = [line(names[p], _style(k), only, p) for k, p in enumerate(PARTS) if p in names]
            ending = f", {PARTS[parts[-1]]}" * (len(lines) > 1)
            yield chart(self.alone + title, lines, parts[-1], ending)
        for part in () if self.alone else parts:
            pairs = zip(self.series.items(), self.styles, strict=True)
            lines = [line(name, style, series, part) for (name, series), style in pairs]
            yield chart(f"{PARTS[part]} {title}" + SPREAD * (part == "cv"), lines, part)

    def margins(self) -> Iterator[Chart]:
        """Chart the margins, or where no run has a hyperplane, the number of support vectors."""
        plain, hollow = _style(0) | {"color": GREY}, {"ls": ":", "mfc": "white"}

        def lines(measure: Callable[[Fit], float | None], more: Style) -> list[Line]:
            def value(run: Run) -> float | None:
                return measure(run.result.fit) if run.result.solved and run.result.fit else None

            pairs = zip(self.series.values(), [plain] if self.alone else self.styles, strict=True)
            made = [Line(None, style | more, _along(series, value)) for series, style in pairs]
            return [line for line in made if not np.isnan(line.values).all()]

        if worst := lines(lambda fit: fit.margin, hollow):
            widths = lines(lambda fit: fit.half_width, {})
            legend = {"half-width of the band": plain} if widths else {}
            legend["margin of the worst row"] = plain | hollow
            title, quantity = f"{self.alone}margin", "distance from the boundary"
            yield Chart(title, quantity, widths + worst, *self._axis(False), legend=legend)
        elif counts := lines(lambda fit: None if fit.support is None else len(fit.support), {}):
            yield Chart(f"{self.alone}support vectors", "rows", counts, *self._axis(False))

    def _axis(self, folds: bool) -> tuple[str, Array, Array]:
        """Give the parameter, its values, and whether a run, or also a fold, failed at each."""

        def fails(run: Run) -> bool:
            return not run.result.solved or bool(folds and run.cv and run.cv.failed)

        failed = np.any([_along(each, fails) == 1 for each in self.series.values()], axis=0)
        return self.parameter, self.places, failed

    def _levels(
        self, metric: MetricColumns, part: str, ending: str
    ) -> list[tuple[str, Style, float]]:
        """Give a level line for each baseline, and for each model with no swept parameter."""
        found: dict[tuple[str, float], tuple[str, Style, float]] = {}
        fixed = (run for run in self.study.runs if not run.swept)
        for place, each in enumerate(self.study.baselines + tuple(fixed)):
            if (value := metric.criterion.of_row(each, part)) is not None:
                model = each.result.title if isinstance(each, Run) else each.name
                turn, dashes = divmod(place, len(DASHES))
                colour = PALETTE[-turn % len(PALETTE)] if turn else GREY
                style = {"color": colour, "lw": 1.2 + turn / 4, "ls": DASHES[dashes]}
                found.setdefault((model, round(value, 9)), (each.name + ending, style, value))
        return list(found.values())


def _series(
    study: Study, runs: list[Run], parameter: str, places: Array
) -> Iterator[tuple[str, Series]]:
    """Give each line's name and runs. Solvers that agree all the way along share a line."""
    several = len({run.result.title for run in runs}) > 1

    def name_of(run: Run) -> str:
        rest = study.assignments({k: v for k, v in run.swept.items() if k != parameter})
        return f"{run.result.title}, {rest}" if several and rest else rest or run.result.title

    for name, group in grouped(runs, name_of).items():
        solvers = grouped(group, lambda run: run.solver)
        agree = not any(run.stem in study.disagreements or run.result.refused for run in group)
        for solver in list(solvers)[: 1 if agree else None]:
            at = {run.swept[parameter]: run for run in solvers[solver]}
            yield name + f" on {solver}" * (len(solvers) > 1 and not agree), [*map(at.get, places)]


def _along(series: Series, measure: Callable[[Run], float | None]) -> Array:
    return np.array([run and measure(run) for run in series], dtype=float)


def _style(place: int, grade: float | None = None) -> Style:
    colour = PALETTE[place % len(PALETTE)] if grade is None else colormaps["viridis"](grade)
    # The colours, the shapes and the dashes each come round again at a different count.
    dashes = ("-", "--", "-.")[place // len(PALETTE) % 3 * (grade is None)]
    marker = SHAPES[place % len(SHAPES)]
    return {"color": colour, "marker": marker, "ls": dashes, "ms": 5, "lw": 1.5}
