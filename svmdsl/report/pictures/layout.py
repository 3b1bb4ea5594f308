"""The whole picture: charts, then panels, then the legend and the notes."""

from math import ceil
from pathlib import PurePath
from typing import TypeVar

from matplotlib.artist import Artist
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from rich.cells import cell_len

from svmdsl.data.reading import IN_MEMORY
from svmdsl.report.choices import left_out
from svmdsl.report.pictures.charts import draw_charts
from svmdsl.report.pictures.fonts import write
from svmdsl.report.pictures.matrices import draw_grids, draw_ranking
from svmdsl.report.pictures.output import Picture
from svmdsl.report.pictures.overlay import draw_overlay
from svmdsl.report.pictures.panel import draw_panel
from svmdsl.report.pictures.selection import MOST_PANELS, MOST_WITH_CHARTS, choose_panels
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.report.pictures.sweeps import plan_charts
from svmdsl.study import Study
from svmdsl.wording import count

T = TypeVar("T")

# In inches.
PANEL_WIDTH, PANEL_HEIGHT, CHART_HEIGHT = 4.1, 4.1, 3.2
TEXT_LINE, LETTER = 0.2, 0.082
OVERLAY = 7.0, 6.4
MAP, SMALL_MAP, RANKING = (6.4, 4.8), (4.8, 3.8), (10.0, 5.0)

SLIDE = 16 / 9
"""A picture has at most two rows, and is then at least this wide for its height."""
ONE_ROW, MOST_CHARTS = 4, 5
"""More panels than the first, or charts than the second, take two rows."""
MOST_MAPS = 3
LONGEST_ENTRY = 40
LEGEND: Style = {"loc": "lower center", "frameon": False, "fontsize": 10, "labelcolor": BLACK}
LEGEND |= {"borderaxespad": 0, "columnspacing": 1.4, "handletextpad": 0.5}


def compose(study: Study) -> Figure:
    charts, notes = plan_charts(study)
    if len(charts) > 2 * MOST_CHARTS:
        notes.append(f"It shows {2 * MOST_CHARTS} of {len(charts)} charts.")
    chart_rows = _in_rows(charts[: 2 * MOST_CHARTS], MOST_CHARTS)
    most = (MOST_PANELS, MOST_WITH_CHARTS, 0)[len(chart_rows)]
    panels, possible = choose_panels(study, most)
    if 0 < len(panels) < possible:
        notes.append(f"The panels show {len(panels)} of {possible} runs.")
    panel_rows = _in_rows(panels, MOST_WITH_CHARTS if charts else ONE_ROW)
    width = PANEL_WIDTH * max([*map(len, chart_rows), *map(len, panel_rows)])
    heights = [CHART_HEIGHT] * len(chart_rows)
    if panels:
        heights.append((PANEL_HEIGHT + TEXT_LINE * len(panels[0].remarks)) * len(panel_rows))
    if width == PANEL_WIDTH and not charts:
        width, heights = 1.35 * width, [1.28 * heights[0]]

    figure, legend = Picture(facecolor="white"), Legend()
    # Subfigures, so that a row of charts need not line up with the panels.
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    if panels:
        grid = parts[-1].add_gridspec(len(panel_rows), len(panel_rows[0]))
        for place, panel in enumerate(panels):
            draw_panel(parts[-1].add_subplot(grid[place]), panel, legend)
    for part, row in zip(parts, chart_rows, strict=False):
        draw_charts(list(part.subplots(1, len(row), squeeze=False)[0]), row, legend)
    if len(chart_rows) + len(panel_rows) > 1:
        width = max(width, SLIDE * (sum(heights) + 1))
    return _finished(figure, study, legend, notes, width, sum(heights))


