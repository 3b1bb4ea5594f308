"""A fit in a panel: the classes' regions, the boundary, the margin lines and the slacks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.pictures.scenes import Scene
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.results.band import Edges, lead

BOUNDARY: Style = {"color": BLACK, "linewidth": 1.7, "zorder": 5}
MARGIN: Style = {"color": BLACK, "linewidth": 1.0, "linestyle": (0, (5, 3)), "zorder": 5}
TINT = 0.08

Levels = list[tuple[float, list[Array]]]
"""Some levels of a function, each with its curves."""


class Contours:
    """The boundary and the margin lines of a function that was sampled on a grid."""

    def __init__(self, axes: Axes, across: Array, up: Array, values: Array, edges: Edges | None):
        def curves(side: Array, level: float) -> list[Array]:
            if not side.min() < level < side.max():
                return []
            (drawn := axes.contour(across, up, side, [level])).remove()
            return [curve for curve in drawn.allsegs[0] if len(curve) > 1]

        if values.ndim == 3:
            self.sides = [lead(values, group) for group in range(values.shape[2])]
            """For each class, a function that is positive in its region."""
            self.boundary = [curve for side in self.sides for curve in curves(side, 0)]
            levels = [(side, edges.upper) for side in self.sides] if edges else []
        else:
            self.sides, self.boundary = [-values, values], curves(values, 0)
            levels = [(values, edges.lower), (values, edges.upper)] if edges else []
        self.margins = [(level, curves(side, level)) for side, level in levels]
        """Each margin's level, with its curves."""


def draw_fit(
    axes: Axes, scene: Scene, rows: TrainingRows, task: Task, edges: Edges | None, legend: Legend
) -> None:
    """Draw the regions, the boundary, the margin lines and the slacks of a scene's field."""
    field = scene.field
    assert field is not None
    found = Contours(axes, field.across, field.up, field.values, edges)
    # A projection of several classes shows each row's own lead, which has only an upper margin.
    margins = found.margins[task == "multiclass" and field.values.ndim == 2 :]
    sides = found.sides[:: -1 if task == "outlier" else 1] if field.sided else []
    for name, side in zip(rows.classes, sides, strict=False):
        if side.max() > 0:
            tint: Style = {"colors": [legend.of_class(name)[0]], "alpha": TINT, "zorder": 0}
            axes.contourf(field.across, field.up, side, [0, 2 * side.max()], **tint)
    names = "boundary", "margin"
    if task == "regression":
        names = "fit" if rows.width == 1 else "predicted = true", "tube"
    legend.curves(axes, names[0], found.boundary, **BOUNDARY)
    legend.curves(axes, names[1], [curve for _, each in margins for curve in each], **MARGIN)
    if edges or task in ("regression", "outlier"):
        # With no margin, it is the boundary itself that a row falls short of.
        ends = _slack_ends(scene, rows, task, edges, margins or [(0.0, found.boundary)])
        _draw_slacks(axes, scene, rows, ends, legend)


def _slack_ends(
    scene: Scene, rows: TrainingRows, task: Task, edges: Edges | None, lines: Levels
) -> Array:
    """Give each row that misses its line the nearest point of that line, and the other rows NaN."""
    field = scene.field
    assert field is not None
    groups, levels = rows.groups[rows.shown], np.array([level for level, _ in lines])
    edge_of = field.at_rows > levels.mean() if task == "regression" else groups
    edge_of = np.minimum(edge_of, len(levels) - 1)
    short = levels[edge_of] - field.at_rows
    slack = np.abs(short) > 1e-5 * (np.abs(levels).max() or np.abs(field.at_rows).max())
    if task == "binary":
        slack &= groups < 2  # A row with no label has no side to be on.
    if task == "outlier":
        slack &= short > 0
    elif edges is None:
        slack &= rows.marked[rows.shown]
    elif not edges.pinned:
        slack &= (short > 0) == {"binary": edge_of == 1, "regression": edge_of == 0}.get(task, True)
    ends = scene.points + short[:, None] * field.step
    for edge, (_, curves) in enumerate(lines):
        if curves and (bent := slack & (edge_of == edge) & np.isnan(ends[:, 0])).any():
            ends[bent] = _nearest(scene.points[bent], curves, scene.units)
    return np.where(slack[:, None], ends, np.nan)


def _draw_slacks(axes: Axes, scene: Scene, rows: TrainingRows, ends: Array, legend: Legend) -> None:
    groups, slack = rows.groups[rows.shown], ~np.isnan(ends[:, 0])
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
