"""The metrics that users ask for by name: a model's own scores, and scikit-learn's."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.data import Schema
from svmdsl.data.cells import number
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.results.metrics import Scores, places
from svmdsl.wording import closest, listing

BALANCED = "balanced_accuracy"
COUNTED = ("accuracy", BALANCED)
"""The metrics that come from the confusion matrix, with no need of scikit-learn."""
_OF_VALUES = re.compile(r"r2|explained_variance|.*_(error|deviance)(_score)?")
_OF_PROBABILITIES = re.compile(r".*(log_loss|brier|roc_auc_ov).*")
_COMMON = ("accuracy", BALANCED, "f1", "f1_macro", "roc_auc", "r2", "neg_mean_absolute_error")
_OF_SEVERAL = {"roc_auc": "roc_auc_ovr", **{n: f"{n}_macro" for n in ("f1", "precision", "recall")}}


def listed_metrics(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """List the metrics that a user gave as one name or several, each once."""
    is_one = isinstance(given, str) or not (given is None or np.iterable(given))
    names = (given,) if is_one else tuple(given or ())
    if not all(isinstance(name, str) for name in names):
        raise SvmError("metrics are given by their names", help='as in metrics=["f1", "roc_auc"]')
    return tuple(dict.fromkeys(map(str, names)))


def needs_probabilities(names: Iterable[str], own: Collection[str] = ()) -> bool:
    """Whether any of these metrics reads probabilities. `own` are the model's scores."""
    return any(_OF_PROBABILITIES.fullmatch(name) for name in names if name not in own)


def with_unasked(names: Sequence[str], schema: Schema) -> tuple[str, ...]:
    """Add balanced accuracy to these metrics, if the classes are of very unequal size."""
    return tuple(dict.fromkeys([*names, *[BALANCED] * schema.unbalanced]))


def check_metric(name: str, task: Task | None, classes: int, own: Collection[str] = ()) -> None:
    """Refuse a metric that no fit of this kind could have. `own` are the model's scores."""
    if name in own or (name in COUNTED and task in ("binary", "multiclass")):
        return
    from svmdsl.results.scorers import NAMES

    if name not in NAMES:
        near = closest(name, [*own, *NAMES]) or closest(f"neg_{name}", NAMES)
        known = f"use one of scikit-learn's scorers or the model's: {listing([*own, *_COMMON], 12)}"
        fix = f"did you mean {near}?" if near else known
        raise SvmError(f"there is no metric {name}", help=fix)
    if task is None or task == "outlier":
        lacks = "no labels to be scored on" if task else "no decision"
        fix = "give labelled rows with --test, and their normal class with --positive"
        message = f"{name} scores predictions of labels, and the model has {lacks}"
        raise SvmError(message, help=task and fix)
    if _OF_VALUES.fullmatch(name):
        return
    if task == "multilabel" and needs_probabilities([name]):
        raise SvmError(f"{name} needs probabilities, which several labels a row do not have")
    if task == "regression":
        fix = "try r2 or neg_mean_absolute_error"
        raise SvmError(f"{name} is for classes, and the model is a regression", help=fix)
    try:
        _example(task, classes).value(name)
    except SvmError:
        kind = "several labels a row" if task == "multilabel" else f"{classes} classes"
        fix = f"try {_OF_SEVERAL.get(name, 'f1_macro')}"
        raise SvmError(f"{name} is not defined for {kind}", help=fix) from None


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a fit gives for some rows, beside their labels, both as codes."""

    task: Task
    classes: Sequence[str]
    truth: Array
    predicted: Array
    decisions: Array
    """The decision for each row. Among several classes, that is a score for each class."""
    probabilities: Array | None = None
    weights: Array | None = None

    def added_to(self, scores: Scores, names: Iterable[str]) -> tuple[Scores, list[str]]:
        """Add these metrics to the scores. Also return a sentence for each that has no value."""
        found, reasons = dict(scores.metrics), []
        for name in (name for name in names if name not in found):
            try:
                is_counted = name in COUNTED and scores.confusion and self.weights is None
                found[name] = counted(name, scores) if is_counted else self.value(name)
            except SvmError as error:
                found[name] = None
                reasons.append(f"{name} has no value: {error.message}")
        return replace(scores, metrics=found), reasons

    def value(self, name: str) -> float:
        """Work out a metric with scikit-learn. One for values takes the classes as numbers."""
        from svmdsl.results.scorers import Answers

        if self.task in ("regression", "multilabel"):
            answers = Answers(self.predicted, self.decisions, None, self.truth.shape[-1])
            return answers.value(name, self.truth, self.weights)
        kept, size = self.truth != 0, len(self.classes) or 2
        truth, predicted = (places(each[kept], self.task) for each in (self.truth, self.predicted))
        weights = None if self.weights is None else self.weights[kept]
        if _OF_VALUES.fullmatch(name):
            values = np.array([*map(number, self.classes)] or [-1, 1], dtype=float)
            values = values if np.isfinite(values).all() else np.arange(size) + 1.0
            return Answers(values[predicted]).value(name, values[truth], weights)
        decisions = self.decisions[kept]
        if decisions.shape[1:] == (2,):
            decisions = decisions[:, 1] - decisions[:, 0]
        probabilities = None if self.probabilities is None else self.probabilities[kept]
        return Answers(predicted, decisions, probabilities, size).value(name, truth, weights)


def counted(name: str, scores: Scores) -> float | None:
    """Work out accuracy or balanced accuracy from the confusion matrix."""
    if name != BALANCED:
        return scores.accuracy
    table = np.array(scores.confusion)
    sizes = table.sum(axis=1)
    return float(np.mean(table.diagonal()[sizes > 0] / sizes[sizes > 0]))


def _example(task: Task, classes: int) -> Outputs:
    """Make up a fit with right and wrong rows of every class, to try a metric on."""
    size = 3 if task == "multilabel" else max(2, min(classes, 3))
    truth = np.tile(np.arange(size), 3)
    predicted = np.concatenate([truth[size:], np.roll(truth[:size], 1)])
    scores, names = np.eye(size)[predicted], ["0", "1", "2"][:size]
    if task == "multilabel":
        return Outputs(task, names, np.eye(size)[truth], scores, scores)
    return Outputs("multiclass", names, truth + 1, predicted + 1, scores, (scores + 1) / (size + 1))
