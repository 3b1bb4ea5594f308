"""The whole picture: which runs get a panel, and where the charts, legend and notes go."""

import io
from collections import Counter
from collections.abc import Mapping
from math import ceil
from pathlib import PurePath

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from rich.cells import cell_len

from svmdsl.data.reading import IN_MEMORY
from svmdsl.options import check_chart
from svmdsl.report.pictures.charts import draw_charts, plan_charts
from svmdsl.report.pictures.evaluation import draw_ranks, plan_roc, plan_weights
from svmdsl.report.pictures.fonts import write
from svmdsl.report.pictures.labels import arrange
from svmdsl.report.pictures.matrices import draw_grids, draw_ranking
from svmdsl.report.pictures.overlay import draw_overlay
from svmdsl.report.pictures.panel import draw_panel
from svmdsl.report.pictures.style import BLACK, GREY, LETTERS, Legend, Style, T
from svmdsl.study import Run, Study
from svmdsl.study.grouping import evenly, grouped
from svmdsl.wording import count, joined

Size = tuple[float, float]
"""The width and the height of a drawing."""

# These sizes are in inches.
PANEL_WIDTH, PANEL_HEIGHT, CHART_HEIGHT = 4.1, 4.1, 3.2
TEXT_LINE, EQUATION_LINE, LETTER = 0.2, 0.27, 0.082
OVERLAY, LONE_CHART = (7.0, 6.4), (7.0, 5.0)
MAP, SMALL_MAP, RANKING = (6.4, 4.8), (4.8, 3.8), (10.0, 5.0)

SLIDE = 16 / 9
"""A picture has at most two rows, and is then at least this wide for its height."""
ONE_ROW, MOST_CHARTS = 4, 5
"""The most panels, and the most charts, that go in one row."""
MOST_PANELS, MOST_WITH_CHARTS, MOST_MAPS = 12, 5, 3
LONGEST_ENTRY = 40
NOTEBOOK_DPI = 100
LEGEND: Style = {"loc": "lower center", "frameon": False, "fontsize": 10, "labelcolor": BLACK}
LEGEND |= {"borderaxespad": 0, "columnspacing": 1.4, "handletextpad": 0.5}


class Picture(Figure):
    """A figure that shows itself in Jupyter, which a plain one does only after pyplot has run."""

    def png(self, dpi: int) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=dpi)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png(NOTEBOOK_DPI)


def compose(study: Study, overlay: bool) -> Picture:
    """Draw the whole picture of a study."""
    figure, legend = Picture(facecolor="white"), Legend()
    if study.chart and not overlay:
        size = _chart(figure, study, legend)
    elif overlay:
        draw_overlay(figure.add_subplot(), study, legend)
        size = OVERLAY
    elif study.ranking:
        draw_ranking(figure.add_subplot(), study, study.ranking, legend)
        size = RANKING
    else:
        size = (_heat_maps if study.grids else _charts_and_panels)(figure, study, legend)
    _finish(figure, study, legend, *size)
    arrange(figure)
    return figure


def _chart(figure: Figure, study: Study, legend: Legend) -> Size:
    """Draw the chart that was asked for by name, which may have several panels."""
    check_chart(study.chart, study.part != "train", bool(study.swept), len(study.datasets))
    if study.chart == "ranks":
        return draw_ranks(figure.add_subplot(), study, legend)
    plan = plan_weights if study.chart == "weights" else plan_roc
    panels = legend.at_most(plan(study, legend), 2 * MOST_MAPS, "charts")
    rows = _in_rows(panels, MOST_MAPS)
    for axes, draw in zip(_axes_for(figure, rows), panels, strict=True):
        draw(axes)
    width, height = SMALL_MAP if panels[1:] else LONE_CHART
    return width * len(rows[0]), height * len(rows)


def _charts_and_panels(figure: Figure, study: Study, legend: Legend) -> Size:
    charts = legend.at_most(plan_charts(study, legend), 2 * MOST_CHARTS, "charts")
    chart_rows = _in_rows(charts, MOST_CHARTS)
    chosen = _for_panels(study, (MOST_PANELS, MOST_WITH_CHARTS, 0)[len(chart_rows)], legend)
    panels = _headed(study, chosen)
    panel_rows = _in_rows(panels, MOST_WITH_CHARTS if charts else ONE_ROW)
    width = PANEL_WIDTH * max([*map(len, chart_rows), *map(len, panel_rows)])
    heights = [CHART_HEIGHT] * len(chart_rows)
    if panels:
        *_, remarks = panels[0]
        heights.append((PANEL_HEIGHT + TEXT_LINE * len(remarks)) * len(panel_rows))
    if width == PANEL_WIDTH and not charts:
        width, heights = 1.35 * width, [1.28 * heights[0]]

    # Subfigures, so that a row of charts need not line up with the panels.
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes, panel in zip(_axes_for(parts[-1], panel_rows), panels, strict=True):
        draw_panel(axes, *panel, legend)
    for part, row in zip(parts, chart_rows, strict=False):
        draw_charts(_axes_for(part, [row]), row)
    equations = [sum(e.get_gid() == "equation" for e in axes.texts) for axes in parts[-1].axes]
    heights[-1] += EQUATION_LINE * max(equations, default=0) * len(panel_rows)
    if len(chart_rows) + len(panel_rows) > 1:
        width = max(width, SLIDE * (sum(heights) + 1))
    return width, sum(heights)


