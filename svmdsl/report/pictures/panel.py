"""One run's panel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmdsl.report.findings import cause
from svmdsl.report.pictures import scenes, style
from svmdsl.report.pictures.equations import draw_equation, equation
from svmdsl.report.pictures.hulls import common_point, draw_hulls, draw_nearest, hull_weights
from svmdsl.report.pictures.labels import label_rows, multipliers_of
from svmdsl.report.pictures.lines import draw_fit
from svmdsl.report.pictures.rows import MOST_LABELLED, TrainingRows, undrawable
from svmdsl.report.pictures.scenes import Scene
from svmdsl.report.pictures.style import BLACK, GREY, LETTERS, Legend, Style
from svmdsl.report.scores import scored_classes
from svmdsl.report.text import number, percent
from svmdsl.results import Fit, Result
from svmdsl.results.named_metrics import BALANCED
from svmdsl.study import Run
from svmdsl.wording import count

MOST_VECTORS = 600
"""Beyond this many rows, SVG and PDF files hold the rows as an image, and the rest as vectors."""


def draw_panel(axes: Axes, run: Run, title: str, remarks: list[str], legend: Legend) -> None:
    """Draw a run's rows with its fit, with the hulls that meet, or with why it has neither."""
    result, fit, task, status = run.result, run.result.fit, run.task, run.status
    title += " (local)" * (status == "local")
    axes.set_box_aspect(scenes.ASPECT)
    if reason := undrawable(result.program):
        axes.set(xticks=[], yticks=[])
        style.label_axes(axes, "", "")
        style.set_message(axes, f"there is nothing to draw: the model {reason}")
        style.set_heading(axes, title, [*remarks, status])
        return
    rows, faded, multipliers = TrainingRows(result), False, {}
    weights = hull_weights(result, rows)
    if (common := common_point(run, rows, weights)) is not None:
        scene = draw_hulls(axes, rows, common, legend)
        summary = f"{status}, and the classes' hulls meet"
    elif task and result.predictor and fit and has_boundary(rows, fit, task):
        field = scenes.of_fit(rows, result.predictor, fit)
        scene = field.scene
        if task != "outlier" or result.predictor.finds_outliers:  # Else 0 is no boundary.
            draw_fit(axes, field, rows, task, fit.edges, legend)
            if rows.are_few:
                draw_equation(axes, equation(result, rows), BLACK)
        _mark_support(axes, scene, rows, legend)
        multipliers = multipliers_of(result, legend) if rows.are_few else {}
        if weights is not None:
            draw_nearest(axes, scene, rows, weights, legend)
        shown = "the values that were given" if result.fixed else "the best point that was found"
        summary = figures(result, fit) if result.solved else f"{status}: {shown}"
    else:
        scene, faded = scenes.Plane(rows, task == "regression").scene(), True
        summary = f"{status}, but with no boundary" if result.solved else status
        style.set_message(axes, cause(run) or why_no_boundary(result))
    draw_rows(axes, scene, rows, legend, faded)
    if rows.are_few and not faded:
        label_rows(axes, scene, rows, multipliers)
    style.set_heading(axes, title, [*remarks, summary])


def draw_rows(
    axes: Axes, scene: Scene, rows: TrainingRows, legend: Legend, faded: bool = False
) -> None:
    """Draw the rows and the frame, after all that lies among the rows."""
    _scatter(axes, scene, rows, legend, faded)
    axes.set(xlim=scene.box[:, 0], ylim=scene.box[:, 1])
    for axis, label in zip((axes.xaxis, axes.yaxis), scene.labels, strict=True):
        whole = label == "row number"
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3))
    style.label_axes(axes, *scene.labels)
    if len(rows.shown) < rows.total:
        words = f"{len(rows.shown):,} of {rows.total:,} rows drawn"
        background = {"fc": "white", "ec": "none", "alpha": 0.85, "pad": 2}
        axes.text(0.98, 0.02, words, transform=axes.transAxes, ha="right", va="bottom", size=8,
                  color=GREY, bbox=background, zorder=7)  # fmt: skip
    if len(rows.shown) > MOST_VECTORS:
        for collection in axes.collections:
            collection.set_rasterized(collection.get_gid() in ("rows", "support", "slack"))


