"""The charts of a sweep: scores and margins against a parameter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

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
from svmdsl.study import Run, Study
from svmdsl.study.grouping import grouped
from svmdsl.wording import short_numbers

MOST_LINES, MOST_TICKS, MOST_MARKERS = len(SHAPES), 7, 25
PALETTE = (COLOURS[2], COLOURS[3], BLACK, COLOURS[5], COLOURS[4], COLOURS[0], COLOURS[1])
"""The colours of the lines. Those of the classes come last."""
FAILED: Style = {"ls": "", "marker": "x", "ms": 7, "mew": 1.8, "color": COLOURS[5]}

Series = list[Run | None]
"""The runs of one model on one solver, at each value of the parameter on the axis."""
Chart = Callable[[Axes], tuple[float, float]]
"""A function that draws a chart, and returns the limits that its quantity cannot pass."""


def plan_charts(study: Study, legend: Legend) -> list[Chart]:
    """List the charts of each parameter that a model is swept over."""
    swept = (run for run in study.runs if run.swept and not undrawable(run.result.program))
    models = grouped(swept, lambda run: run.result.title)
    topics: dict[tuple[str, MetricColumns], list[Run]] = {}
    for runs in models.values():
        parameter = max(runs[0].swept, key=lambda name: len({run.swept[name] for run in runs}))
        metric = next(each for each in metrics(study) if each.is_chief(runs[0]))
        topics.setdefault((parameter, metric), []).extend(runs)
    charts, used = list[Chart](), 0
    for (parameter, metric), runs in topics.items():
        places = np.unique([run.swept[parameter] for run in runs])
        found = list(lines_of(study, runs, parameter, places))
        series = dict(legend.at_most(found, MOST_LINES, f"lines against {parameter}"))
        size, alone = len(series), len(series) == len(topics) == 1
        graded = len(models) == 1 and len(study.swept) == 2 and size > 2
        styles = [line_style(used + k, k / size if graded else None) for k in range(size)]
        used += size
        charts += Sweep(study, legend, metric, parameter, places, series, styles, alone).charts()
    return charts


def draw_charts(row: list[Axes], charts: list[Chart]) -> None:
    """Draw a row of charts. Those of one quantity share a range, which stays within its limits."""
    limits = {axes: chart(axes) for axes, chart in zip(row, charts, strict=True)}
    for first, *others in grouped(row, Axes.get_ylabel).values():
        for axes in others:
            axes.sharey(first)
        first.autoscale(axis="y")
        first.set_ylim(*np.clip(first.get_ylim(), *limits[first]))


@dataclass(frozen=True, eq=False)
class Sweep:
    """Some series of runs that are charted against one parameter, with a style for each."""

    study: Study
    legend: Legend
    metric: MetricColumns
    parameter: str
    places: Array
    series: dict[str, Series]
    styles: list[Style]
    alone: bool
    """Whether the picture has only one series. The titles then name it, and not the legend."""

    def charts(self) -> list[Chart]:
        """List the charts of the training, test and cross-validated scores, which a lone series has
        in one. Then comes the margin, or with no hyperplane the number of support vectors."""
        runs = [run for each in self.series.values() for run in each if run]
        tested = any(self.metric.criterion.of_row(run, "test") is not None for run in runs)
        parts = ["train", *["test"] * tested, *["cv"] * any(run.cv for run in runs)]
        groups = [parts] if self.alone else [[part] for part in parts]
        charts: list[Chart] = [partial(self._scores, group) for group in groups]
        if any(_figure("margin", run) is not None for run in runs):
            charts.append(self._margins)
        elif any(_figure("support", run) is not None for run in runs):
            charts.append(self._support)
        return charts

    def _scores(self, parts: list[str], axes: Axes) -> tuple[float, float]:
        score, title, last = self.metric.criterion, self.metric.title, parts[-1]
        has_spread = any(run.cv and not run.cv.is_pooled for run in self.study.runs)
        endings = {"train": "", "test": "", "cv": " ± 1 s.d." * has_spread}
        for part in parts:
            for (name, series), style in zip(self.series.items(), self.styles, strict=True):
                if self.alone:
                    name, style = PARTS[part] + endings[part], line_style(list(PARTS).index(part))
                values = _along(series, partial(score.of_row, part=part))
                self._line(axes, values, style, name)
                self.legend.line(name, **style)
                if part == "cv":
                    std = _along(series, lambda run: getattr(score.of_folds(run.cv), "std", None))
                    self._spread(axes, values - std, values + std, style["color"])
        self._levels(axes, last, f", {PARTS[last]}" if len(parts) > 1 else "")
        heading = title if self.alone else f"{PARTS[last]} {title}{endings[last]}"
        self._frame(axes, heading, title, folds=last == "cv")
        if self.metric.show is percent:
            axes.yaxis.set_major_formatter(look.as_percent)
        return self.metric.limits

    def _spread(self, axes: Axes, low: Array, high: Array, colour: str) -> None:
        if len(self.series) <= 3:
            axes.fill_between(self.places, low, high, color=colour, alpha=0.1, lw=0)
        axes.vlines(self.places, low, high, colors=[colour], alpha=0.45, lw=1, gid="spread")

    def _levels(self, axes: Axes, part: str, ending: str) -> None:
        """Draw a level line for each baseline, and for each model with no swept parameter."""
        seen, fixed = set(), tuple(run for run in self.study.runs if not run.swept)
        for place, each in enumerate(self.study.baselines + fixed):
            value = self.metric.criterion.of_row(each, part)
            if value is not None and (each.result.title, round(value, 9)) not in seen:
                seen.add((each.result.title, round(value, 9)))
                turn, dashes = divmod(place, len(DASHES))
                colour = PALETTE[-turn % len(PALETTE)] if turn else GREY
                style: Style = {"color": colour, "lw": 1.2 + turn / 4, "ls": DASHES[dashes]}
                axes.axhline(value, zorder=1.5, gid=each.name + ending, **style)
                axes.update_datalim([(self.places[0], value)])
                self.legend.line(each.name + ending, **style)

    def _margins(self, axes: Axes) -> tuple[float, float]:
        self._figures(axes, "half_width", {}, "half-width of the band")
        self._figures(axes, "margin", {"ls": ":", "mfc": "white"}, "margin of the worst row")
        self._frame(axes, "margin", "distance from the boundary")
        return -np.inf, np.inf

    def _support(self, axes: Axes) -> tuple[float, float]:
        self._figures(axes, "support", {})
        self._frame(axes, "support vectors", "rows")
        return 0, np.inf

    def _figures(self, axes: Axes, figure: str, more: Style, name: str | None = None) -> None:
        """Draw one figure of the fits for each series that has it. The legend shows it in grey."""
        grey = line_style(0) | {"color": GREY}
        for series, style in zip(self.series.values(), self.styles, strict=True):
            if not np.isnan(values := _along(series, partial(_figure, figure))).all():
                self._line(axes, values, (grey if self.alone else style) | more)
                if name:
                    self.legend.line(name, **grey | more)

    def _line(self, axes: Axes, values: Array, style: Style, name: str | None = None) -> None:
        small: Style = {"ms": 2.5} if len(self.places) > MOST_MARKERS else {}
        axes.plot(self.places, values, gid=name, clip_on=False, **style | small)

    def _frame(self, axes: Axes, title: str, quantity: str, folds: bool = False) -> None:
        """Add the axes, the title, and a cross where a run failed, or with `folds` a fold did."""

        def fails(run: Run) -> bool:
            return not run.result.solved or bool(folds and run.cv and run.cv.failed)

        scale_axis(axes, self.places)
        failed = self.places[np.any([_along(each, fails) == 1 for each in self.series.values()], 0)]
        if len(failed):
            foot = axes.get_xaxis_transform()
            axes.plot(failed, 0 * failed, transform=foot, clip_on=False, gid="failed", **FAILED)
            self.legend.line("a run or fold with no answer", **FAILED)
        axes.update_datalim(np.column_stack([self.places, self.places]), updatey=False)
        axes.autoscale()
        axes.yaxis.set_major_locator(
            MaxNLocator(6, steps=[1, 2, 5, 10], integer=quantity == "rows")
        )
        look.label_axes(axes, self.parameter, quantity)
        axes.grid(axis="y", color="#ebebeb", linewidth=0.8)
        axes.set_axisbelow(True)
        look.set_heading(axes, f"{next(iter(self.series))}: {title}" if self.alone else title, [])


def _figure(name: str, run: Run) -> float | None:
    """Give a figure of a solved run's fit. For the support rows, it is their number."""
    value = getattr(run.result.fit, name, None) if run.result.solved else None
    return len(value) if isinstance(value, np.ndarray) else value


def lines_of(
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


def line_style(place: int, grade: float | None = None) -> Style:
    colour = PALETTE[place % len(PALETTE)] if grade is None else colormaps["viridis"](grade)
    # The colours, the shapes and the dashes each come round again at a different count.
    dashes = ("-", "--", "-.")[place // len(PALETTE) % 3 * (grade is None)]
    marker = SHAPES[place % len(SHAPES)]
    return {"color": colour, "marker": marker, "ls": dashes, "ms": 5, "lw": 1.5}


def scale_axis(axes: Axes, places: Array) -> None:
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
