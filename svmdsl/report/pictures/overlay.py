"""Several fits on one pair of axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svmdsl.errors import SvmError
from svmdsl.report.pictures.equations import draw_equation, equation
from svmdsl.report.pictures.labels import label_rows
from svmdsl.report.pictures.panel import draw_rows
from svmdsl.report.pictures.rows import TrainingRows, undrawable
from svmdsl.report.pictures.scenes import ASPECT, Plane, margin_levels, unit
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


def draw_overlay(axes: Axes, study: Study, legend: Legend) -> None:
    """Draw the study's distinct fits."""
    groups, notes = _distinct(study), legend.notes
    drawn = {run for group in groups for run in group}
    if left := [run for run in study.runs if run not in drawn]:
        notes.append(f"Not drawn, with no fit on these axes: {joined(study.briefly(left))}.")
    groups = legend.at_most(groups, MOST_FITS, "fits")
    results = [group[0].result for group in groups]
    rows, regression = TrainingRows(results[0]), results[0].program.task == "regression"
    axes.set_box_aspect(ASPECT)
    plane = _plane(rows, results, regression)
    scene = plane.scene()
    for place, (group, result) in enumerate(zip(groups, results, strict=True)):
        name = joined(study.briefly(group, whole_models=False))
        style = {"color": PALETTE[place % len(PALETTE)], "linestyle": ("-", *DASHES)[place % 6]}
        has_margins = len(groups) <= MOST_WITH_MARGINS and result.task != "multiclass"
        levels = margin_levels(result.fit, result.task) if result.fit and has_margins else []
        found = plane.field(scene, result.fitted(), levels, GRID)
        axes.add_collection(LineCollection(found.boundary, lw=2, zorder=5, gid=name, **style))
        legend.line(name, lw=2, **style)
        if rows.are_few and len(groups) <= MOST_WITH_MARGINS:
            draw_equation(axes, equation(result, rows), PALETTE[place])
        if margins := [curve for _, each in found.margins for curve in each]:
            axes.add_collection(LineCollection(margins, lw=0.7, zorder=4, gid="margin", **style))
    if any(each.get_gid() == "margin" for each in axes.collections):
        notes.append(f"Thin lines are the edges of the {'tubes' if regression else 'bands'}.")
    if rows.width > 2 - regression:
        notes.append("The rows are projected. The lines are a slice through their mean.")
    draw_rows(axes, scene, rows, legend)
    if rows.are_few:
        label_rows(axes, scene, rows, {})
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
    fits = (result.fit for result in results)
    normals = np.array(
        [unit(fit.w) for fit in fits if fit and fit.w is not None and fit.w.ndim == 1]
    )
    if not len(normals):
        return Plane(rows, regression)
    differing = normals if np.ptp(normals, axis=0).max() > 1e-4 else None
    return Plane(rows, regression, unit(normals.mean(axis=0)), "the fits' mean normal", differing)
