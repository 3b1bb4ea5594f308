"""Several fits on one pair of axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.report.pictures import scenes
from svmdsl.report.pictures.lines import Contours
from svmdsl.report.pictures.panel import draw_rows
from svmdsl.report.pictures.rows import TrainingRows, undrawable
from svmdsl.report.pictures.scenes import Scene, centre, main_direction, unit
from svmdsl.report.pictures.style import BLACK, COLOURS, DASHES, Legend, set_heading
from svmdsl.results import Result
from svmdsl.study import Run, Study
from svmdsl.study.functions import space
from svmdsl.study.grouping import grouped
from svmdsl.wording import joined

MOST_FITS, MOST_WITH_MARGINS = 12, 3
PALETTE = (BLACK, COLOURS[5], COLOURS[2], COLOURS[3], COLOURS[4])
"""None of these is a colour of the first two classes. With the dashes, no two of 12 lines look
alike."""
GRID = 120

Plane = tuple[Scene, Array, Array]
"""A scene, an origin and a basis. At a point of the scene, the prepared features are
`origin + point @ basis`."""


def draw_overlay(axes: Axes, study: Study, legend: Legend) -> None:
    """Draw the study's distinct fits."""
    groups, notes = _distinct(study), legend.notes
    drawn = {run for group in groups for run in group}
    if left := [run for run in study.runs if run not in drawn]:
        notes.append(f"Not drawn, with no fit on these axes: {joined(study.briefly(left))}.")
    groups = legend.at_most(groups, MOST_FITS, "fits")
    results = [group[0].result for group in groups]
    rows, regression = TrainingRows(results[0]), results[0].program.task == "regression"
    axes.set_box_aspect(scenes.ASPECT)
    plane = _plane(rows, results, regression)
    for place, (group, result) in enumerate(zip(groups, results, strict=True)):
        name = joined(study.briefly(group, whole_models=False))
        style = {"color": PALETTE[place % len(PALETTE)], "linestyle": ("-", *DASHES)[place % 6]}
        found = _contours(axes, plane, result, regression)
        margins = [curve for _, each in found.margins for curve in each]
        axes.add_collection(LineCollection(found.boundary, lw=2, zorder=5, gid=name, **style))
        legend.line(name, lw=2, **style)
        if margins and len(groups) <= MOST_WITH_MARGINS:
            axes.add_collection(LineCollection(margins, lw=0.7, zorder=4, gid="margin", **style))
    if any(each.get_gid() == "margin" for each in axes.collections):
        notes.append(f"Thin lines are the {'tubes' if regression else 'margins'}.")
    if rows.width > 2 - regression:
        notes.append("The rows are projected. The lines are a slice through their mean.")
    draw_rows(axes, plane[0], rows, legend)
    set_heading(axes, "fits" if regression else "boundaries", [])


def _distinct(study: Study) -> list[list[Run]]:
    """Group by their function the runs whose fits can share the first's axes."""
    fitted = [
        run
        for run in study.runs
        if run.result.fit
        and not undrawable(run.result.program)
        and not (run.result.data.schema.request.arguments or run.task == "multilabel")
        and (run.task == "regression" or not run.result.fit.constant)
    ]
    if not fitted:
        raise SvmError("there is nothing to overlay: no run has a fit", help="leave out --overlay")
    sharing, *_ = grouped(fitted, lambda r: (r.task == "regression", space(r.result))).values()
    return list(grouped(sharing, study.outcomes.get).values())


def _plane(rows: TrainingRows, results: list[Result], regression: bool) -> Plane:
    """Choose the plane to draw. With many features, it is that in which the hyperplanes' normals
    differ most."""
    if rows.width <= 2 - regression:
        basis = np.eye(2, rows.width) / rows.scaling.scale
        return scenes.of_rows(rows, regression), rows.prepared(np.zeros(rows.width)), basis
    sample, fits = rows.sample, (result.fit for result in results)
    normals = [unit(fit.w) for fit in fits if fit and fit.w is not None and fit.w.ndim == 1]
    first = unit(np.mean(normals, axis=0)) if normals else main_direction(sample)
    along = "the fits' mean normal" if normals else "main direction"
    origin = centre(sample)
    if regression:
        assert rows.truth is not None
        points = np.column_stack([sample @ first - origin @ first, rows.truth[rows.shown]])
        return scenes.framed(points, (along, rows.label)), origin, np.outer([1, 0], first)
    apart = len(normals) > 1 and np.ptp(normals, axis=0).max() > 1e-4
    second = main_direction(np.array(normals) if apart else sample, first)
    basis = np.array([second, first])
    labels = "direction in which they differ" if apart else scenes.REMAINING, along
    return scenes.framed(sample @ basis.T - basis @ origin, labels), origin, basis


def _contours(axes: Axes, plane: Plane, result: Result, regression: bool) -> Contours:
    """Find a fit's boundary in the plane, and unless it has several classes, its margin lines."""
    predictor, (scene, origin, basis) = result.fitted(), plane

    def decide(points: Array) -> Array:
        parts = chunks(len(points), len(origin), 1 << 22)
        found = [predictor.surface(origin + points[k] @ basis) for k in parts]
        return points[:, 1] - np.concatenate(found) if regression else np.concatenate(found)

    size = 2 if predictor.affine and predictor.affine.weights.ndim == 1 else GRID
    across, up, values = scenes.sampled(scene, decide, (size, size))
    edges = result.fit.edges if result.fit and values.ndim == 2 else None
    return Contours(axes, across, up, values, edges)
