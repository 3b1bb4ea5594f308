"""Scoring the decisions for held-out rows, whether a model or a baseline made them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.blocks.fitter import needs_all_rows
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.results import Predictor, Result, Scores, Validation
from svmdsl.results.metrics import score
from svmdsl.results.named_metrics import Outputs, with_unasked
from svmdsl.results.validation import HeldOut
from svmdsl.study.runs import Run


def held_out(predictor: Predictor, data: Dataset) -> HeldOut:
    """Predict the data's rows, with probabilities if the fit has them."""
    points = predictor.points(data.arrays)
    decisions, truth = predictor.on(points), data.arrays.get(data.schema.request.target or "")
    chances = predictor.probabilities(points) if predictor.calibration else None
    rows = data.numbered(np.arange(len(decisions)))
    return HeldOut(rows, truth, predictor.codes(decisions), decisions, chances)


def parts_of(run: Run) -> dict[int | str, HeldOut]:
    """Give a run's held-out rows: those of each fold by its number from 1, and then "test"."""
    result, folds = run.result, run.cv.folds if run.cv else ()
    for rows in (result.data if folds else None, result.test):
        if rows and rows.blocks:
            raise needs_all_rows("a list of the held-out rows", rows.name)
    found: dict[int | str, HeldOut] = {k: f.held_out for k, f in enumerate(folds, 1) if f.held_out}
    if run.test and result.test and result.solved:
        found["test"] = run.tested or held_out(result.fitted(), result.test)
    return found


def by_class(held: HeldOut, task: Task | None, classes: int) -> Array:
    """Return the decisions. One that is a position among the classes becomes a score for each."""
    if task != "multiclass" or held.decisions.ndim > 1:
        return held.decisions
    return -np.abs(held.decisions[:, None] - np.arange(1, classes + 1))


def with_metrics(
    found: Scores, held: HeldOut, task: Task, data: Dataset, metrics: Sequence[str]
) -> tuple[Scores, list[str]]:
    """Add the named metrics to the scores, and give a sentence for each that has no value."""
    if held.truth is None or (found.accuracy is None and found.rmse is None):
        return found, []
    classes = data.schema.classes
    graded = by_class(held, task, len(classes))
    outputs = Outputs(task, classes, held.truth, held.predicted, graded, held.probabilities)
    return outputs.added_to(found, with_unasked(metrics, data.schema))


def plain_scores(held: HeldOut, result: Result) -> Scores:
    """Score some rows by the task's own scores, which are all that a single row can have."""
    assert result.task is not None
    found = score(result.task, held.predicted, held.truth, len(result.classes))
    is_other = result.task == "outlier" and result.predictor and not result.predictor.finds_outliers
    return Scores(found.rows) if is_other else found


def pooled(cv: Validation, result: Result, places: Array) -> Validation:
    """Score all the folds' rows together. `result` is the fit to all the rows, and `places` are the
    positions in its data of the folds' rows."""
    if cv.failed or result.task is None:
        return replace(cv, is_pooled=True)
    held, data = HeldOut.joined([each.held_out for each in cv.folds if each.held_out]), result.data
    found, reasons = plain_scores(held, result), list[str]()
    if scorer := result.predictor and result.predictor.scorer:
        own: dict[str, float | None] = dict.fromkeys(scorer.names)
        reasons = [f"the score {name} has no value: {_NO_ONE_FIT}" for name in own]
        if not (scorer.fixed.solved or scorer.fixed.duals):
            by_row = {e.name for e in data.schema.request.arrays if e.axes[:1] == (data.row_axis,)}
            rows = {name: each[places] for name, each in data.arrays.items() if name in by_row}
            own, reasons = scorer.on(held.decisions, rows, _refuse)
        found = replace(found, r2=found.r2 if "r2" in result.metrics else None, metrics=own)
    found, more = with_metrics(found, held, result.task, data, result.metrics)
    warnings = tuple(f"on the held-out rows, {each}" for each in reasons + more)
    return replace(cv, is_pooled=True, pooled=found, warnings=warnings)


_NO_ONE_FIT = "it needs one fit for all the rows, and each row was decided by another"


def _refuse(_: object) -> NoReturn:
    raise SvmError(_NO_ONE_FIT)
