"""The hulls of two classes, with their nearest points or a point that lies in both."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Polygon
from scipy.spatial import ConvexHull

from svmdsl.problem import Array
from svmdsl.report.pictures.rows import TrainingRows
from svmdsl.report.pictures.scenes import Plane, Scene, centre, unit
from svmdsl.report.pictures.style import BLACK, GREY, Legend, Style
from svmdsl.results import Result
from svmdsl.study import Run
from svmdsl.study.functions import TOLERANCE

MOST_SEGMENTS = 40
STAR: Style = {"ls": "", "marker": "*", "ms": 15, "mfc": BLACK, "mec": "white", "mew": 0.8}


def common_point(run: Run, rows: TrainingRows, weights: Array | None) -> Array | None:
    """Find a point in both classes' hulls, if that is why a run has no boundary. `weights` are its
    `hull_weights`."""
    result = run.result
    if run.task != "binary" or run.limit:
        return None
    if weights is not None and result.fit and result.fit.constant:
        return weights @ rows.matrix / 2
    return rows.prepared(result.overlap.point) if result.overlap else None


def meeting(rows: TrainingRows, point: Array) -> tuple[Scene, list[Array], Array, Array]:
    """Place the hulls of all the rows, however few are shown, and a point that lies in both. Give
    the scene, the hulls' corners, all the rows, and the point. That has prepared features, and a
    linear map keeps it in both hulls."""
    positive = rows.groups[rows.shown] == 1
    between = unit(centre(rows.sample[positive]) - centre(rows.sample[~positive]))
    plane = Plane(rows, False, between, "direction between the classes' means")
    points = plane.place(rows.matrix, rows.numbers)
    (common,) = plane.place(point[None], rows.numbers.mean(keepdims=True))
    outlines = [_outline(points[rows.groups == group]) for group in range(2)]
    if rows.width == 1:
        # A hull is an interval, and the row numbers only spread the rows out.
        heights = rows.numbers.min(), rows.numbers.max()
        ends = [(outline[:, 0].min(), outline[:, 0].max()) for outline in outlines]
        outlines = [np.column_stack([[a, b, b, a], np.repeat(heights, 2)]) for a, b in ends]
    return plane.scene(np.vstack(outlines)), outlines, points, common


def draw_hulls(axes: Axes, rows: TrainingRows, point: Array, legend: Legend) -> Scene:
    """Draw the hulls, with a point that lies in both."""
    scene, outlines, points, common = meeting(rows, point)
    _draw_outlines(axes, rows, outlines, legend)
    if rows.width > 1 and rows.marked.sum() <= MOST_SEGMENTS:
        segments = [np.array([row, common]) for row in points[rows.marked]]
        legend.curves(axes, "to the rows that make it", segments, color=BLACK, lw=0.8, ls=":")
    legend.plot(axes, "point in both hulls", *common, zorder=6, gid="common point", **STAR)
    return scene


def hull_weights(result: Result, rows: TrainingRows) -> Array | None:
    """Find a variable that picks a point of each class's hull, if the fit is the hyperplane between
    those points, or they meet and there is none. It adds up to 1 in each class."""
    fit = result.fit
    if not (result.solved and fit and fit.w is not None and result.program.task == "binary"):
        return None
    for weights in result.variables.values():
        if np.shape(weights) != rows.groups.shape or len(rows.classes) != 2 or weights.min() < 0:
            continue
        if np.allclose(np.bincount(rows.groups, weights), 1):
            apart = (weights * (2 * rows.groups - 1)) @ rows.matrix
            if fit.constant or np.allclose(unit(apart), unit(fit.w), atol=TOLERANCE):
                return weights
    return None


def nearest(scene: Scene, rows: TrainingRows, weights: Array) -> tuple[list[Array], Array] | None:
    """Place the hulls and their nearest points, if the rows that are shown make them. The scene is
    a linear image of the rows, so it keeps hulls and weighted means."""
    weights, groups = weights[rows.shown], rows.groups[rows.shown]
    if rows.width == 1 or not np.allclose(np.bincount(groups, weights), 1):
        return None
    ends = np.array([(weights * (groups == k)) @ scene.points for k in range(2)])
    return [_outline(scene.points[groups == k]) for k in range(2)], ends


def draw_nearest(
    axes: Axes, scene: Scene, rows: TrainingRows, weights: Array, legend: Legend
) -> None:
    """Draw the hulls and their nearest points."""
    if found := nearest(scene, rows, weights):
        _draw_outlines(axes, rows, found[0], legend)
        style = {**STAR, "ls": "-", "lw": 1.2, "color": BLACK, "ms": 12}
        legend.plot(axes, "nearest points", *found[1].T, zorder=6, **style)


def _draw_outlines(axes: Axes, rows: TrainingRows, outlines: list[Array], legend: Legend) -> None:
    for name, outline in zip(rows.classes, outlines, strict=False):
        colour, _ = legend.of_class(name)
        axes.add_patch(Polygon(outline, fc=to_rgba(colour, 0.13), ec=colour, lw=1.3, gid="hull"))
    legend.marks.setdefault("convex hull", Patch(fc=to_rgba(GREY, 0.13), ec=GREY, lw=1.3))


def _outline(points: Array) -> Array:
    """Give the hull's corners, in order. Joggling lets Qhull take points that are all in line."""
    if len(points) <= 3:
        return points
    spread = np.ptp(points, axis=0)
    if not spread.any():
        return points[:1]
    even = (points - points.min(axis=0)) / np.where(spread > 0, spread, 1)
    return points[ConvexHull(even, qhull_options="QJ Pp").vertices]
