"""Scikit-learn's predictors, on the same rows and folds as the models."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Starts
from svmdsl.fitting.folds import probability_folds
from svmdsl.model import Model
from svmdsl.results import Fit, Fold, Result, Scores
from svmdsl.results.metrics import score
from svmdsl.results.named_metrics import Outputs, check_metric, needs_probabilities, with_unasked
from svmdsl.results.request import task_on
from svmdsl.shifted import Shifted, as_dense, unshifted
from svmdsl.study.runs import Run
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Trial

NEIGHBOURS = 5
"""The number of neighbours, which is scikit-learn's default."""
_BATCH = 4096
"""The number of rows to predict at a time, so that Ctrl-C is noticed."""

BASELINES = ("svc", "knn", "majority")


def _estimator(name: str, regression: bool, rows: int) -> tuple[Any, str, dict[str, float]]:
    """Make a baseline's estimator. Give also what it does, as the end of a sentence, and its
    parameters."""
    if name == "majority":
        from sklearn.dummy import DummyClassifier, DummyRegressor

        if regression:
            return DummyRegressor(), "predicts the mean", {}
        return DummyClassifier(), "predicts the commonest class", {}
    if name == "knn":
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        k, kind = min(NEIGHBOURS, rows), KNeighborsRegressor if regression else KNeighborsClassifier
        return kind(k), f"asks the {k} nearest rows", {"k": k}
    from sklearn.svm import SVC, SVR

    kind = SVR if regression else SVC
    return kind(), f"is {kind.__name__} with its defaults: an RBF kernel and C=1", {"C": 1}


class BaselineTrial(Trial):
    """A trial that fits an estimator in place of its model, which only says what the task is."""

    def fit(self, part: Splits, starts: Starts) -> Run:
        estimator, fitting = self._fitted(part)
        train, predicting = self._scored(estimator, part.train, part.train)
        test = None
        if part.test is not None:
            test, predicting = self._scored(estimator, part.test, part.train)
        fit, seconds = Fit(part.train.schema, train=train, test=test), {"solve": fitting}
        result = replace(self.unsolved(part.train), status="optimal", fit=fit, seconds=seconds)
        return self.as_run(result, predicting)

    def validate(self, part: Splits, starts: Starts) -> Fold:
        assert part.test is not None
        return Fold(None, self._scored(self._fitted(part)[0], part.test, part.train)[0])

    def unsolved(self, data: Dataset) -> Result:
        names, metrics = (self.name, self.model.program, self.given), self.options.metrics
        return Result(*names, solver=self.solver, data=data, status="unsolved", metrics=metrics)

    def _fitted(self, part: Splits) -> tuple[Any, float]:
        """Fit the estimator, and time that. One with no probabilities is given Platt's, if a metric
        needs them."""
        points, labels = _arrays(part.train, part.train)
        estimator = _estimator(self.name, self.model.program.task == "regression", len(labels))[0]
        seen = part.train.arrays[part.train.features or ""]
        if isinstance(seen, Shifted) and hasattr(estimator, "gamma"):
            # The estimator sees the rows unshifted, which would change its default.
            ones = np.ones(seen.shape[1])
            mean, square = ((each @ ones).mean() for each in (seen, seen.mapped(np.square)))
            estimator.gamma = 1 / (square - mean**2 / len(ones) or 1.0)
        started = time.perf_counter()
        try:
            estimator.fit(points, labels)
            has_probabilities = hasattr(estimator, "predict_proba")
            if needs_probabilities(self.options.metrics) and not has_probabilities:
                from sklearn.calibration import CalibratedClassifierCV
                from sklearn.model_selection import PredefinedSplit

                held_out = probability_folds(part.train, self.options.seed, part.groups)
                numbers = np.repeat(range(len(held_out)), [*map(len, held_out)])
                folds = PredefinedSplit(numbers[np.argsort(np.concatenate(held_out))])
                calibrated = CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
                estimator.calibrated_ = calibrated.fit(points, labels)
        except ValueError as error:
            raise SvmError(str(error).splitlines()[0].removesuffix(".")) from None
        return estimator, time.perf_counter() - started

    def _scored(self, estimator: Any, data: Dataset, train: Dataset) -> tuple[Scores, float]:
        """Score the estimator's predictions for some data, and time them."""
        points, labels = _arrays(data, train)
        started, parts = time.perf_counter(), []
        for first in range(0, points.shape[0], _BATCH):
            progress.report("predicting", first / points.shape[0])
            parts.append(estimator.predict(points[first : first + _BATCH]))
        seconds, metrics = time.perf_counter() - started, self.options.metrics
        predicted, classes = np.concatenate(parts), data.schema.classes
        task = task_on(self.model.program, train.schema)
        assert task is not None
        found = score(task, predicted, labels, len(classes))
        if labels is not None and (names := with_unasked(metrics, data.schema)):
            is_graded = metrics and task != "regression"
            graded = _graded(estimator, points, task, classes) if is_graded else [predicted]
            found = Outputs(task, classes, labels, predicted, *graded).added_to(found, names)[0]
        return found, seconds


def _graded(estimator: Any, points: Any, task: str, classes: Sequence[str]) -> list[Any]:
    """Give a classifier's decisions and probabilities. A class that it never saw gets 0."""
    source, probabilities = getattr(estimator, "calibrated_", estimator), None
    if hasattr(source, "predict_proba"):
        probabilities = np.zeros((points.shape[0], len(classes)))
        places = source.classes_ > 0 if task == "binary" else source.classes_ - 1
        probabilities[:, places.astype(np.intp)] = source.predict_proba(points)
    decide = getattr(estimator, "decision_function", None)
    return [decide(points) if decide else probabilities, probabilities]


def _arrays(data: Dataset, train: Dataset) -> tuple[Any, Any]:
    """Give the rows and their labels. The rows are stored as the training rows are, and with no
    shift, which changes no distance."""
    fitted, points = (each.arrays[data.features or ""] for each in (train, data))
    labels = data.arrays.get(train.schema.request.target or "")
    if isinstance(fitted, np.ndarray):
        points = as_dense(points)
    else:  # LIBSVM takes no wider positions.
        points = sparse.csr_array(unshifted(fitted, points)[0][1])
        positions = points.indices.astype(np.int32), points.indptr.astype(np.int32)
        points = sparse.csr_array((points.data, *positions), shape=points.shape)
    if train.schema.request.unlabelled and labels is not None and labels.any():
        return points[labels != 0], labels[labels != 0]
    return points, labels


def baseline_trials(
    names: Sequence[str], models: Sequence[Model], splits: Mapping[Request, Splits], how: FitOptions
) -> dict[Trial, Splits]:
    """Make the baselines' trials, on the data of the first model that predicts labels from
    features, and with those of the metrics that apply to it."""
    for model in models:
        request, own = model.request, splits[model.request]
        task = task_on(model.program, own.train.schema)
        if task and request.label and request.matrix and not request.matrix.optional:
            break
    else:
        message = "a baseline predicts labels from features, and none of the models does"
        raise SvmError(message, help="leave out --baseline")
    applying = []
    for metric in how.metrics:
        with suppress(SvmError):
            check_metric(metric, task, len(own.train.schema.classes))
            applying.append(metric)
    how, found = replace(how, metrics=tuple(applying)), dict[Trial, Splits]()
    rows = len(_arrays(own.train, own.train)[1])
    for name in names:
        _, method, params = _estimator(name, task == "regression", rows)
        found[BaselineTrial(name, model, "scikit-learn", how, params, {}, baseline=method)] = own
    return found
