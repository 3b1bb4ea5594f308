"""Scikit-learn's predictors, on the same rows, weights and folds as the models."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl import progress
from svmdsl.data import Dataset, Request
from svmdsl.data.weights import SAMPLE_WEIGHT, total_weights
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Starts
from svmdsl.fitting.folds import CrossValidation, probability_folds
from svmdsl.language.tree import Task
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Fit, Fold, Result, Scores
from svmdsl.results.metrics import places, score
from svmdsl.results.named_metrics import check_metric, needs_probabilities
from svmdsl.results.request import scored_as, task_on
from svmdsl.results.validation import HeldOut
from svmdsl.shifted import Shifted, as_dense, unshifted
from svmdsl.study.estimators import GRID, TUNED, Baseline, is_search, weight_keyword
from svmdsl.study.held_out import with_metrics
from svmdsl.study.runs import Run
from svmdsl.study.splits import Splits
from svmdsl.study.trials import Sweep, Trial
from svmdsl.wording import joined

_BATCH = 4096
"""The number of rows to predict at a time, so that Ctrl-C is noticed."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineTrial(Trial):
    """A trial that fits an estimator in place of its model, which only says what the task is."""

    source: Baseline
    task: Task
    grid: Sweep
    """The values among which a search on the `inner` folds chooses, if there is to be one."""
    inner: CrossValidation

    def fit(self, part: Splits, starts: Starts) -> Run:
        with _recorded() as told:
            estimator, fitting = self._fitted(part)
            is_graded, test, tested = bool(self.options.metrics), None, None
            held, predicting = self._predicted(estimator, part.train, part.train, is_graded)
            train = self._scores(held, part.train)
            if part.test is not None:
                tested, predicting = self._predicted(estimator, part.test, part.train)
                test = self._scores(tested, part.test)
        fit, seconds = Fit(part.train.schema, train=train, test=test), {"solve": fitting}
        result = replace(self.unsolved(part.train), status="optimal", fit=fit, seconds=seconds)
        result = replace(result, params=_chosen(estimator) or self.given, fit_warnings=(*told,))
        return replace(self.as_run(result, predicting), tested=tested)

    def validate(self, part: Splits, starts: Starts) -> Fold:
        assert part.test is not None
        with _recorded() as told:
            estimator = self._fitted(part)[0]
            held = self._predicted(estimator, part.test, part.train)[0]
        scores = self._scores(held, part.test, named=not part.pooled)
        return Fold(None, scores, None, (*told,), _chosen(estimator), held)

    def unsolved(self, data: Dataset) -> Result:
        names, metrics = (self.name, self.model.program, self.given), self.options.metrics
        return Result(*names, solver=self.solver, data=data, status="unsolved", metrics=metrics)

    def _labels(self, data: Dataset) -> Array:
        """List the classes as the estimator sees them. A user's own estimator gets their names,
        since its parameters may refer to them."""
        coding = data.schema.coding
        assert coding is not None
        if not isinstance(self.source.kind, str):
            return np.array(coding.names if coding.rest else coding.values)
        return np.array([-1, 1]) if coding.binary else np.arange(len(coding.values)) + 1

    def _fitted(self, part: Splits) -> tuple[Any, float]:
        """Fit the estimator, and time that. One with no probabilities is given Platt's, if a metric
        needs them."""
        train, groups = part.train, part.groups
        points, labels, used = _arrays(train, train)
        if train.schema.coding:
            labels = self._labels(train)[places(labels, self.task)]
        estimator = self.source.estimator(self.task, points.shape[0])[0]
        seen = train.arrays[train.features or ""]
        if isinstance(seen, Shifted) and getattr(estimator, "gamma", None) == "scale":
            # The estimator sees the rows unshifted, which would change its default.
            ones = np.ones(seen.shape[1])
            mean, square = ((each @ ones).mean() for each in (seen, seen.mapped(np.square)))
            estimator.gamma = 1 / (square - mean**2 / len(ones) or 1.0)
        weights, given = _weights(train), dict[str, Any]()
        if weights is not None:
            given[weight_keyword(estimator) or ""] = weights[used]
        if self.grid:
            estimator = self._in_search(estimator, part, used)
        is_own_search = is_search(estimator) and not self.grid
        grouping = {"groups": groups[used]} if is_own_search and groups is not None else {}
        started = time.perf_counter()
        estimator.fit(points, labels, **given, **grouping)
        if needs_probabilities(self.options.metrics) and not hasattr(estimator, "predict_proba"):
            from sklearn.calibration import CalibratedClassifierCV

            folds = _splitter(probability_folds(train, self.options.seed, groups))
            best = getattr(estimator, "best_estimator_", estimator)
            calibrated = CalibratedClassifierCV(best, cv=folds, ensemble=False)
            estimator.calibrated_ = calibrated.fit(points, labels, **given)
        return estimator, time.perf_counter() - started

    def _in_search(self, estimator: Any, part: Splits, used: Array) -> Any:
        """Put the estimator in a search by the folds and the score that `--tune` would use."""
        from sklearn.model_selection import GridSearchCV

        folds = _splitter(self.inner.held_out(part.train, part.groups, used))
        usual = "neg_root_mean_squared_error" if self.task == "regression" else "accuracy"
        scoring = next((e for e in self.options.metrics if not needs_probabilities([e])), usual)
        return GridSearchCV(estimator, dict(self.grid), scoring=scoring, cv=folds)

    def _predicted(
        self, estimator: Any, data: Dataset, train: Dataset, is_graded: bool = True
    ) -> tuple[HeldOut, float]:
        """Predict some data's rows, and time that. Unless `is_graded`, the predictions stand in for
        the decisions."""
        points, truth, used = _arrays(data, train)
        started, parts = time.perf_counter(), []
        for first in range(0, points.shape[0], _BATCH):
            progress.report("predicting", first / points.shape[0])
            parts.append(estimator.predict(points[first : first + _BATCH]))
        seconds, predicted = time.perf_counter() - started, np.concatenate(parts)
        decisions, chances = None, None
        if coding := train.schema.coding:
            labels = self._labels(train)
            found = _positions(predicted, labels)
            predicted = 2.0 * found - 1 if coding.binary else found + 1.0
            if is_graded:
                decisions, chances = _graded(estimator, points, labels, coding.binary)
        elif is_graded and self.task == "outlier":
            decisions = estimator.decision_function(points)
        decisions = predicted if decisions is None else decisions
        rows = data.numbered(np.flatnonzero(used))
        return HeldOut(rows, truth, predicted, decisions, chances), seconds

    def _scores(self, held: HeldOut, data: Dataset, named: bool = True) -> Scores:
        found = score(self.task, held.predicted, held.truth, len(data.schema.classes))
        return (
            with_metrics(found, held, self.task, data, self.options.metrics)[0] if named else found
        )