def _heat_maps(figure: Figure, study: Study, legend: Legend) -> Size:
    """Draw a heat map for each grid. Beside a lone one goes the best fit."""
    grids = legend.at_most(list(study.grids), 2 * MOST_MAPS, "grids")
    rows = _in_rows(grids, MOST_MAPS)
    width, height = (MAP if len(grids) == 1 else SMALL_MAP)[0] * len(rows[0]), MAP[1]
    part: Figure | SubFigure = figure
    if len(grids) == 1 and study.marked:
        part, side = figure.subfigures(1, 2, False, width_ratios=[width, PANEL_WIDTH])[0]
        (panel,) = _headed(Study(study.marked), [list(study.marked)])
        draw_panel(side.add_subplot(), *panel, legend)
        width += PANEL_WIDTH
    draw_grids(_axes_for(part, rows), study, grids, legend)
    if len(rows) > 1:
        height = 2 * SMALL_MAP[1]
        width = max(width, SLIDE * (height + 1))
    return width, height


def _for_panels(study: Study, most: int, legend: Legend) -> list[list[Run]]:
    """Choose the runs of at most so many panels. Solvers that found the same fit share one."""
    outcomes = study.outcomes if len(study.solvers_asked) > 1 else {}
    alike = grouped(study.runs, lambda run: (run.stem, outcomes.get(run)))
    models = list(grouped(alike.values(), lambda runs: runs[0].result.title).values())
    # Each model gets a panel before any gets another.
    turns = sorted((k, model) for model, groups in enumerate(models) for k in range(len(groups)))
    shares = Counter(model for _, model in turns[:most])
    if 0 < most < len(turns):
        legend.notes.append(f"The panels show {most} of {len(turns)} runs.")
    return [each for model, groups in enumerate(models) for each in evenly(groups, shares[model])]


def _headed(study: Study, groups: list[list[Run]]) -> list[tuple[Run, str, list[str]]]:
    """Give each panel its run, its title and the remarks under that. All the parameters go in the
    titles if they fit, and otherwise only the swept ones do."""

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
        panels.append((run, title(run, params if fits else run.swept), remarks))
    return panels


def _axes_for(part: Figure | SubFigure, rows: list[list[T]]) -> list[Axes]:
    """Add a pair of axes for each item of these rows."""
    places = range(1, sum(map(len, rows)) + 1)
    return [part.add_subplot(len(rows), len(rows[0]), place) for place in places]


def _in_rows(items: list[T], most: int) -> list[list[T]]:
    half = ceil(len(items) / 2)
    return [items[:half], items[half:]] if len(items) > most else [items] * bool(items)


def _finish(figure: Figure, study: Study, legend: Legend, width: float, height: float) -> None:
    """Add the legend and the notes under a drawing of this size."""
    if study.unfinished:
        left = count(len(study.unfinished), "run")
        legend.notes.append(f"Interrupted, with {left} left unfinished.")
    data = study.runs[0].result.data
    source = f"{'data' if data.name == IN_MEMORY else PurePath(data.name).name}: {data.summary[0]}"
    if study.ranked:
        source = f"Ranked on {count(len(study.ranked.complete), 'data set')}"
    elif len(study.datasets) > 1:
        source = count(len(study.datasets), "data set")
    note = figure.text(0.5, 0, "", ha="center", va="bottom", size=8.5, color=GREY)
    write(note, " ".join([f"{source}.", *legend.notes]), int(width / LETTER * 1.1), 3)
    under = 0.12 + 0.15 * (note.get_text().count("\n") + 1)
    foot = under + _legend(figure, legend.entries(), width)
    height += foot
    figure.set_size_inches(width, height)
    note.set_y(0.08 / height)
    figure.legends[0].set_bbox_to_anchor((0.5, under / height))
    room = (0, foot / height, 1, 1 - foot / height)
    figure.set_layout_engine(ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.1, rect=room))


def _legend(figure: Figure, entries: list[tuple[str, Artist]], width: float) -> float:
    """Add the legend in as few rows as fit the width, and give back its height."""
    sizes = [0.62 + LETTER * min(cell_len(name), LONGEST_ENTRY) for name, _ in entries]
    for rows in range(1, max(1, len(sizes)) + 1):
        if sum(max(sizes[k : k + rows]) for k in range(0, len(sizes), rows)) <= width:
            break
    # The names are written afterwards, as matplotlib drops one that starts with _.
    handles, columns = [handle for _, handle in entries], max(1, ceil(len(entries) / rows))
    drawn = figure.legend(handles, ["-"] * len(entries), ncols=columns, **LEGEND)
    for text, (name, _) in zip(drawn.get_texts(), entries, strict=True):
        write(text, name, LONGEST_ENTRY)
    return 0.1 + 0.215 * rows
