"""Scikit-learn's simplest predictors, on the same rows and folds as the models."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl import progress
from svmdsl.comparing import Baseline
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.model import Model
from svmdsl.results import Fold, Scores, Validation
from svmdsl.results.metrics import score
from svmdsl.study.material import ELSEWHERE, Material
from svmdsl.wording import suggest

NAMES = ("knn", "majority")
NEIGHBOURS = 5
"""Scikit-learn's default."""
_BATCH = 4096
"""Rows predicted between two chances for Ctrl-C."""


@dataclass(frozen=True, eq=False)
class Rival:
    name: str
    request: Request
    task: Task
    predicts = True

    def whole(self, train: Dataset, test: Dataset | None) -> Baseline:
        estimator, fitting = self._fitted(train)
        trained, predicting = self._scored(estimator, train)
        tested = None
        if test is not None:
            tested, predicting = self._scored(estimator, test)
        params = {"k": estimator.n_neighbors} if self.name == "knn" else {}
        return Baseline(self.name, params, ELSEWHERE, trained, tested, None, fitting, predicting)

    def fold(self, train: Dataset, test: Dataset | None) -> Fold:
        assert test is not None
        return Fold(None, self._scored(self._fitted(train)[0], test)[0])

    def row(
        self, found: Baseline | SvmError, cv: Validation | None, material: Material
    ) -> Baseline:
        if isinstance(found, SvmError):
            return Baseline(self.name, {}, material.train, cv=cv, reason=found.brief)
        return replace(found, data=material.train, cv=cv)

    def _fitted(self, train: Dataset) -> tuple[Any, float]:
        from sklearn.dummy import DummyClassifier, DummyRegressor
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        points, labels = self._arrays(train)
        values = self.task == "regression"
        if self.name == "knn":
            kind = KNeighborsRegressor if values else KNeighborsClassifier
            estimator = kind(min(NEIGHBOURS, points.shape[0]))
        else:
            estimator = DummyRegressor() if values else DummyClassifier()
        started = time.perf_counter()
        estimator.fit(points, labels)
        return estimator, time.perf_counter() - started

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
        return data.arrays[data.features or ""], data.arrays.get(self.request.target or "")


def rivals(names: Iterable[str], models: Sequence[Model]) -> list[Rival]:
    """They take the data as the first model that predicts labels does."""
    chosen = list(dict.fromkeys(str(name).lower() for name in names))
    for name in chosen:
        if name not in NAMES:
            raise SvmError(f"there is no baseline {name}", help=suggest(name, NAMES, "baselines"))
    if not chosen:
        return []
    for model in models:
        request, task = model.request, model.program.task
        if task and request.label and request.matrix and not request.matrix.optional:
            return [Rival(name, request, task) for name in chosen]
    raise SvmError(
        "a baseline predicts labels from features, and none of the models does",
        help="leave out --baseline",
    )
