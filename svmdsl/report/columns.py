"""The columns of a study's table. The text, the page, frames and CSV are written from them."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from svmdsl.language.tree import Task
from svmdsl.report.scores import scored_classes
from svmdsl.report.text import duration, number, percent
from svmdsl.results.named_metrics import BALANCED
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Run, Study
from svmdsl.study.criterion import Criterion
from svmdsl.wording import listing

figure = partial(number, digits=4)
_SHARES = re.compile(r"(f1|precision|recall|jaccard|roc_auc|average_precision)(_\w+)?")
_TITLES = {"balanced": "balanced accuracy", "outliers": "share of outliers"}


@dataclass(frozen=True)
class Column:
    """One figure of a row, and the views that show it. `value` gives None where it does not apply.
    Text and frames omit a column that no row fills."""

    name: str | None
    """The name in a frame or a CSV file, which hold only columns that have one."""
    heading: str | None
    """The heading in the text and the page, which show only columns that have one."""
    value: Callable[[Run], Any]
    show: Callable[[Any], str] = str
    """The function that writes a value. With `str`, the column holds words and is set left."""
    meaning: str | None = None
    """The explanation in the page's legend."""
    dtype: Any = None
    """The type in a frame. Pandas chooses that of text, which depends on its version."""
    always: bool = False
    """Whether a frame keeps the column when it is empty."""
    key: bool = False
    """Whether the column says which row this is."""
    parameter: bool = False
    """Whether the name is a parameter's, which the user chose and another column may have too."""
    of_solve: bool = False
    """Whether the column stays in the first part of a text table that has to be split."""


@dataclass(frozen=True)
class MetricColumns:
    """A metric on the training rows, the test rows and the folds."""

    name: str
    heading: str
    show: Callable[[float | None], str]
    meaning: str
    tasks: tuple[Task, ...] = ()
    """The tasks for which this is the chief metric, unless the model has a score."""
    key: str | None = None
    """The metric's name in `Scores.metrics`, unless it is a field of `Scores`."""
    is_own: bool = False
    """Whether the metric is a model's own score."""

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.key or self.name, bool(self.key))

    @property
    def title(self) -> str:
        """The metric's name in a sentence or on an axis, where there is more room."""
        return _TITLES.get(self.heading, self.heading)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value that the metric can have, as far as they are known."""
        is_share = self.show is percent or (_SHARES.fullmatch(self.name) and not self.is_own)
        return (0, 1) if is_share else (0 if self.name == "rmse" else -math.inf, math.inf)

    def is_chief(self, row: Run) -> bool:
        if not row.metrics:
            return row.task in self.tasks
        first = row.metrics[0]
        return first == (self.key if first in row.own_scores else self.criterion.name)

    def columns(self) -> Iterator[Column]:
        name, heading, score = self.name, self.heading, self.criterion
        test, cv = (f"{part} {heading}".removesuffix(" accuracy") for part in ("test", "cv"))
        scored = partial(Column, show=self.show, dtype=float)
        meaning = f"{self.meaning} on the training rows."
        yield scored(f"train_{name}", heading, lambda r: score.of_scores(r.train), meaning=meaning)
        meaning = f"{self.meaning} on the test rows."
        yield scored(f"test_{name}", test, lambda r: score.of_scores(r.test), meaning=meaning)
        meaning = f"{self.meaning} on held-out rows. After ± is its deviation over the folds."
        yield Column(None, cv, self.over_folds, format, meaning)
        yield scored(f"cv_{name}", None, lambda r: getattr(score.of_folds(r.cv), "mean", None))
        yield scored(f"cv_{name}_std", None, lambda r: getattr(score.of_folds(r.cv), "std", None))

    def over_folds(self, row: Run) -> str | None:
        """Write the mean and the deviation over the folds, or how many folds failed."""
        if found := self.criterion.of_folds(row.cv):
            if found.std is None:
                return self.show(found.mean)
            std = f"{100 * found.std:4.1f}" if self.show is percent else f" {number(found.std, 2)}"
            return f"{self.show(found.mean)} ±{std}"
        if row.cv and row.cv.failed and self.is_chief(row):
            failed = sum(row.cv.folds[k - 1].status != UNFINISHED for k in row.cv.failed)
            return f"{failed}/{len(row.cv.folds)} failed" if failed else UNFINISHED
        return None


_CLASSIFYING: tuple[Task, ...] = ("binary", "multiclass", "multilabel")
_USUAL = (
    MetricColumns("accuracy", "accuracy", percent, "Accuracy", _CLASSIFYING),
    MetricColumns("rmse", "RMSE", figure, "Root mean squared error", ("regression",)),
    MetricColumns("r2", "R²", figure, "Share of the labels' variance that is explained"),
    MetricColumns("outlier_share", "outliers", percent, "Share of outliers", ("outlier",)),
    MetricColumns(BALANCED, "balanced", percent, "Balanced accuracy", key=BALANCED),
)
METRICS = {each.name: each for each in _USUAL}


def metrics(study: Study) -> list[MetricColumns]:
    """List the metrics that were asked for, the models' own scores, and then the usual metrics."""
    asked = (name for row in study.rows for name in row.metrics)
    names = dict.fromkeys([*asked, *(name for run in study.runs for name in run.own_scores)])
    return [*dict.fromkeys([*(_named(name, study) for name in names), *METRICS.values()])]


