"""The charts of a sweep: scores and margins against a parameter."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from svmdsl.problem import Array
from svmdsl.report.columns import MetricColumns, metrics
from svmdsl.report.pictures import style as look
from svmdsl.report.pictures.rows import undrawable
from svmdsl.report.pictures.style import BLACK, COLOURS, DASHES, GREY, SHAPES, Legend, Style
from svmdsl.report.tables import PARTS
from svmdsl.report.text import number, percent
from svmdsl.results import Fit
from svmdsl.study import Run, Study
from svmdsl.study.grouping import evenly, grouped
from svmdsl.wording import short_numbers

MOST_LINES, MOST_TICKS, MOST_MARKERS = len(SHAPES), 7, 25
ENDINGS = {"train": "", "test": "", "cv": " ± 1 s.d."}
PALETTE = (COLOURS[2], COLOURS[3], BLACK, COLOURS[5], COLOURS[4], COLOURS[0], COLOURS[1])
"""The colours of the lines. Those of the classes come last."""
FAILED: Style = {"ls": "", "marker": "x", "ms": 7, "mew": 1.8, "color": COLOURS[5]}

Series = list[Run | None]
"""The runs of one model on one solver, at each value of the parameter on the axis."""


class Line(NamedTuple):
    """A line with no name stays out of the legend. A value is NaN where there is none."""

    name: str | None
    style: Style
    values: Array
    spread: Array | None = None


class Chart(NamedTuple):
    sweep: "Sweep"
    title: str
    quantity: str
    lines: list[Line]
    part: str | None = None
    """For a chart of scores, the rows on which baselines are scored: "train", "test" or "cv"."""
    legend: Mapping[str, Style] = {}
    """The legend's entries for lines that have no name."""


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
        sweep = Sweep(study, metric, parameter, places, series, styles, f"{found[0][0]}: " * alone)
        charts += [*sweep.scores(), *sweep.margins()]
    return charts, notes


@dataclass(frozen=True, eq=False)
class Sweep:
    study: Study
    metric: MetricColumns
    parameter: str
    places: Array
    series: dict[str, Series]
    styles: list[Style]
    alone: str
    """The start of each title, which is the series' name if the picture has only one, and is
    otherwise empty."""

    def scores(self) -> Iterator[Chart]:
        """Chart the training, test and cross-validated scores: together for a lone series, and
        otherwise each by itself."""
        runs = [run for each in self.series.values() for run in each if run]
        score, title = self.metric.criterion, self.metric.title
        tested = any(score.of_row(run, "test") is not None for run in runs)
        parts = ["train", *["test"] * tested, *["cv"] * any(run.cv for run in runs)]

        def line(name: str, style: Style, series: Series, part: str) -> Line:
            spread = _along(series, lambda run: getattr(score.of_folds(run.cv), "std", None))
            values = _along(series, lambda run: score.of_row(run, part))
            return Line(name, style, values, spread if part == "cv" else None)

        if self.alone:
            (only,) = self.series.values()
            lines = [line(PARTS[p] + ENDINGS[p], _style([*PARTS].index(p)), only, p) for p in parts]
            yield Chart(self, self.alone + title, title, lines, parts[-1])
        for part in () if self.alone else parts:
            pairs = zip(self.series.items(), self.styles, strict=True)
            lines = [line(name, style, series, part) for (name, series), style in pairs]
            yield Chart(self, f"{PARTS[part]} {title}{ENDINGS[part]}", title, lines, part)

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
            yield Chart(self, title, quantity, widths + worst, legend=legend)
        elif counts := lines(lambda fit: None if fit.support is None else len(fit.support), {}):
            yield Chart(self, f"{self.alone}support vectors", "rows", counts)

    def failed(self, folds: bool) -> Array:
        """Give the values of the parameter at which a run failed, or with `folds` a fold did."""

        def fails(run: Run) -> bool:
            return not run.result.solved or bool(folds and run.cv and run.cv.failed)

        return self.places[np.any([_along(each, fails) == 1 for each in self.series.values()], 0)]

    def levels(self, part: str) -> Iterator[tuple[str, Style, float]]:
        """Give a level line for each baseline, and for each model with no swept parameter."""
        seen, fixed = set(), tuple(run for run in self.study.runs if not run.swept)
        for place, each in enumerate(self.study.baselines + fixed):
            value = self.metric.criterion.of_row(each, part)
            model = each.result.title if isinstance(each, Run) else each.name
            if value is not None and (model, round(value, 9)) not in seen:
                seen.add((model, round(value, 9)))
                turn, dashes = divmod(place, len(DASHES))
                colour = PALETTE[-turn % len(PALETTE)] if turn else GREY
                style = {"color": colour, "lw": 1.2 + turn / 4, "ls": DASHES[dashes]}
                yield each.name, style, value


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


