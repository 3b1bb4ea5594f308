"""Drawing a sweep's charts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from svmdsl.problem import Array
from svmdsl.report.pictures.style import COLOURS, Legend, Style, label_axes, set_heading
from svmdsl.report.pictures.sweeps import Chart
from svmdsl.report.text import number
from svmdsl.wording import short_numbers

FAILED: Style = {"ls": "", "marker": "x", "ms": 7, "mew": 1.8, "color": COLOURS[5]}
MOST_TICKS, MOST_MARKERS = 7, 25


def draw_charts(row: list[Axes], charts: list[Chart], legend: Legend) -> None:
    """Draw a row of charts. Those of one quantity share a range, which stays within its limits."""
    first: dict[str, Axes] = {}
    for axes, chart in zip(row, charts, strict=True):
        if first.setdefault(chart.quantity, axes) is not axes:
            axes.sharey(first[chart.quantity])
        _draw(axes, chart, legend)
    for axes, chart in zip(row, charts, strict=True):
        axes.set_ylim(*np.clip(axes.get_ylim(), *chart.limits))


def _draw(axes: Axes, chart: Chart, legend: Legend) -> None:
    places = chart.places
    _scale(axes, places)

    for line in chart.lines:
        small: Style = {"ms": 2.5} if len(places) > MOST_MARKERS else {}
        axes.plot(places, line.values, gid=line.name, clip_on=False, **line.style | small)
        if line.spread is not None:
            low, high = line.values - line.spread, line.values + line.spread

            colour = line.style["color"]
            if len(chart.lines) <= 3:
                axes.fill_between(places, low, high, color=colour, alpha=0.1, lw=0)
            axes.vlines(places, low, high, colors=[colour], alpha=0.45, lw=1, gid="spread")
        if line.name:
            legend.line(line.name, **line.style)
    for name, style, value in chart.levels:
        axes.axhline(value, zorder=1.5, gid=name, **style)
        axes.update_datalim([(places[0], value)])
        legend.line(name, **style)
    for name, style in chart.legend.items():
        legend.line(name, **style)
    if chart.failed.any():
        failed = places[chart.failed]
        foot = axes.get_xaxis_transform()
        axes.plot(failed, 0 * failed, transform=foot, clip_on=False, gid="failed", **FAILED)
        legend.line("a run or fold with no answer", **FAILED)
    axes.update_datalim(np.column_stack([places, places]), updatey=False)
    axes.autoscale()
    whole = chart.quantity == "rows"
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    if chart.in_percent:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{number(100 * share)}%"))
    label_axes(axes, chart.parameter, chart.quantity)
    axes.grid(axis="y", color="#ebebeb", linewidth=0.8)
    axes.set_axisbelow(True)
    set_heading(axes, chart.title, [])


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
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 3)))
    spots = axes.xaxis.get_transform().transform(places)
    if len(places) <= MOST_TICKS and np.all(np.diff(spots) >= np.ptp(spots) / 10):
        axes.set_xticks(places, list(short_numbers(places.tolist()).values()))
