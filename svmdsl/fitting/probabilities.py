"""Giving a result probabilities, from the decisions for rows that a fit has not seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmdsl import progress
from svmdsl.data import Dataset
from svmdsl.data.parts import only_rows, sides_of
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import sample
from svmdsl.results.fit import scored
from svmdsl.results.named_metrics import needs_probabilities, with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result


def check_probabilities(task: Task | None, data: Dataset) -> None:
    """Refuse, before the solve, a model or data that could have no probabilities."""
    if task not in ("binary", "multiclass"):
        raise SvmError(
            "probabilities are for a model whose decision picks one class for each row",
            help="leave out --probability",
        )
    request = data.schema.request
    if not (data.features and request.label and data.schema.classes):
        raise SvmError("probabilities need rows and labels to fold", help="give them with --data")
    if request.label.axes[0] != request.row_axis:
        raise SvmError("probabilities need a label for each row", help="leave out --probability")


def with_probabilities(
    result: Result,
    solve: Callable[[Dataset, int], Result],
    folds: Sequence[Array],
    weights: Array | None,
    metrics: tuple[str, ...],
) -> Result:
    """`solve` fits the same model to the rows that a fold, of this number, does not hold out. The
    result is scored by `metrics` from here on."""
    if not (result.solved and result.predictor and result.fit):
        return result.with_parts(metrics=metrics)
    data, predictor, codes = result.data, result.predictor, _codes(result.data)
    if predictor.vote:
        sides = predictor.vote.sides
    else:
        sides = np.array([[1, 2]]) if predictor.task == "binary" else sides_of(data, "ovo")
    points, seconds = predictor.points(data.arrays), dict(result.seconds)
    probes = sample(np.concatenate(folds))
    at_probes, decisions, shifts = predictor.between(points[probes], sides), [], []
    for number, held in enumerate(folds, 1):
        progress.report(f"probabilities: fold {number} of {len(folds)}", (number - 1) / len(folds))
        kept = ~np.isin(np.arange(len(codes)), held)
        with progress.listening(None):
            fold = solve(replace(only_rows(data, kept), notes=(), warnings=()), number)
        seconds = {step: each + fold.seconds[step] for step, each in seconds.items()}
        if not (fold.solved and fold.predictor):
            why = fold.reason or "; ".join(fold.warnings)
            reason = f"it is {result.status}, but fold {number} of its probabilities is "
            reason += fold.status + f": {why}" * bool(why)
            return result.with_parts(status="unsolved", reason=reason, metrics=metrics)
        rows = points[np.concatenate([held, probes])]
        found = fold.predictor.between(
            rows[:, kept] if data.schema.request.takes_gram else rows, sides
        )
        decisions.append(found[: len(held)])
        shifts.append(np.mean(found[len(held) :] - at_probes, axis=0))
    order = np.concatenate(folds)
    pooled = _pooled(decisions, np.array(shifts))
    calibration = Calibration.fit(
        sides, pooled, codes[order], None if weights is None else weights[order]
    )
    names = with_unasked(metrics, data.schema)
    predictor, fit = replace(predictor, calibration=calibration, metrics=names), result.fit
    if needs_probabilities(metrics):
        fit = scored(fit, predictor, data.arrays, result.test)
    return result.with_parts(
        predictor=predictor,
        fit=fit,
        seconds=seconds,
        metrics=metrics,
        fit_notes=lambda: _notes(predictor, data, result.test),
    )


def _pooled(decisions: Sequence[Array], shifts: Array) -> Array:
    """The folds' held-out decisions end to end, with a column for each part.

    `shifts` are how far each fold's decisions lie above those of the fit to all the rows. Under a
    strong penalty, one row more of a class moves the intercept by more than the decision varies.
    The pooled decisions would then tell the folds apart and not the classes, so it is taken off.
    """
    within = np.mean([each.var(axis=0) for each in decisions], axis=0)
    shifts = np.where(np.mean(shifts**2, axis=0) > within, shifts, 0)
    return np.vstack([each - shift for each, shift in zip(decisions, shifts, strict=True)])


def _notes(predictor: Predictor, data: Dataset, test: Dataset | None) -> tuple[str, ...]:
    notes: list[str] = []
    for rows, noun in ((data, "training row"), (test, "test row")):
        with suppress(SvmError):  # The scores say why a row has no decision.
            if rows is not None:
                points = predictor.points(rows.arrays)
                notes += predictor.unlikely(
                    predictor.on(points), predictor.probabilities(points), noun
                )
    return tuple(notes)


def _codes(data: Dataset) -> Array:
    """Each row's class from 1, also for two classes. A row with no label has 0."""
    codes = data.arrays[data.schema.request.target or ""].astype(np.intp)
    is_binary = data.schema.coding and data.schema.coding.binary
    return np.where(codes == 0, 0, 1 + (codes > 0)) if is_binary else codes
