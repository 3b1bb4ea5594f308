"""Scikit-learn's predictors, on the same rows and folds as the models."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.data import Dataset, Request
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Starts
from svmdsl.fitting.folds import probability_folds
from svmdsl.language.tree import Task
from svmdsl.model import Model
from svmdsl.results import Fold, Scores, Validation
from svmdsl.results.metrics import score
from svmdsl.results.named_metrics import Outputs, check_metric, needs_probabilities, with_unasked
from svmdsl.results.request import task_on
from svmdsl.shifted import Shifted, as_dense, unshifted
from svmdsl.study.runs import Baseline
from svmdsl.study.splits import Splits
from svmdsl.wording import suggest

NEIGHBOURS = 5
"""The number of neighbours, which is scikit-learn's default."""
_BATCH = 4096
"""The number of rows to predict at a time, so that Ctrl-C is noticed."""


class _Kind(NamedTuple):
    """A baseline's estimator, what it does as the end of a sentence, and its parameters."""

    estimator: Any
    method: str
    params: dict[str, float]


def _knn(regression: bool, rows: int) -> _Kind:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    k = min(NEIGHBOURS, rows)
    kind = KNeighborsRegressor if regression else KNeighborsClassifier
    return _Kind(kind(k), f"asks the {k} nearest rows", {"k": k})


def _majority(regression: bool, rows: int) -> _Kind:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if regression:
        return _Kind(DummyRegressor(), "predicts the mean", {})
    return _Kind(DummyClassifier(), "predicts the commonest class", {})


def _svc(regression: bool, rows: int) -> _Kind:
    from sklearn.svm import SVC, SVR

    kind = SVR if regression else SVC
    return _Kind(kind(), f"is {kind.__name__} with its defaults: an RBF kernel and C=1", {"C": 1})


BASELINES = {"svc": _svc, "knn": _knn, "majority": _majority}


@dataclass(frozen=True, eq=False)
class BaselineTrial:
    """A baseline before it is fitted. It has the methods of a `ModelTrial`, and needs no starts."""

    name: str
    task: Task
    seed: int
    metrics: tuple[str, ...]
    predicts = True

    def fit(self, part: Splits, starts: Starts) -> dict[str, Any]:
        """Fit all the rows, and give the fields of a `Baseline` that come of it."""
        estimator, fitting = self._fitted(part)
        train, predicting = self._scored(estimator, part.train, part.train)
        test = None
        if part.test is not None:
            test, predicting = self._scored(estimator, part.test, part.train)
        return {"train": train, "test": test, "fit_seconds": fitting, "predict_seconds": predicting}

    def validate(self, part: Splits, starts: Starts) -> Fold:
        assert part.test is not None
        return Fold(None, self._scored(self._fitted(part)[0], part.test, part.train)[0])

    def row(
        self, found: dict[str, Any] | SvmError, cv: Validation | None, part: Splits
    ) -> Baseline:
        _, method, params = self._kind(_arrays(part.train, part.train)[0])
        notes = part.train.notes + (part.test.notes if part.test else ())
        found = {"reason": found.brief} if isinstance(found, SvmError) else found
        found = {**found, "metrics": self.metrics, "dataset": part.name}
        return Baseline(self.name, self.task, method, params, part.train, notes, cv, **found)

    def _kind(self, points: Any) -> _Kind:
        return BASELINES[self.name](self.task == "regression", points.shape[0])

    def _fitted(self, part: Splits) -> tuple[Any, float]:
        """Fit the estimator, and time that. One with no probabilities is given Platt's, if a metric
        needs them."""
        points, labels = _arrays(part.train, part.train)
        estimator, seen = self._kind(points).estimator, part.train.arrays[part.train.features or ""]
        if isinstance(seen, Shifted) and hasattr(estimator, "gamma"):
            # The estimator sees the rows unshifted, which would change its default.
            ones = np.ones(seen.shape[1])
            mean, square = ((each @ ones).mean() for each in (seen, seen.mapped(np.square)))
            estimator.gamma = 1 / (square - mean**2 / len(ones) or 1.0)
        started = time.perf_counter()
        try:
            estimator.fit(points, labels)
            if needs_probabilities(self.metrics) and not hasattr(estimator, "predict_proba"):
                from sklearn.calibration import CalibratedClassifierCV
                from sklearn.model_selection import PredefinedSplit

                held_out = probability_folds(part.train, self.seed, part.groups)
                numbers = np.repeat(range(len(held_out)), [*map(len, held_out)])
                folds = PredefinedSplit(numbers[np.argsort(np.concatenate(held_out))])
                calibrated = CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
                estimator.calibrated_ = calibrated.fit(points, labels)
        except ValueError as error:
            raise SvmError(str(error).splitlines()[0].removesuffix(".")) from None
        return estimator, time.perf_counter() - started

    def _scored(self, estimator: Any, data: Dataset, train: Dataset) -> tuple[Scores, float]:
        points, labels = _arrays(data, train)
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
        """Give a classifier's decisions and probabilities. A class that it never saw gets 0."""
        if self.task == "regression":
            return ()
        source, probabilities = getattr(estimator, "calibrated_", estimator), None
        if hasattr(source, "predict_proba"):
            probabilities = np.zeros((points.shape[0], classes))
            places = source.classes_ > 0 if self.task == "binary" else source.classes_ - 1
            probabilities[:, places.astype(np.intp)] = source.predict_proba(points)
        decide = getattr(estimator, "decision_function", None)
        return decide(points) if decide else probabilities, probabilities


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


def known_baselines(given: Iterable[str]) -> list[str]:
    names = [str(name).lower() for name in given]
    for name in names:
        if name not in BASELINES:
            fix = suggest(name, BASELINES, "baselines")
            raise SvmError(f"there is no baseline {name}", help=fix)
    return list(dict.fromkeys(names))


def baseline_trials(
    names: Sequence[str], models: Sequence[Model], splits: Mapping[Request, Splits], how: FitOptions
) -> dict[BaselineTrial, Splits]:
    """Make the baselines' trials, on the data of the first model that predicts labels from
    features, and with those of the metrics that apply to it."""
    if not names:
        return {}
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
    return {BaselineTrial(name, task, how.seed, tuple(applying)): own for name in names}
