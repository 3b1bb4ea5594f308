"""Scikit-learn's simplest predictors, on the same rows and folds as the models."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmdsl import progress
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.model import Model
from svmdsl.results import Fold, Scores, Validation
from svmdsl.results.metrics import score
from svmdsl.study.runs import Baseline
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Found
from svmdsl.wording import suggest

NEIGHBOURS = 5
"""Scikit-learn's default."""
_BATCH = 4096
"""Rows predicted between two chances for Ctrl-C."""


class _Choice(NamedTuple):
    estimator: Any
    method: str
    params: dict[str, float]


def _knn(regression: bool, rows: int) -> _Choice:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    k = min(NEIGHBOURS, rows)
    kind = KNeighborsRegressor if regression else KNeighborsClassifier
    return _Choice(kind(k), f"asks the {k} nearest rows", {"k": k})


def _majority(regression: bool, rows: int) -> _Choice:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if regression:
        return _Choice(DummyRegressor(), "predicts the mean", {})
    return _Choice(DummyClassifier(), "predicts the commonest class", {})


BASELINES: dict[str, Callable[[bool, int], _Choice]] = {"knn": _knn, "majority": _majority}


@dataclass(frozen=True, eq=False)
class BaselineTrial:
    name: str
    request: Request
    task: Task
    predicts = True

    def fit(self, train: Dataset, test: Dataset | None) -> Found:
        estimator = self._choice(train).estimator
        started = time.perf_counter()
        estimator.fit(*self._arrays(train))
        found: Found = {"fit_seconds": time.perf_counter() - started}
        found["train"], found["predict_seconds"] = self._scored(estimator, train)
        if test is not None:
            found["test"], found["predict_seconds"] = self._scored(estimator, test)
        return found

    def validate(self, train: Dataset, held_out: Dataset) -> Fold:
        estimator = self._choice(train).estimator.fit(*self._arrays(train))
        return Fold(None, self._scored(estimator, held_out)[0])

    def row(self, found: Found | SvmError, cv: Validation | None, splits: Splits) -> Baseline:
        _, method, params = self._choice(splits.train)
        notes = splits.train.notes + (splits.test.notes if splits.test else ())
        parts: Found = {"reason": found.brief} if isinstance(found, SvmError) else found
        return Baseline(self.name, self.task, method, params, splits.train, notes, cv, **parts)

    def _choice(self, train: Dataset) -> _Choice:
        return BASELINES[self.name](self.task == "regression", self._arrays(train)[0].shape[0])

    def _scored(self, estimator: Any, data: Dataset) -> tuple[Scores, float]:
        points, labels = self._arrays(data)
        started, parts = time.perf_counter(), []
        for first in range(0, points.shape[0], _BATCH):
            progress.report("predicting", first / points.shape[0])
            parts.append(estimator.predict(points[first : first + _BATCH]))
        seconds = time.perf_counter() - started
        classes = len(data.schema.classes)
        return score(self.task, np.concatenate(parts), labels, classes), seconds

    def _arrays(self, data: Dataset) -> tuple[Any, Any]:
        points, labels = (
            data.arrays[data.features or ""],
            data.arrays.get(self.request.target or ""),
        )
        if self.request.unlabelled and labels is not None and labels.any():
            return points[labels != 0], labels[labels != 0]
        return points, labels


def baseline_trials(names: Iterable[str], models: Sequence[Model]) -> list[BaselineTrial]:
    """They take the data as the first model that predicts labels does."""
    chosen = list(dict.fromkeys(str(name).lower() for name in names))
    for name in chosen:
        if name not in BASELINES:
            fix = suggest(name, BASELINES, "baselines")
            raise SvmError(f"there is no baseline {name}", help=fix)
    if not chosen:
        return []
    for model in models:
        request, task = model.request, model.program.task
        if task and request.label and request.matrix and not request.matrix.optional:
            return [BaselineTrial(name, request, task) for name in chosen]
    raise SvmError(
        "a baseline predicts labels from features, and none of the models does",
        help="leave out --baseline",
    )