def of_grids(study: Study) -> Figure:
    """Draw a heat map for each grid. Beside a lone one goes the best fit."""
    grids = study.grids[: 2 * MOST_MAPS]
    rows = _in_rows(list(grids), MOST_MAPS)
    notes = [f"It shows {len(grids)} of {len(study.grids)} grids."] * (grids != study.grids)
    figure, legend = Picture(facecolor="white"), Legend()
    width, height = (MAP if len(grids) == 1 else SMALL_MAP)[0] * len(rows[0]), MAP[1]
    part: Figure | SubFigure = figure
    if len(grids) == 1 and study.marked:
        halves = figure.add_gridspec(1, 2, width_ratios=[width, PANEL_WIDTH])
        part, side = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
        (panel,), _ = choose_panels(Study(study.marked), 1)
        draw_panel(side.add_subplot(), panel, legend)
        width += PANEL_WIDTH
    places = part.add_gridspec(len(rows), len(rows[0]))
    draw_grids([part.add_subplot(places[k]) for k in range(len(grids))], study, legend)
    if len(rows) > 1:
        height = 2 * SMALL_MAP[1]
        width = max(width, SLIDE * (height + 1))
    return _finished(figure, study, legend, notes, width, height)


def of_ranking(study: Study) -> Figure:
    figure, legend = Picture(facecolor="white"), Legend()
    draw_ranking(figure.add_subplot(), study, legend)
    notes = list(left_out(study.ranking)) if study.ranking and study.is_ranked else []
    return _finished(figure, study, legend, notes, *RANKING)


def overlaid(study: Study) -> Figure:
    figure, legend = Picture(facecolor="white"), Legend()
    notes = draw_overlay(figure.add_subplot(), study, legend)
    return _finished(figure, study, legend, notes, *OVERLAY)


def _in_rows(items: list[T], most: int) -> list[list[T]]:
    half = ceil(len(items) / 2)
    return [items[:half], items[half:]] if len(items) > most else [items] * bool(items)


def _finished(
    figure: Figure, study: Study, legend: Legend, notes: list[str], width: float, height: float
) -> Figure:
    """Add the legend and the notes under a drawing of this size."""
    if study.unfinished:
        notes.append(f"Interrupted, with {count(len(study.unfinished), 'run')} left unfinished.")
    data = study.runs[0].result.data
    source = f"{'data' if data.name == IN_MEMORY else PurePath(data.name).name}: {data.summary[0]}"
    if study.ranking and study.is_ranked:
        source = f"Ranked on {count(len(study.ranking.complete), 'data set')}"
    elif len(study.datasets) > 1:
        source = count(len(study.datasets), "data set")
    note = figure.text(0.5, 0, "", ha="center", va="bottom", size=8.5, color=GREY)
    write(note, " ".join([f"{source}.", *notes]), int(width / LETTER * 1.1), 3)
    under = 0.12 + 0.15 * (note.get_text().count("\n") + 1)
    foot = under + _legend(figure, legend.entries(), width)
    height += foot
    figure.set_size_inches(width, height)
    note.set_y(0.08 / height)
    figure.legends[0].set_bbox_to_anchor((0.5, under / height))
    room = (0, foot / height, 1, 1 - foot / height)
    figure.set_layout_engine(ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.1, rect=room))
    return figure


def _legend(figure: Figure, entries: list[tuple[str, Artist]], width: float) -> float:
    """Add the legend in as few rows as fit the width, and give back its height."""
    sizes = [0.62 + LETTER * min(cell_len(name), LONGEST_ENTRY) for name, _ in entries]
    rows = 1
    while rows < len(sizes) and width < sum(
        max(sizes[k : k + rows]) for k in range(0, len(sizes), rows)
    ):
        rows += 1
    # The names are written afterwards, as matplotlib drops one that starts with _.
    handles, columns = [handle for _, handle in entries], max(1, ceil(len(entries) / rows))
    drawn = figure.legend(handles, ["-"] * len(entries), ncols=columns, **LEGEND)
    for text, (name, _) in zip(drawn.get_texts(), entries, strict=True):
        write(text, name, LONGEST_ENTRY)
    return 0.1 + 0.215 * rows
