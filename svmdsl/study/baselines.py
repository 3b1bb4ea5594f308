"""Scikit-learn's predictors, on the same rows and folds as the models."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.fitting import Starts
from svmdsl.fitting.folds import probability_folds
from svmdsl.language.tree import Task
from svmdsl.model import Model
from svmdsl.results import Fold, Scores, Validation
from svmdsl.results.metrics import score
from svmdsl.results.named_metrics import Outputs, check_metric, needs_probabilities, with_unasked
from svmdsl.shifted import Shifted, as_dense, unshifted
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


def _svc(regression: bool, rows: int) -> _Choice:
    from sklearn.svm import SVC, SVR

    kind = SVR if regression else SVC
    return _Choice(kind(), f"is {kind.__name__} with its defaults: an RBF kernel and C=1", {"C": 1})


BASELINES: dict[str, Callable[[bool, int], _Choice]] = {
    "svc": _svc,
    "knn": _knn,
    "majority": _majority,
}


@dataclass(frozen=True, eq=False)
class BaselineTrial:
    name: str
    request: Request
    task: Task
    seed: int
    metrics: tuple[str, ...] = ()
    predicts = True

    def scored_by(self, names: Iterable[str], data: Dataset) -> BaselineTrial:
        """The trial with those of the metrics that apply to it."""
        found, task = [], "multiclass" if data.schema.is_split else self.task
        for name in names:
            with suppress(SvmError):
                check_metric(name, task, len(data.schema.classes))
                found.append(name)
        return replace(self, task=task, metrics=tuple(found))

    def fit(self, part: Splits, starts: Starts) -> Found:
        train, test = part.train, part.test
        estimator = self._choice(train).estimator
        started = time.perf_counter()
        self._fit(estimator, part)
        found: Found = {"fit_seconds": time.perf_counter() - started}
        found["train"], found["predict_seconds"] = self._scored(estimator, train, train)
        if test is not None:
            found["test"], found["predict_seconds"] = self._scored(estimator, test, train)
        return found

    def validate(self, part: Splits, starts: Starts) -> Fold:
        assert part.test is not None
        estimator = self._choice(part.train).estimator
        self._fit(estimator, part)
        return Fold(None, self._scored(estimator, part.test, part.train)[0])

    def row(self, found: Found | SvmError, cv: Validation | None, splits: Splits) -> Baseline:
        _, method, params = self._choice(splits.train)
        notes = splits.train.notes + (splits.test.notes if splits.test else ())
        parts: Found = {"reason": found.brief} if isinstance(found, SvmError) else found
        parts = {**parts, "metrics": self.metrics, "dataset": splits.name}
        return Baseline(self.name, self.task, method, params, splits.train, notes, cv, **parts)

    def _choice(self, train: Dataset) -> _Choice:
        choice = BASELINES[self.name](
            self.task == "regression", self._arrays(train, train)[0].shape[0]
        )
        points = train.arrays[train.features or ""]
        if isinstance(points, Shifted) and hasattr(choice.estimator, "gamma"):
            # The estimator sees the rows unshifted, which would change its default.
            ones = np.ones(points.shape[1])
            mean, square = ((each @ ones).mean() for each in (points, points.mapped(np.square)))
            choice.estimator.gamma = 1 / (square - mean**2 / len(ones) or 1.0)
        return choice

    def _fit(self, estimator: Any, part: Splits) -> None:
        """An estimator with no probabilities is given Platt's, if a metric needs them."""
        try:
            estimator.fit(*self._arrays(part.train, part.train))
            if needs_probabilities(self.metrics) and not hasattr(estimator, "predict_proba"):
                from sklearn.calibration import CalibratedClassifierCV
                from sklearn.model_selection import PredefinedSplit

                held_out = probability_folds(part.train, self.seed, part.groups)
                numbers = np.repeat(range(len(held_out)), [*map(len, held_out)])
                folds = PredefinedSplit(numbers[np.argsort(np.concatenate(held_out))])
                calibrated = CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
                estimator.calibrated_ = calibrated.fit(*self._arrays(part.train, part.train))
        except ValueError as error:
            raise SvmError(str(error).splitlines()[0].removesuffix(".")) from None

    def _scored(self, estimator: Any, data: Dataset, train: Dataset) -> tuple[Scores, float]:
        points, labels = self._arrays(data, train)
        started, parts = time.perf_counter(), []
        for first in range(0, points.shape[0], _BATCH):
            progress.report("predicting", first / points.shape[0])
            parts.append(estimator.predict(points[first : first + _BATCH]))
        seconds = time.perf_counter() - started
        predicted, classes = np.concatenate(parts), data.schema.classes
        found = score(self.task, predicted, labels, len(classes))
        if labels is not None and (names := with_unasked(self.metrics, data.schema)):
            graded = self._graded(estimator, points, len(classes)) if self.metrics else ()
            outputs = Outputs(self.task, classes, labels, predicted, *graded or [predicted])
            found = outputs.added_to(found, names)[0]
        return found, seconds

    def _graded(self, estimator: Any, points: Any, classes: int) -> tuple[Any, ...]:
        """A classifier's decisions and probabilities. A class that it never saw gets 0."""
        if self.task == "regression":
            return ()
        source, probabilities = getattr(estimator, "calibrated_", estimator), None
        if hasattr(source, "predict_proba"):
            probabilities = np.zeros((points.shape[0], classes))
            places = source.classes_ > 0 if self.task == "binary" else source.classes_ - 1
            probabilities[:, places.astype(np.intp)] = source.predict_proba(points)
        decide = getattr(estimator, "decision_function", None)
        return decide(points) if decide else probabilities, probabilities

    def _arrays(self, data: Dataset, train: Dataset) -> tuple[Any, Any]:
        """The rows, stored as the training rows are and with no shift, which changes no distance;
        and the labels."""
        fitted, points = (each.arrays[data.features or ""] for each in (train, data))
        labels = data.arrays.get(self.request.target or "")
        if isinstance(fitted, np.ndarray):
            points = as_dense(points)
        else:  # LIBSVM takes no wider positions.
            points = sparse.csr_array(unshifted(fitted, points)[0][1])
            positions = points.indices.astype(np.int32), points.indptr.astype(np.int32)
            points = sparse.csr_array((points.data, *positions), shape=points.shape)
        if self.request.unlabelled and labels is not None and labels.any():
            return points[labels != 0], labels[labels != 0]
        return points, labels


def baseline_trials(
    names: Iterable[str], models: Sequence[Model], seed: int
) -> list[BaselineTrial]:
    """The baselines take the data as the first model that predicts labels does."""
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
            return [BaselineTrial(name, request, task, seed) for name in chosen]
    raise SvmError(
        "a baseline predicts labels from features, and none of the models does",
        help="leave out --baseline",
    )