def ranking_metric(study: Study) -> MetricColumns:
    """Give the columns of the score by which the study's runs are ranked."""
    score = study.criterion
    assert score is not None
    return _named(score.name, study) if score.is_named else METRICS[score.name]


def _named(key: str, study: Study) -> MetricColumns:
    """Describe a model's own score, a usual metric, or one of scikit-learn's scorers. If that
    scores one class, the heading names it."""
    if any(key in run.own_scores for run in study.runs):
        name = f"score_{key}" if key in METRICS else key
        return MetricColumns(name, name, figure, f"The model's score {key}", (), key, True)
    classes = dict.fromkeys(filter(None, (one_class_metrics(r).get(key) for r in study.runs)))
    heading = f"{key} ({listing(classes, 3)})" if classes else key
    return METRICS.get(key) or MetricColumns(key, heading, figure, f"The metric {heading}", key=key)


def one_class_metrics(run: Run) -> dict[str, str]:
    """Map each of a run's metrics that scores a single class to the name of that class."""
    scored = scored_classes(run.result.program, run.result.data.schema.classes)
    return {name: scored[name] for name in run.metrics if name in scored}


def _at(*names: str) -> Callable[[Any], Any]:
    """Follow some attributes from a row. It gives None if one is missing, as a run's fit may be."""
    return lambda row: reduce(lambda held, name: getattr(held, name, None), names, row)


def _keys(study: Study) -> Iterator[Column]:
    """Give the columns that say which row is which."""

    def solver_if_several(run: Run) -> str | None:
        answered = None if run.baseline else run.result.solver
        if answered and len(study.solvers_asked) > 1:
            return answered if run.solver == answered else f"{run.solver}: {answered}"
        return answered if len(study.solvers_used) > 1 else None

    def setting(name: str, run: Run) -> float | None:
        return None if run.baseline else run.result.params.get(name)

    def held(run: Run) -> str | None:
        return ", ".join(run.result.fixed.values) if run.result.fixed else None

    def target(run: Run) -> str | None:
        return run.match.target if run.match and run.match.among_several else None

    yield Column("dataset", "data", _at("dataset"), key=True)
    yield Column("model", "model", _at("result", "model"), always=True, key=True)
    yield Column("kernel", "kernel", _at("result", "kernel"), key=True)
    yield Column("fixed", "fixed", held, key=True)
    for name, texts in study.texts.items():
        heading = name if any(name in run.varied for run in study.runs) else None
        value = partial(setting, name)
        yield Column(name, heading, value, texts.__getitem__, dtype=float, key=True, parameter=True)
    yield Column("matched_to", "for", target, key=True)
    yield Column(None, "solver", solver_if_several, key=True)
    yield Column("solver", None, _at("result", "solver"), always=True)


def _of_solve(study: Study) -> Iterator[Column]:
    """Give the columns of what a solve found, whatever its predictions."""
    column = partial(Column, show=figure, dtype=float, always=True, of_solve=True)
    of_fit = partial(_at, "result", "fit")
    yield column("status", "status", _at("status"), show=str, dtype=None)
    meaning = "The model's own. Different formulations' objectives are not comparable."
    yield column("objective", "objective", _at("result", "objective"), meaning=meaning)
    meaning = "The worst signed distance of a training row from the hyperplane. "
    meaning += "It is negative when a row is on the wrong side. "
    meaning += "With a kernel, it is in the feature space."
    yield column("margin", "margin", of_fit("margin"), meaning=meaning)
    banded = any(run.result.fit and run.result.fit.has_own_band for run in study.runs)
    textbook, band = (None, "band") if banded else ("1/‖w‖", None)
    meaning = "The distance from the boundary to where the decision is 1."
    yield column("inverse_norm", textbook, of_fit("inverse_norm"), meaning=meaning)
    meaning = "The distance from the boundary to each edge of the band, as its picture draws them."
    yield column("half_width", band, of_fit("half_width"), meaning=meaning, always=False)
    meaning = "The number of rows whose constraint is tight or uses its slack, "
    meaning += "or in a dual model that have weight in the decision."
    support = of_fit("support", "size")
    yield column("support", "support", support, show=format, meaning=meaning, dtype="Int64")


def columns(study: Study, alone: bool = False) -> Iterator[Column]:
    """Give the columns in the order in which they are shown. `alone` leaves out how each row stands
    to the others."""
    yield from _keys(study)
    yield from _of_solve(study)
    for metric in metrics(study):
        yield from metric.columns()
    yield Column("scored_class", None, lambda r: next(iter(one_class_metrics(r).values()), None))
    yield Column("cv_failed_folds", None, lambda r: r.cv and len(r.cv.failed), dtype="Int64")
    if not alone:
        yield Column("best", None, study.is_best, dtype=bool)
        yield Column("rank", None, study.rank, dtype=float)
        yield Column("hyperplane", None, study.plane_of.get, dtype="Int64")
        first = next(iter(study.plane_of), None)
        yield Column("angle_to_first", None, lambda r: first and study.angle(r, first), dtype=float)
    heading = "fit" if study.baselines else "time"
    meaning = "The time to fit. For a model, that is compiling, solving and checking."
    yield Column("fit_seconds", heading, _at("fit_seconds"), duration, meaning, float)
    meaning = "The time to predict the test rows, or the training rows if there are none."
    yield Column("predict_seconds", "predict", _at("predict_seconds"), duration, meaning, float)
    yield Column("reason", None, _at("result", "reason"))
