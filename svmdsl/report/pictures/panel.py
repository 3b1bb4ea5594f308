"""One run's panel."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmdsl.report.pictures import scenes
from svmdsl.report.pictures.choice import Panel
from svmdsl.report.pictures.hulls import draw_hulls
from svmdsl.report.pictures.lettering import write
from svmdsl.report.pictures.lines import draw_fit
from svmdsl.report.pictures.rows import Rows, rows_of, undrawable
from svmdsl.report.pictures.scenes import Scene
from svmdsl.report.pictures.style import FAINT, GREY, INK, LINE, Key, dress, head
from svmdsl.report.text import number, percent
from svmdsl.results import Fit, Result
from svmdsl.wording import count

MOST_VECTORS = 600
"""Beyond this many rows, SVG and PDF files hold the rows as an image, and the rest as vectors."""


def draw_panel(axes: Axes, panel: Panel, key: Key) -> None:
    solution, fit = panel.run.result, panel.run.result.fit
    task, status = solution.program.task, panel.run.status
    axes.set_box_aspect(scenes.SHAPE)
    if reason := undrawable(solution.program):
        axes.set(xticks=[], yticks=[])
        dress(axes, "", "")
        _say(axes, f"there is nothing to draw: the model {reason}")
        head(axes, panel.title, [*panel.remarks, status])
        return
    rows, faded = rows_of(solution), False
    if solution.overlap and task == "binary":
        scene = draw_hulls(axes, rows, solution.overlap, key)
        summary = "infeasible, and the classes' hulls meet"
    elif task and solution.predictor and fit and _can_draw(rows, fit, task):
        scene = scenes.of_fit(rows, solution.predictor, fit)
        draw_fit(axes, scene, rows, task, fit.edges, key)
        _ring(axes, scene, rows, key)
        summary = _figures(fit) if solution.solved else f"{status}: the best point that was found"
    else:
        scene, faded = scenes.of_rows(rows, task == "regression"), True
        summary = f"{status}, but with no boundary" if solution.solved else status
        _say(axes, _why(solution))
    _scatter(axes, scene, rows, key, faded)
    axes.set(xlim=scene.box[:, 0], ylim=scene.box[:, 1])
    for axis, label in zip((axes.xaxis, axes.yaxis), scene.labels, strict=True):
        whole = label == "row number"
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3))
    dress(axes, *scene.labels)
    head(axes, panel.title, [*panel.remarks, summary])
    if len(rows.shown) < len(rows.groups):
        words = f"{len(rows.shown):,} of {len(rows.groups):,} rows drawn"
        backing = {"fc": "white", "ec": "none", "alpha": 0.85, "pad": 2}
        axes.text(0.98, 0.02, words, transform=axes.transAxes, ha="right", va="bottom", size=8,
                  color=GREY, bbox=backing, zorder=7)  # fmt: skip
    if len(rows.shown) > MOST_VECTORS:
        for collection in axes.collections:
            collection.set_rasterized(collection.get_gid() in ("rows", "support", "slack"))


def _can_draw(rows: Rows, fit: Fit, task: str) -> bool:
    if task != "outlier" and rows.truth is None:
        return False
    return task == "regression" or not (fit.constant or (fit.w is not None and not fit.w.any()))


def _why(solution: Result) -> str:
    if solution.fit and solution.solved:
        if solution.program.target and solution.fit.train and not solution.fit.constant:
            return "the labels do not go one to a row"
        return "the decision is constant"
    unbounded = "the objective improves without end" * (solution.status == "unbounded")
    return solution.reason or unbounded or "; ".join(solution.warnings) or solution.status


def _figures(fit: Fit) -> str:
    parts = []
    if scores := fit.train:
        if scores.accuracy is not None:
            parts.append(f"{percent(scores.accuracy)} correct")
        if scores.rmse is not None:
            parts.append(f"RMSE {number(scores.rmse, 3)}")
        if scores.outlier_share is not None:
            parts.append(f"{percent(scores.outlier_share)} outliers")
    if fit.half_width is not None:
        parts.append(f"band ±{number(fit.half_width, 3)}")
    if fit.support is not None:
        parts.append(count(len(fit.support), "support vector"))
    line = " · ".join(parts)
    return line if len(line) <= LINE + 6 else line.replace("support vector", "SV")


def _size(scene: Scene) -> float:
    """A marker's area, in square points."""
    return float(np.clip(26 * (100 / len(scene.points)) ** 0.55, 6, 30))


def _scatter(axes: Axes, scene: Scene, rows: Rows, key: Key, faded: bool) -> None:
    groups = rows.groups[rows.shown]
    looks = [key.of_class(name) for name in rows.classes]
    crowded = len(groups) > 300
    # The smallest class goes on top.
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        colour, shape = looks[group]
        axes.scatter(
            scene.points[groups == group, 0],
            scene.points[groups == group, 1],
            s=_size(scene) * (1.25 if shape in "^v<>" else 1),
            color=colour,
            marker=shape,
            edgecolors="white",
            linewidths=0 if crowded else 0.4,
            alpha=0.3 if faded else 0.7 if crowded else 1,
            zorder=3,
            gid="rows",
        )


def _ring(axes: Axes, scene: Scene, rows: Rows, key: Key) -> None:
    points = scene.points[rows.marked[rows.shown]]
    if len(points):
        crowd = min(1, (40 / len(points)) ** 0.3)
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=_size(scene) * 2.9 + 14 * crowd,
            facecolors="none",
            edgecolors=INK,
            linewidths=0.9 * crowd,
            alpha=crowd,
            zorder=4 if crowd > 0.6 else 2,
            gid="support",
        )
        key.line("support vector", ls="", marker="o", ms=9.5, mfc="none", mec=INK, mew=0.9)


def _say(axes: Axes, words: str) -> None:
    backing = {"boxstyle": "round,pad=0.6", "fc": "white", "ec": FAINT, "alpha": 0.93}
    text = axes.text(0.5, 0.5, "", transform=axes.transAxes, ha="center", va="center", size=9.5,
                     color=INK, bbox=backing, zorder=7, linespacing=1.35)  # fmt: skip
    write(text, words, LINE - 10, 8)