def has_boundary(rows: TrainingRows, fit: Fit, task: str) -> bool:
    if task not in ("outlier", "multilabel") and rows.truth is None:
        return False
    return task == "regression" or not (fit.constant or (fit.w is not None and not fit.w.any()))


def why_no_boundary(result: Result) -> str:
    if result.fit and result.solved:
        if result.program.target and result.fit.train and not result.fit.constant:
            return "the labels do not go one to a row"
        return "the decision is constant"
    unbounded = "the objective improves without end" * (result.status == "unbounded")
    return result.reason or unbounded or "; ".join(result.warnings) or result.status


def figures(result: Result, fit: Fit) -> str:
    """Write a panel's subtitle. If the figures do not all fit, the last are left out whole."""
    parts, scored = [], scored_classes(result.program, result.data.schema.classes)
    if scores := fit.train:
        if scores.accuracy is not None:
            parts.append(f"{percent(scores.accuracy)} correct")
        named = (k for k, value in scores.metrics.items() if value is not None)
        if name := next((k for k in named if k not in ("accuracy", BALANCED)), None):
            whose = f" ({scored[name]})" if name in scored else ""
            parts.append(f"{name}{whose} {number(scores.metrics[name], 3)}")
        elif scores.rmse is not None:
            parts.append(f"RMSE {number(scores.rmse, 3)}")
        if scores.outlier_share is not None:
            parts.append(f"{percent(scores.outlier_share)} outliers")
    if fit.half_width is not None:
        parts.append(f"band ±{number(fit.half_width, 3)}")
    if fit.support is not None:
        parts.append(count(len(fit.support), "support vector"))
    if len(line := " · ".join(parts)) > LETTERS + 6:
        line = line.replace("support vector", "SV")
    while len(line) > LETTERS + 6 and " · " in line:
        line = line.rpartition(" · ")[0]
    return line


def _size(scene: Scene) -> float:
    """Give a marker's area, in square points."""
    size = len(scene.points)
    return float(np.clip(26 * (100 / size) ** 0.55, 6, 30 if size > MOST_LABELLED else 48))


def _scatter(axes: Axes, scene: Scene, rows: TrainingRows, legend: Legend, faded: bool) -> None:
    groups = rows.groups[rows.shown]
    styles = [legend.of_class(name) for name in rows.classes]
    crowded = len(groups) > 300
    look: Style = {"edgecolors": "white", "linewidths": 0 if crowded else 0.4, "zorder": 3}
    look["alpha"] = 0.3 if faded else 0.7 if crowded else 1
    # The smallest class goes on top.
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        (colour, shape), (across, up) = styles[group], scene.points[groups == group].T
        size = _size(scene) * (1.25 if shape in "^v<>" else 1)
        axes.scatter(across, up, size, color=colour, marker=shape, gid="rows", **look)


def _mark_support(axes: Axes, scene: Scene, rows: TrainingRows, legend: Legend) -> None:
    """Ring the support rows, the more faintly the more there are."""
    across, up = scene.points[rows.marked[rows.shown]].T
    if len(across):
        opacity = min(1, (40 / len(across)) ** 0.3)
        ring: Style = {"facecolors": "none", "edgecolors": BLACK, "linewidths": 0.9 * opacity}
        size, layer = _size(scene) * 2.9 + 14 * opacity, 4 if opacity > 0.6 else 2
        axes.scatter(across, up, size, alpha=opacity, zorder=layer, gid="support", **ring)
        legend.line("support vector", ls="", marker="o", ms=9.5, mfc="none", mec=BLACK, mew=0.9)