@contextmanager
def _recorded() -> Iterator[list[str]]:
    """Turn what an estimator raises into an `SvmError`, and collect its warnings."""
    told: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            yield told
        except (ValueError, TypeError, AttributeError) as error:
            raise SvmError(_first_line(error)) from None
    told += dict.fromkeys(_first_line(e.message) for e in caught if e.category is not FutureWarning)


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0].rstrip(".:")


def _chosen(estimator: Any) -> dict[str, Any] | None:
    """Give the parameters that a search chose, as numbers or else as text."""
    found = getattr(estimator, "best_params_", {}).items()
    return {k: v if isinstance(v, int | float | np.number) else str(v) for k, v in found} or None


def _splitter(held_out: Sequence[Array]) -> Any:
    """Make the splitter of these folds, among just the rows that they hold."""
    from sklearn.model_selection import PredefinedSplit

    numbers = np.repeat(range(len(held_out)), [*map(len, held_out)])
    return PredefinedSplit(numbers[np.argsort(np.concatenate(held_out))])


def _positions(found: Array, labels: Array) -> Array:
    return np.argmax(found[:, None] == labels, axis=1)


def _graded(estimator: Any, points: Any, labels: Array, binary: bool) -> tuple[Any, Any]:
    """Give a classifier's decisions and probabilities, in the order of these labels, where it has
    them. A class that it never saw gets the least. Decisions for pairs of classes are no use."""
    seen, shape = _positions(estimator.classes_, labels), (points.shape[0], len(labels))
    source, decisions, chances = getattr(estimator, "calibrated_", estimator), None, None
    if hasattr(source, "predict_proba"):
        decisions = chances = np.zeros(shape)
        chances[:, seen] = source.predict_proba(points)
    settings = (each for each in estimator.get_params().values() if isinstance(each, str))
    if hasattr(estimator, "decision_function") and (binary or "ovo" not in settings):
        own = estimator.decision_function(points)
        own = np.column_stack([-own, own]) / 2 if own.ndim == 1 else own
        decisions = np.full(shape, own.min() - 1)
        decisions[:, seen] = own
    if binary and decisions is not None:
        decisions = decisions[:, 1] - decisions[:, 0]
    return decisions, chances


