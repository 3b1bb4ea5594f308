"""A fit in a panel: the classes' regions, the boundary, the margin lines and the slacks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.pictures.scenes import Field, own_lead, unit
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.results.band import Edges

BOUNDARY: Style = {"color": BLACK, "linewidth": 1.7, "zorder": 5}
MARGIN: Style = {"color": BLACK, "linewidth": 1.0, "linestyle": (0, (5, 3)), "zorder": 5}
TINT = 0.08


def draw_fit(
    axes: Axes, field: Field, rows: TrainingRows, task: Task, edges: Edges | None, legend: Legend
) -> None:
    """Draw the regions, the boundary, the margin lines and the slacks of a field."""
    for name, side in zip(rows.classes, sides(field, task), strict=False):
        if side.max() > 0:
            tint: Style = {"colors": [legend.of_class(name)[0]], "alpha": TINT, "zorder": 0}
            axes.contourf(field.across, field.up, side, [0, 2 * side.max()], **tint)
    names, band = ("boundary", "band's edge"), MARGIN | {"gid": "margin"}
    if task == "regression":
        names, band = ("fit" if rows.width == 1 else "predicted = true", "tube"), MARGIN
    legend.curves(axes, names[0], field.boundary, **BOUNDARY)
    legend.curves(axes, names[1], [curve for _, each in field.margins for curve in each], **band)
    if edges or task in ("regression", "outlier"):
        _draw_slacks(axes, field, rows, slack_ends(field, rows, task, edges), legend)


def sides(field: Field, task: Task) -> list[Array]:
    """Give each class a function on the field's grid that is positive in its region."""
    first, *others = field.layers
    regions = {"binary": [-first, first], "outlier": [first, -first]}.get(task, [])
    return field.layers if others else regions


def slack_ends(field: Field, rows: TrainingRows, task: Task, edges: Edges | None) -> Array:
    """Give each row that misses its line the nearest point of that line, and the other rows NaN.
    With no margin, it is the boundary itself that a row falls short of."""
    points, lines = field.scene.points, field.margins or [(0.0, field.boundary)]
    groups, levels = rows.groups[rows.shown], np.array([level for level, _ in lines])
    values = field.function(points)
    values = own_lead(rows, values) if values.ndim > 1 else values
    edge_of = np.minimum(values > levels.mean() if task == "regression" else groups, len(lines) - 1)
    short = levels[edge_of] - values
    slack = np.abs(short) > 1e-5 * (np.abs(levels).max() or np.abs(values).max())
    if task == "binary":
        slack &= groups < 2  # A row with no label has no side to be on.
    if task == "outlier":
        slack &= short > 0
    elif edges is None:
        slack &= rows.marked[rows.shown]
    elif not edges.pinned:
        slack &= (short > 0) == {"binary": edge_of == 1, "regression": edge_of == 0}.get(task, True)
    ends = points + short[:, None] * _step(field, task)
    for edge, (_, curves) in enumerate(lines):
        if curves and (bent := slack & (edge_of == edge) & np.isnan(ends[:, 0])).any():
            ends[bent] = _nearest(points[bent], curves, field.scene.units)
    return np.where(slack[:, None], ends, np.nan)


def _step(field: Field, task: Task) -> Array:
    """Give the move that raises a field by 1, or NaN if it bends. In a regression the move is
    upright, and otherwise it is the shortest in the model's units, not in the user's."""
    values, units = field.layers[0], np.nan_to_num(field.scene.units, posinf=1)
    slope = (values[[0, -1], [-1, 0]] - values[0, 0]) / np.ptp(field.scene.box, axis=0)
    direction = np.array([0, 1]) if task == "regression" else unit(slope * units) * units
    is_straight = task == "regression" or values.shape == (2, 2)
    return direction / (direction @ slope) if is_straight else np.full(2, np.nan)


def _draw_slacks(axes: Axes, field: Field, rows: TrainingRows, ends: Array, legend: Legend) -> None:
    scene, groups, slack = field.scene, rows.groups[rows.shown], ~np.isnan(ends[:, 0])
    if slack.any():
        # The segments are drawn lighter the greater their total length, in panel widths.
        length = np.linalg.norm((ends - scene.points)[slack] / np.ptp(scene.box, axis=0), axis=1)
        opacity = float(np.clip((4 / max(4, np.minimum(length, 1).sum())) ** 0.25, 0.4, 1))
        colours = [legend.of_class(rows.classes[group])[0] for group in groups[slack]]
        segments = list(np.stack([scene.points[slack], ends[slack]], axis=1))
        drawn = LineCollection(segments, colors=colours, lw=opacity, alpha=0.8 * opacity, zorder=1)
        axes.add_collection(drawn, autolim=False).set_gid("slack")
        legend.line("slack", color=GREY, lw=1)


def _nearest(points: Array, curves: list[Array], units: Array) -> Array:
    """Find the nearest vertex of the curves to each point, as the model measures distance. A curve
    has a vertex in each cell of a fine grid, so that is its nearest point as far as can be seen."""
    vertices = np.vstack(curves)
    _, places = KDTree(vertices / units).query(points / units)
    return np.where(np.isinf(units), points, vertices[places])
