"""The labels in a picture of few rows. Each has a row's number and multiplier, and is placed clear
of the rows and of the other labels."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from scipy.spatial.distance import cdist

from svmdsl.fitting.rows import RowTerms
from svmdsl.problem import Array
from svmdsl.report.arrays import NEGLIGIBLE
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.pictures.scenes import Scene
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.report.text import number
from svmdsl.results import Result
from svmdsl.study.grouping import grouped

# These lengths are in points.
SIZE, CLEAR, PAD = 12, 8, 1
"""The size of a label's letters, and the room round a row and round a label."""
SPACE = np.array([5, 0])
"""Labels side by side are this far apart, so that 3 and 1 do not read as 31."""
GAPS = np.array([8.5, 12, 20, 32, 45, 60, 80, 105])
"""The distances from its row at which a label is tried. Past the second, a line joins the two."""
ANGLES = np.radians(45 + 22.5 * np.arange(16))
LOOK: Style = {"size": SIZE, "color": BLACK, "ha": "center", "va": "center", "zorder": 6}
LOOK |= {"bbox": {"boxstyle": "round,pad=0.08", "fc": "white", "ec": "none", "alpha": 0.7}}
LEADER: Style = {"arrowstyle": "-", "color": GREY, "lw": 0.7, "shrinkA": 0, "shrinkB": 4}
LONGEST_FRACTION = 13
KEY = "Rows are numbered, with the model's own multipliers in brackets."


def with_radical(exact: object) -> str:
    """Write an exact number, with √ for a square root."""
    return str(exact).replace("sqrt", "√")


def multipliers_of(result: Result, legend: Legend) -> dict[int, str]:
    """Write each multiplier that is not 0, under its row's number. Decimals and long fractions are
    rounded to three digits."""
    found = [row.multiplier for row in result.rows]
    if not (found or result.pairs or result.stages):
        # A run of a study keeps no table unless asked, but it keeps its variables and duals.
        found = result.program.once(RowTerms).multipliers(result.variables, result.duals)
    values, texts = np.array(found, float, ndmin=1), {}
    exact = {row.row: row.multiplier for row in result.exact.rows} if result.exact else {}
    places = np.flatnonzero(abs(values) > NEGLIGIBLE * abs(values).max(initial=0))
    for row, value in zip(result.data.numbered(places).tolist(), values[places], strict=True):
        fraction = exact.get(row)
        if fraction is None or len(str(fraction)) > LONGEST_FRACTION:
            texts[row] = "≈" * bool(exact) + number(value, 3)
        elif fraction:
            texts[row] = with_radical(fraction)
    if texts and KEY not in legend.notes:
        legend.notes.append(KEY)
    return texts


def label_rows(
    axes: Axes, scene: Scene, rows: TrainingRows, multipliers: Mapping[int, str]
) -> None:
    """Give each row its number, and any multiplier that it has under that number. Rows at one
    place share a label. `arrange` places the labels, once the panels have their sizes."""
    places = np.round((scene.points - scene.box[0]) / np.ptp(scene.box, axis=0), 4)
    for group in grouped(range(len(places)), lambda k: tuple(places[k])).values():
        own = [
            f"{k} ({multipliers[k]})" if k in multipliers else str(k) for k in rows.numbers[group]
        ]
        across = 5 if max(map(len, own)) < 3 else 2
        words = ",\n".join(", ".join(own[k : k + across]) for k in range(0, len(own), across))
        at = tuple(scene.points[group[0]])
        label = axes.annotate(words, at, (0, 0), "data", "offset points", LEADER, **LOOK)
        label.set(gid="label", in_layout=False)


def arrange(figure: Figure) -> None:
    """Lay the figure out if it has labels, and move each to the best place that is left."""
    found = {axes: [e for e in axes.texts if e.get_gid() == "label"] for axes in figure.axes}
    if any(found.values()):
        figure.draw_without_rendering()
    for axes, labels in found.items():
        if labels:
            _arrange(axes, [e for e in labels if isinstance(e, Annotation)], 72 / figure.dpi)


def _arrange(axes: Axes, labels: list[Annotation], unit: float) -> None:
    """Place a panel's labels one by one, from the most crowded. `unit` is a pixel in points."""

    def placed(points: Array) -> Array:
        return axes.transData.transform(points) * unit

    rows, frame = placed(np.array([each.xy for each in labels])), axes.bbox.get_points() * unit
    curves = [
        e for c in axes.collections if isinstance(c, LineCollection) for e in c.get_segments()
    ]
    curves += [np.asarray(line.get_xydata()) for line in axes.lines]
    lines = np.vstack([rows, *(_along(placed(curve)) for curve in curves)])
    stars = [np.asarray(line.get_xydata()) for line in axes.lines if line.get_marker() == "*"]
    marks, boxes = np.vstack([rows, *map(placed, stars)]), np.empty((0, 2, 2))
    gaps = np.repeat(GAPS, len(ANGLES))
    ways = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(GAPS), 1))
    for k in np.argsort(-(cdist(rows, rows) < 4 * SIZE).sum(axis=1), kind="stable"):
        half = np.array(Text.get_window_extent(labels[k]).size) * unit / 2 + PAD
        leaders = np.linspace(rows[k] + CLEAR * ways, rows[k] + gaps[:, None] * ways, 20, axis=1)
        middles = leaders[:, -1] + np.sign(ways.round(9)) * half
        low, high = middles - half, middles + half
        distances = np.linalg.norm(np.maximum(abs(middles[:, None] - marks) - half, 0), axis=2)
        shared = np.minimum(high[:, None], boxes[:, 1]) - np.maximum(low[:, None], boxes[:, 0])
        collisions = np.maximum(shared.min(axis=2), 0).sum(axis=1)
        collisions += np.maximum(CLEAR - distances, 0).sum(axis=1)
        collisions += np.maximum(np.maximum(frame[0] - low, high - frame[1]), 0).sum(axis=1)
        # A label needs a line to its row unless it is clearly nearer to that than to any other.
        needs_line = (gaps > GAPS[1]) | ((distances < 1.7 * gaps[:, None]).sum(axis=1) > 1)
        steps, others = leaders[:, :, None], np.delete(marks, k, axis=0)
        within: Array = (boxes[:, 0] < steps) & (steps < boxes[:, 1])
        blocked = np.any(np.all(within, axis=3), axis=1).sum(axis=1)
        blocked += (np.linalg.norm(steps - others, axis=3) < CLEAR).any(axis=1).sum(axis=1)
        crossed = (abs(middles[:, None] - lines) < half).all(axis=2).sum(axis=1)
        cost = 1e3 * collisions + gaps + 6 * np.sqrt(crossed) + 60 * blocked
        best = (cost + needs_line * np.where(gaps > GAPS[1], 4, 25)).argmin()
        labels[k].xyann = tuple(middles[best] - rows[k])
        boxes = np.append(boxes, [[low[best] - SPACE, high[best] + SPACE]], axis=0)
        if needs_line[best]:
            lines = np.vstack([lines, *[leaders[best]] * 9])
        elif leader := labels[k].arrow_patch:
            leader.set_visible(False)


def _along(curve: Array) -> Array:
    """Give points along a curve, about 3 apart, or at most 300 of them."""
    lengths = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
    steps = np.linspace(0, lengths[-1], min(2 + int(lengths[-1] / 3), 300))
    return np.column_stack([np.interp(steps, lengths, each) for each in curve.T])