def _weights(data: Dataset) -> Array | None:
    """Return each row's weight: that of the options, times any that a model reads as data."""
    given = [e for e in (total_weights(data), data.arrays.get(SAMPLE_WEIGHT)) if e is not None]
    return np.prod(given, axis=0) if given else None


def _arrays(data: Dataset, train: Dataset) -> tuple[Any, Any, Array]:
    """Give the rows that have labels, those labels, and a mark for each such row. The rows are
    stored as the training rows are, and with no shift, which changes no distance."""
    fitted, points = (each.arrays[data.features or ""] for each in (train, data))
    labels = data.arrays.get(train.schema.request.target or "")
    if isinstance(fitted, np.ndarray):
        points = as_dense(points)
    else:  # LIBSVM takes no wider positions.
        points = sparse.csr_array(unshifted(fitted, points)[0][1])
        positions = points.indices.astype(np.int32), points.indptr.astype(np.int32)
        points = sparse.csr_array((points.data, *positions), shape=points.shape)
    if train.schema.request.unlabelled and labels is not None and labels.any():
        return points[labels != 0], labels[labels != 0], labels != 0
    return points, labels, np.ones(points.shape[0], dtype=bool)


def baseline_trial(
    source: Baseline,
    models: Sequence[Model],
    splits: Mapping[Request, Splits],
    how: FitOptions,
    tuned: Sweep,
    inner: CrossValidation,
) -> BaselineTrial:
    """Make a baseline's trial, on the data of the first model that has its task, and with those of
    the metrics that apply to it. `tuned` and `inner` are the study's own values and folds."""
    model, task = _like(source, models, splits)
    own, applying = splits[model.request], []
    for metric in how.metrics:
        with suppress(SvmError):
            check_metric(metric, scored_as(task, own.test), len(own.train.schema.classes))
            applying.append(metric)
    estimator, method, params = source.estimator(task, _arrays(own.train, own.train)[0].shape[0])
    if _weights(own.train) is not None and not weight_keyword(estimator):
        message = f"the baseline {source.name} cannot take weights"
        raise SvmError(message, help="leave it out, or use one that can, such as svc")
    grid: Sweep = {}
    if source.kind == TUNED:
        free = estimator.get_params().keys() - source.settings.keys()
        free -= {"gamma"} if estimator.kernel == "linear" else set()
        grid = {n: e for n, e in tuned.items() if n in free} or {n: GRID[n] for n in free & {*GRID}}
        method += f", and {joined(sorted(grid))} tuned by {inner.folds} folds" if grid else ""
    about = source.name, model, "scikit-learn", replace(how, metrics=tuple(applying)), params
    return BaselineTrial(
        *about, {}, baseline=method, source=source, task=task, grid=grid, inner=inner
    )


def _like(
    source: Baseline, models: Sequence[Model], splits: Mapping[Request, Splits]
) -> tuple[Model, Task]:
    """Find the first model that does what the baseline does, and name its task."""
    from sklearn.utils import get_tags

    has_tags = hasattr(source.kind, "__sklearn_tags__")
    kind = get_tags(source.kind).estimator_type if has_tags else ""
    does, tasks = _KINDS.get(kind, ("predicts labels", ("binary", "multiclass", "regression")))
    for model in models:
        request, task = model.request, task_on(model.program, splits[model.request].train.schema)
        has_rows = request.matrix and not request.matrix.optional
        if task and task in tasks and has_rows and (request.label or task == "outlier"):
            return model, task
    subject = f"the baseline {source.name}" if kind else "a baseline"
    message = f"{subject} {does} from features, and none of the models does"
    raise SvmError(message, help="leave out --baseline")


_KINDS = {
    "classifier": ("predicts classes", ("binary", "multiclass")),
    "regressor": ("predicts numbers", ("regression",)),
    "outlier_detector": ("finds outliers", ("outlier",)),
}
"""For each of scikit-learn's types of estimator, what it does, and the tasks that are the same."""
