"""A run's picture as lists of points, which the browser draws. It shows what `--plot` does, from
the same scenes, but in the browser's own frame where the axes are the columns that are dragged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from contourpy import contour_generator

from svmdsl.problem import Array
from svmdsl.report.findings import cause
from svmdsl.report.pictures import hulls, lines, panel, scenes
from svmdsl.report.pictures.equations import equation
from svmdsl.report.pictures.labels import multipliers_of
from svmdsl.report.pictures.rows import MOST_LABELLED, TrainingRows, undrawable
from svmdsl.report.pictures.scenes import Field, Plane, Scene
from svmdsl.report.pictures.style import Legend
from svmdsl.results import Result
from svmdsl.study import Run

FINE, COARSE = 110, 52
"""The places a side at which a curved boundary is sampled, at rest and during a drag."""


@dataclass(frozen=True)
class Frame:
    """The names of the two columns that can be dragged, and the corners of the browser's view."""

    labels: tuple[str, ...] = ()
    box: Any = None

    def applied(self, scene: Scene) -> Scene:
        return replace(scene, box=np.array(self.box, float)) if self.holds(scene) else scene

    def holds(self, scene: Scene) -> bool:
        return self.labels == scene.labels


def picture(run: Run, frame: Frame, is_moving: bool) -> dict[str, Any]:
    """Describe a run's rows with its fit, with the hulls that meet, or with why it has neither."""
    result, fit, task = run.result, run.result.fit, run.task
    if reason := undrawable(result.program):
        return {"message": f"there is nothing to draw: the model {reason}"}
    rows = TrainingRows(result)
    weights = hulls.hull_weights(result, rows)
    found: dict[str, Any]
    if (common := hulls.common_point(run, rows, weights)) is not None:
        scene, outlines, _, placed = hulls.meeting(rows, common)
        found = {"hulls": outlines, "common": placed, "summary": "the classes' hulls meet"}
    elif task and result.predictor and fit and panel.has_boundary(rows, fit, task):
        field = scenes.of_fit(
            rows, result.predictor, fit, frame.applied, COARSE if is_moving else FINE
        )
        summary = panel.figures(result, fit) if result.solved else "the best point that was found"
        scene, found = field.scene, {"summary": summary, **_multipliers(result, rows)}
        if task != "outlier" or result.predictor.finds_outliers:
            found |= _fit(field, rows, result)
        if weights is not None and (between := hulls.nearest(scene, rows, weights)):
            found |= {"hulls": between[0], "nearest": [between[1]]}
    else:
        scene = Plane(rows, task == "regression").scene()
        found = {"message": cause(run) or panel.why_no_boundary(result)}
    return {
        **found,
        "inFrame": frame.holds(scene),
        "labels": scene.labels,
        "box": scene.box,
        "points": scene.points,
        "numbers": rows.numbers[rows.shown],
        "classes": rows.classes,
        "groups": rows.groups[rows.shown],
        "marked": rows.marked[rows.shown],
    }


def _multipliers(result: Result, rows: TrainingRows) -> dict[str, Any]:
    """Give the rows' multipliers, which size their rings, and on few rows label them."""
    texts = multipliers_of(result, Legend()) if rows.are_few else {}
    sizes = [row.multiplier or 0 for row in result.rows] or np.zeros(len(rows.groups))
    return {
        "multipliers": np.take(sizes, rows.shown),
        "notes": [*map(texts.get, rows.numbers[:MOST_LABELLED])],
    }


def _fit(field: Field, rows: TrainingRows, result: Result) -> dict[str, Any]:
    """Give the classes' regions, the boundary, the margin lines, and the end of each slack."""
    task, fit = result.task, result.fit
    assert task and fit
    found: dict[str, Any] = {
        "equation": rows.are_few and " ".join(equation(result, rows)),
        "regions": [_region(field, side) for side in lines.sides(field, task)],
        "boundary": field.boundary,
        "margins": [curve for _, curves in field.margins for curve in curves],
    }
    if fit.edges or task in ("regression", "outlier"):
        found["slacks"] = lines.slack_ends(field, rows, task, fit.edges)
    return found


def _region(field: Field, side: Array) -> list[Any]:
    """Outline where a function on the field's grid is positive, with any holes."""
    filled: Any = contour_generator(field.across, field.up, side).filled(0, np.inf)
    parts = zip(*filled, strict=True)
    return [ring for each, cuts in parts for ring in np.split(each, cuts[1:-1])]