def draw_charts(row: list[Axes], charts: list[Chart], legend: Legend) -> None:
    """Draw a row of charts. Those of one quantity share a range, which stays within its limits."""
    first: dict[str, Axes] = {}
    for axes, chart in zip(row, charts, strict=True):
        if first.setdefault(chart.quantity, axes) is not axes:
            axes.sharey(first[chart.quantity])
        _draw(axes, chart, legend)
    for axes, chart in zip(row, charts, strict=True):
        if chart.part:
            axes.set_ylim(*np.clip(axes.get_ylim(), *chart.sweep.metric.limits))


def _draw(axes: Axes, chart: Chart, legend: Legend) -> None:
    sweep, places = chart.sweep, chart.sweep.places
    _scale(axes, places)
    for name, style, values, spread in chart.lines:
        small: Style = {"ms": 2.5} if len(places) > MOST_MARKERS else {}
        axes.plot(places, values, gid=name, clip_on=False, **style | small)
        if spread is not None:
            low, high = values - spread, values + spread
            if len(chart.lines) <= 3:
                axes.fill_between(places, low, high, color=style["color"], alpha=0.1, lw=0)
            axes.vlines(places, low, high, colors=[style["color"]], alpha=0.45, lw=1, gid="spread")
        if name:
            legend.line(name, **style)
    if chart.part:
        ending = f", {PARTS[chart.part]}" if sweep.alone and len(chart.lines) > 1 else ""
        for name, style, value in sweep.levels(chart.part):
            axes.axhline(value, zorder=1.5, gid=name + ending, **style)
            axes.update_datalim([(places[0], value)])
            legend.line(name + ending, **style)
    for name, style in chart.legend.items():
        legend.line(name, **style)
    if len(failed := sweep.failed(folds=chart.part == "cv")):
        foot = axes.get_xaxis_transform()
        axes.plot(failed, 0 * failed, transform=foot, clip_on=False, gid="failed", **FAILED)
        legend.line("a run or fold with no answer", **FAILED)
    axes.update_datalim(np.column_stack([places, places]), updatey=False)
    axes.autoscale()
    whole = chart.quantity == "rows"
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    if chart.part and sweep.metric.show is percent:
        axes.yaxis.set_major_formatter(look.as_percent)
    look.label_axes(axes, sweep.parameter, chart.quantity)
    axes.grid(axis="y", color="#ebebeb", linewidth=0.8)
    axes.set_axisbelow(True)
    look.set_heading(axes, chart.title, [])


def _scale(axes: Axes, places: Array) -> None:
    """Make the axis logarithmic where that spaces the values more evenly. A 0 then gets a step of
    its own."""
    positive = places[places > 0]
    if places[0] >= 0 and len(positive) > 1 and positive[-1] >= 8 * positive[0]:
        logs = np.log(positive)
        if np.diff(logs).max() / np.ptp(logs) < np.diff(positive).max() / np.ptp(positive):
            if places[0] > 0:
                axes.set_xscale("log")
            else:
                axes.set_xscale("symlog", linthresh=positive[0])
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(lambda value, _: number(value, 3))
    spots = axes.xaxis.get_transform().transform(places)
    if len(places) <= MOST_TICKS and np.all(np.diff(spots) >= np.ptp(spots) / 10):
        axes.set_xticks(places, list(short_numbers(places.tolist()).values()))
