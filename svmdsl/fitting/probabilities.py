"""Giving a result probabilities, from the decisions for rows that a fit has not seen."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmdsl import progress
from svmdsl.data import Dataset
from svmdsl.data.parts import in_part, only_rows, sides_of
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.options import check_seed
from svmdsl.problem import Array
from svmdsl.results.calibration import Calibration
from svmdsl.results.fit import scored
from svmdsl.results.named_metrics import needs_probabilities, with_unasked
from svmdsl.results.result import Result
from svmdsl.wording import quoted

FOLDS = 5


def check_probabilities(task: Task | None, data: Dataset, seed: int) -> None:
    """Refuse, before the solve, what could have none."""
    check_seed(seed)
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
    sizes = np.bincount(_codes(data))[1:]
    if (sizes == 1).any():
        name = quoted(data.schema.classes[np.argmax(sizes == 1)])
        raise SvmError(
            f"probabilities need two rows of each class, to hold one out, and {name} has one",
            help="leave that class out with --classes",
        )


def with_probabilities(
    result: Result, solve: Callable[[Dataset, int], Result], seed: int, metrics: tuple[str, ...]
) -> Result:
    """`solve` fits the same model to other rows. The result is scored by `metrics` from here on."""
    if not (result.solved and result.predictor and result.fit):
        return result.with_parts(metrics=metrics)
    data, predictor, codes = result.data, result.predictor, _codes(result.data)
    if predictor.vote:
        sides = predictor.vote.sides
    else:
        sides = np.array([[1, 2]]) if predictor.task == "binary" else sides_of(data, "ovo")
    points, seconds = predictor.points(data.arrays), dict(result.seconds)
    folds, decisions = _held_out(codes, seed), []
    for number, held in enumerate(folds, 1):
        progress.report(f"probabilities: fold {number} of {len(folds)}", (number - 1) / len(folds))
        kept = ~np.isin(np.arange(len(codes)), held)
        with progress.listening(None):
            fold = solve(replace(only_rows(data, kept), remarks=()), number)
        seconds = {step: each + fold.seconds[step] for step, each in seconds.items()}
        if not (fold.solved and fold.predictor):
            why = fold.reason or "; ".join(fold.warnings)
            reason = f"it is {result.status}, but fold {number} of its probabilities is "
            reason += fold.status + f": {why}" * bool(why)
            return result.with_parts(status="unsolved", reason=reason, metrics=metrics)
        unseen = points[held][:, kept] if data.schema.request.takes_gram else points[held]
        found = fold.predictor.between(unseen, sides)
        decisions.append([found[in_part(codes[held], *each), k] for k, each in enumerate(sides)])
    by_part = [np.concatenate(each) for each in zip(*decisions, strict=True)]
    calibration = Calibration.fit(sides, by_part, codes[np.concatenate(folds)])
    names = with_unasked(metrics, data.schema)
    predictor, fit = replace(predictor, calibration=calibration, metrics=names), result.fit
    if needs_probabilities(metrics):
        fit = scored(fit, predictor, data.arrays, result.test)
    return result.with_parts(predictor=predictor, fit=fit, seconds=seconds, metrics=metrics)


def _codes(data: Dataset) -> Array:
    """From 1, also for two classes. A row with no label has 0."""
    codes = data.arrays[data.schema.request.target or ""].astype(np.intp)
    is_binary = data.schema.coding and data.schema.coding.binary
    return np.where(codes == 0, 0, 1 + (codes > 0)) if is_binary else codes


def _held_out(codes: Array, seed: int) -> list[Array]:
    """Rows with no label stay in every fit."""
    from sklearn.model_selection import StratifiedKFold

    labelled = np.flatnonzero(codes)
    folds = min(FOLDS, int(np.bincount(codes[labelled]).max()))
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a small class
        return [labelled[held] for _, held in splitter.split(labelled, codes[labelled])]
