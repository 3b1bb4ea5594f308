"""One score as a heat map: over a grid of parameters, or over data sets and methods."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from svmdsl.problem import Array
from svmdsl.report.columns import ranking_metric
from svmdsl.report.findings import left_out
from svmdsl.report.pictures import style
from svmdsl.report.pictures.fonts import write
from svmdsl.report.pictures.style import BLACK, COLOURS, GREY, Legend
from svmdsl.report.tables import compact, headings, of_grid, over_datasets, quantity
from svmdsl.report.text import Table, number, percent
from svmdsl.study import Study
from svmdsl.study.grids import Grid
from svmdsl.study.ranks import Ranking

MOST_LABELS, LONGEST_NAME = 13, 22
"""A map with more than `MOST_LABELS` cells to a side shows no numbers, and only some labels."""
BEST = COLOURS[5]


def draw_grids(every: list[Axes], study: Study, grids: list[Grid], legend: Legend) -> None:
    """Draw the heat maps of some grids, with one scale of colours."""
    tables = [np.array([[*map(study.score, runs)] for runs in g.runs], dtype=float) for g in grids]
    known = np.concatenate([table[np.isfinite(table)] for table in tables])
    ends = np.array([known.min(), known.max()] if len(known) else [0.0, 1.0])
    if np.ptp(ends) <= 1e-9 * abs(ends[0]):  # Matplotlib would widen it past the metric's limits.
        ends += np.array([-0.05, 0.05]) * (abs(ends[0]) or 1)
    scale = Normalize(*np.clip(ends, *ranking_metric(study).limits))
    for axes, grid, table in zip(every, grids, tables, strict=True):
        image = _cells(axes, study, table, table, scale, small=len(every) > 1)
        _labels(axes, headings(grid.rows), headings(grid.columns), as_powers=True)
        style.label_axes(axes, grid.across, grid.down)
        style.set_heading(axes, grid.title, [quantity(study)])
        _mark(axes, of_grid(study, grid), legend, "best")
    bar = every[-1].figure.colorbar(image, ax=every, fraction=0.05, pad=0.02, aspect=30)
    bar.ax.tick_params(labelsize=9, labelcolor=GREY)
    if ranking_metric(study).show is percent:
        bar.ax.yaxis.set_major_formatter(style.as_percent)


def draw_ranking(axes: Axes, study: Study, ranking: Ranking, legend: Legend) -> None:
    """Draw a row for each data set. Their scores are not comparable, so each has its own scale."""
    table = np.array([list(row.values()) for row in ranking.scores.values()], dtype=float)
    low, high = (f.reduce(table, axis=1, keepdims=True) for f in (np.fmin, np.fmax))
    shades = 0.5 + (table - (low + high) / 2) / np.where(high > low, high - low, 1)
    _cells(axes, study, table, shades, Normalize(0, 1), small=False)
    axes.invert_yaxis()
    ranks = ranking.mean_ranks if study.ranked else {}
    names = [f"{m} (rank {ranks[m]:.2f})" if ranks else m for m in ranking.methods]
    _labels(axes, list(ranking.scores), names, as_powers=False)
    style.label_axes(axes, "", "")
    style.set_heading(axes, quantity(study), ["each row runs from its worst (dark) to its best"])
    _mark(axes, over_datasets(study, ranking), legend, "best on that data set")
    legend.notes += left_out(ranking) if study.ranked else []


def _cells(
    axes: Axes, study: Study, table: Array, shades: Array, scale: Normalize, small: bool
) -> AxesImage:
    """Colour the cells, with the better ones lighter, and write their scores in them."""
    assert study.criterion is not None
    colours = colormaps["viridis" if study.criterion.sign > 0 else "viridis_r"]
    colours = colours.with_extremes(bad="#ebebeb")
    image = axes.imshow(shades, colours, scale, aspect="auto", origin="lower")
    if max(table.shape) > MOST_LABELS:
        return image
    metric = ranking_metric(study)
    show = compact(metric) if metric.show is percent else lambda value: number(value, 3)
    size = 10 if table.shape[1] < 7 else 6.5 if small else 8.5
    for (row, column), value in np.ndenumerate(table):
        is_dark = sum(colours(scale(shades[row, column]))[:3]) < 1.35
        words, colour = "-" if np.isnan(value) else show(value), "white" if is_dark else BLACK
        axes.text(column, row, words, ha="center", va="center", size=size, color=colour)
    return image


def _labels(axes: Axes, rows: list[str], columns: list[str], as_powers: bool) -> None:
    for axis, names in ((axes.yaxis, rows), (axes.xaxis, columns)):
        step = -(-len(names) // (MOST_LABELS if as_powers else 3 * MOST_LABELS))
        places = range(0, len(names), step)
        if as_powers:
            split = (names[k].partition("^") for k in places)
            axis.set_ticks(places, [f"${a}^{{{b}}}$" if b else a for a, _, b in split])
            continue
        axis.set_ticks(places, [""] * len(places))
        lines, width = (3, 90 // len(places) + 2) if axis is axes.xaxis else (1, LONGEST_NAME)
        labels = zip(axis.get_ticklabels(), places, strict=True)
        written = [write(label, names[k], width, lines).get_text() for label, k in labels]
        axis.set_ticks(places, written, parse_math=False)


def _mark(axes: Axes, table: Table, legend: Legend, name: str) -> None:
    """Frame the cells that the report's table marks as best. That table has headings too."""
    for row, column in sorted(table.best):
        frame = Rectangle((column - 1.5, row - 1.5), 1, 1, fill=False, ec=BEST, lw=2.5, gid="best")
        axes.add_patch(frame).set_clip_on(False)
        legend.line(name, ls="", marker="s", ms=10, mfc="none", mec=BEST, mew=2)
