"""Giving a result probabilities, from the decisions for rows that a fit has not seen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from svmdsl import progress
from svmdsl.data import Dataset
from svmdsl.data.parts import only_rows, sides_of
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import sample
from svmdsl.results.metrics import places
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result

SolveFold = Callable[[Dataset, int], Result]
"""Fits the model to the rows that a fold does not hold out, given that fold's number."""


def check_probabilities(task: Task | None, data: Dataset) -> None:
    """Refuse, before the solve, a model or data that could have no probabilities."""
    if task not in ("binary", "multiclass"):
        message = "probabilities are for a model whose decision picks one class for each row"
        raise SvmError(message, help="leave out --probability")
    request = data.schema.request
    if not (data.features and request.label and data.schema.classes):
        raise SvmError("probabilities need rows and labels to fold", help="give them with --data")
    if request.label.axes[0] != request.row_axis:
        raise SvmError("probabilities need a label for each row", help="leave out --probability")


def with_probabilities(
    result: Result, solve: SolveFold, folds: Sequence[Array], weights: Array | None
) -> Result:
    """Give the result probabilities, which are learnt from the rows that `folds` hold out."""
    data = result.data
    if not (result.solved and result.predictor and result.fit):
        return result
    predictor, labels = result.predictor, data.arrays[data.schema.request.target or ""]
    codes = np.where(labels == 0, 0, places(labels, predictor.task) + 1)
    if predictor.vote:
        sides = predictor.vote.sides
    else:
        sides = np.array([[1, 2]]) if predictor.task == "binary" else sides_of(data, "ovo")
    points, seconds = predictor.points(data.arrays), dict(result.seconds)
    order = np.concatenate(folds)
    probes = sample(order)
    at_probes, decisions, shifts = predictor.between(points[probes], sides), [], []
    for number, held in enumerate(folds, 1):
        progress.report(f"probabilities: fold {number} of {len(folds)}", (number - 1) / len(folds))
        kept = np.bincount(held, minlength=len(codes)) == 0
        with progress.listening(None):
            fold = solve(replace(only_rows(data, kept), notes=(), warnings=()), number)
        seconds = {step: each + fold.seconds[step] for step, each in seconds.items()}
        if not (fold.solved and fold.predictor):
            why = fold.reason or "; ".join(fold.warnings)
            reason = f"it is {result.status}, but fold {number} of its probabilities is "
            reason += fold.status + f": {why}" * bool(why)
            return result.with_parts(status="unsolved", reason=reason)
        rows = points[np.concatenate([held, probes])]
        rows = rows[:, kept] if data.schema.request.takes_gram else rows
        found = fold.predictor.between(rows, sides)
        decisions.append(found[: len(held)])
        shifts.append(np.mean(found[len(held) :] - at_probes, axis=0))
    weights = None if weights is None else weights[order]
    pooled = _pooled(decisions, np.array(shifts))
    calibration = Calibration.fit(sides, pooled, codes[order], weights)
    predictor, fit = replace(predictor, calibration=calibration), result.fit
    if needs_probabilities(result.metrics):
        fit = fit.scored(predictor, data.arrays, result.test)
    notes = partial(_notes, predictor, data, result.test)
    return result.with_parts(predictor=predictor, fit=fit, seconds=seconds, fit_notes=notes)


def _pooled(decisions: Sequence[Array], shifts: Array) -> Array:
    """Join the folds' held-out decisions end to end, with a column for each part.

    `shifts` are how far each fold's decisions lie above those of the fit to all the rows. Under a
    strong penalty, one row more of a class moves the intercept by more than the decision varies.
    The pooled decisions would then tell the folds apart and not the classes, so the shifts are
    taken off.
    """
    within = np.mean([each.var(axis=0) for each in decisions], axis=0)
    shifts = np.where(np.mean(shifts**2, axis=0) > within, shifts, 0)
    return np.vstack([each - shift for each, shift in zip(decisions, shifts, strict=True)])


def _notes(predictor: Predictor, data: Dataset, test: Dataset | None) -> tuple[str, ...]:
    """Note how many training and test rows are predicted as other than their likeliest class."""
    notes: list[str] = []
    for rows, noun in ((data, "training row"), (test, "test row")):
        with suppress(SvmError):  # The scores say why a row has no decision.
            if rows is not None and not rows.blocks:
                points = predictor.points(rows.arrays)
                chances = predictor.probabilities(points)
                notes += predictor.unlikely(predictor.on(points), chances, noun)
    return tuple(notes)
