"""How well predictions match labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.language.tree import Task
from svmdsl.problem import Array


@dataclass(frozen=True)
class Scores:
    """How well a fit predicts some rows. A score that does not apply to the task is None."""

    rows: int
    accuracy: float | None = None
    confusion: tuple[tuple[int, ...], ...] | None = None
    """A row for each true class and a column for each predicted one, in the classes' order."""
    rmse: float | None = None
    r2: float | None = None
    outlier_share: float | None = None
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Further figures by name, where larger is better. None if one has no value on the rows."""


def score(
    task: Task, predicted: Array, truth: Array | None, classes: int, weights: Array | None = None
) -> Scores:
    """Work out the task's own scores.

    `predicted` and `truth` are codes: -1 or +1, a class from 1, a value, or a row of 0s and 1s,
    which is right only as a whole. An outlier is -1. A row whose class is 0 is not scored. The
    `weights` count in all but the confusion matrix.
    """
    rows = len(predicted)
    if task == "outlier":
        found = score("binary", predicted, truth, 2, weights)
        counted = predicted if truth is None or not truth.any() else predicted[truth != 0]
        return replace(found, outlier_share=float(np.mean(counted < 0)))
    if truth is None or truth.shape != predicted.shape:
        return Scores(rows)
    if task == "multilabel":
        return Scores(rows, float(np.average((predicted == truth).all(axis=1), weights=weights)))
    if task == "regression":
        error = float(np.average((predicted - truth) ** 2, weights=weights))
        centred = truth - np.average(truth, weights=weights)
        spread = float(np.average(centred**2, weights=weights))
        return Scores(rows, rmse=error**0.5, r2=1 - error / spread if spread else None)
    weights = None if weights is None else weights[truth != 0]
    predicted, truth = predicted[truth != 0], truth[truth != 0]
    if not len(truth):
        return Scores(rows)
    cells = places(truth, task) * classes + places(predicted, task)
    table = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    accuracy = float(np.average(predicted == truth, weights=weights))
    return Scores(len(truth), accuracy, tuple(map(tuple, table.tolist())))


def places(codes: Array, task: Task) -> Array:
    """Return the position of each code among the classes, from 0."""
    return (codes > 0 if task in ("binary", "outlier") else codes - 1).astype(np.intp)
