"""Why no hyperplane separates two classes: their hulls, and a point that lies in both."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Polygon
from scipy.spatial import ConvexHull

from svmdsl.problem import Array
from svmdsl.report.pictures.directions import centre, main_direction, unit
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.pictures.scenes import REMAINING, Scene, framed
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.results import Overlap

MOST_SEGMENTS = 40
STAR: Style = {"ls": "", "marker": "*", "ms": 15, "mfc": BLACK, "mec": "white", "mew": 0.8}


def draw_hulls(axes: Axes, rows: TrainingRows, overlap: Overlap, legend: Legend) -> Scene:
    """The hulls are those of all the rows, however few are shown."""
    points, common, labels = _placed(rows, overlap.point)
    outlines = [_outline(points[rows.groups == group]) for group in range(2)]
    if rows.width == 1:
        # A hull is an interval, and the row numbers only spread the rows out.
        heights = rows.numbers.min(), rows.numbers.max()
        ends = [(outline[:, 0].min(), outline[:, 0].max()) for outline in outlines]
        outlines = [np.column_stack([[a, b, b, a], np.repeat(heights, 2)]) for a, b in ends]
    for name, outline in zip(rows.classes, outlines, strict=True):
        colour, _ = legend.of_class(name)
        axes.add_patch(Polygon(outline, fc=to_rgba(colour, 0.13), ec=colour, lw=1.3, gid="hull"))
    legend.marks.setdefault("convex hull", Patch(fc=to_rgba(GREY, 0.13), ec=GREY, lw=1.3))
    if rows.width > 1 and rows.marked.sum() <= MOST_SEGMENTS:
        segments = [np.array([point, common]) for point in points[rows.marked]]
        axes.add_collection(LineCollection(segments, colors=BLACK, lw=0.8, ls=":", gid="spokes"))
        legend.line("to the rows that make it", color=BLACK, lw=0.8, ls=":")
    axes.plot(common[0], common[1], zorder=6, gid="common point", **STAR)
    legend.line("point in both hulls", **STAR)
    units = rows.scaling.scale if rows.width == 2 else None
    return framed(points[rows.shown], labels, units, np.vstack(outlines))


def _placed(rows: TrainingRows, point: Array) -> tuple[Array, Array, tuple[str, str]]:
    """Every row and the common point, in the panel. A linear map keeps the point in both hulls."""
    if rows.width == 2:
        return rows.in_own_units(rows.matrix), point, (rows.features[0], rows.features[1])
    if rows.width == 1:
        points = np.column_stack([rows.in_own_units(rows.matrix), rows.numbers])
        return points, np.append(point, rows.numbers.mean()), (rows.features[0], "row number")
    sample, positive = rows.sample, rows.groups[rows.shown] == 1
    up = unit(centre(sample[positive]) - centre(sample[~positive]))
    name = "direction between the classes' means"
    if not up.any():
        up, name = main_direction(sample), "main direction"
    directions = np.column_stack([main_direction(sample, up), up])
    origin = centre(sample) @ directions
    points = rows.matrix @ directions - origin
    return points, rows.prepared(point) @ directions - origin, (REMAINING, name)


def _outline(points: Array) -> Array:
    """The corners of the hull, in order. Joggling lets Qhull take points that are all in line."""
    if len(points) <= 3:
        return points
    spread = np.ptp(points, axis=0)
    if not spread.any():
        return points[:1]
    even = (points - points.min(axis=0)) / np.where(spread > 0, spread, 1)
    return points[ConvexHull(even, qhull_options="QJ Pp").vertices]
