"""The columns of a study's rows. The text, the page, frames, CSV and JSON are written from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from svmdsl.language import tree
from svmdsl.language.tree import Task
from svmdsl.report import details
from svmdsl.report.text import duration, number, percent
from svmdsl.results import Fold, Scores, Spread, Validation
from svmdsl.results.named_metrics import BALANCED
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Row, Run, Study

DIGITS = 4
ANGLES = 100
"""In JSON, a run's angles are to this many of the first hyperplanes."""

Getter = Callable[[Row, Study], Any]
figure = partial(number, digits=DIGITS)


@dataclass(frozen=True)
class ReportColumn:
    """`value` is None where it does not apply. Text and frames omit a column that no row fills."""

    name: str
    """In a frame, a CSV file or JSON."""
    value: Getter
    heading: str | None = None
    """In the text and the page, which show it only if it has one."""
    show: Callable[[Any], str] = str
    """A column that is shown as it is holds words, and is set to the left."""
    meaning: str | None = None
    """For the page's legend."""
    dtype: Any = None
    """In a frame. Frames and CSV files hold it only if it has one."""
    json: bool = False
    always: bool = False
    """A frame keeps it though it is empty."""
    key: bool = False
    """It says which row this is."""
    parameter: bool = False
    """Its name is the user's, and may be another column's too."""
    of_solve: bool = False
    """It stays in the first part of a text table that has to be split."""
    relative: bool = False
    """It belongs to a study, and not to a result on its own."""


@dataclass(frozen=True)
class MetricColumns:
    """A metric on the training rows, the test rows and the folds."""

    name: str
    heading: str
    show: Callable[[float | None], str]
    meaning: str
    tasks: tuple[Task, ...] = ()
    """Those for which it is the chief metric, unless the model has a score."""
    key: str | None = None
    """Its name in `Scores.metrics`, if it is there and is no field."""

    @staticmethod
    def named(key: str) -> MetricColumns:
        name = f"score_{key}" if any(key == each.name for each in METRICS) else key
        return MetricColumns(name, name, figure, f"The model's score {key}", key=key)

    @staticmethod
    def asked(key: str) -> MetricColumns:
        """One of scikit-learn's."""
        if key == BALANCED:
            return MetricColumns(key, "balanced", percent, "Balanced accuracy", key=key)
        return MetricColumns(key, key, figure, f"The metric {key}", key=key)

    def is_chief(self, row: Row) -> bool:
        if not row.metrics:
            return row.task in self.tasks
        is_own = row.metrics[0] in _own_scores(row)
        return row.metrics[0] == (self.key if is_own else self.key or self.name)

    def of_scores(self, scores: Scores | None) -> float | None:
        if scores is None:
            return None
        return scores.metrics.get(self.key) if self.key else getattr(scores, self.name)

    def of_folds(self, cv: Validation | None) -> Spread | None:
        if cv is None:
            return None
        return cv.metrics.get(self.key) if self.key else cv.spread(self.name)

    def columns(self) -> Iterator[ReportColumn]:
        name, heading = self.name, self.heading
        test, cv = (f"{part} {heading}".removesuffix(" accuracy") for part in ("test", "cv"))
        for part, title, rows in (("train", heading, "training"), ("test", test, "test")):
            meaning = f"{self.meaning} on the {rows} rows."
            value = partial(self._score, part)
            yield ReportColumn(f"{part}_{name}", value, title, self.show, meaning, float)
        meaning = f"{self.meaning} on held-out folds, as mean ± standard deviation."
        yield ReportColumn(f"cv_{name}", self._folds, cv, self.show_folds, meaning)
        yield ReportColumn(f"cv_{name}", partial(self._spread, "mean"), dtype=float)
        yield ReportColumn(f"cv_{name}_std", partial(self._spread, "std"), dtype=float)

    def of_fold(self, fold: Fold) -> str:
        return self.show(self.of_scores(fold.scores)) if fold.scores else str(fold.status)

    def _score(self, part: str, row: Row, _: Study) -> float | None:
        return self.of_scores(getattr(row, part))

    def _spread(self, part: str, row: Row, _: Study) -> float | None:
        return getattr(self.of_folds(row.cv), part, None)

    def _folds(self, row: Row, _: Study) -> Spread | str | None:
        if row.cv and row.cv.failed and self.is_chief(row):
            failed = sum(row.cv.folds[k - 1].status != UNFINISHED for k in row.cv.failed)
            return f"{failed}/{len(row.cv.folds)} failed" if failed else UNFINISHED
        return self.of_folds(row.cv)

    def show_folds(self, found: Spread | str) -> str:
        if isinstance(found, str):
            return found
        std = f"{100 * found.std:4.1f}" if self.show is percent else f" {number(found.std, 2)}"
        return f"{self.show(found.mean)} ±{std}"


METRICS = (
    MetricColumns(
        "accuracy", "accuracy", percent, "Accuracy", ("binary", "multiclass", "multilabel")
    ),
    MetricColumns("rmse", "RMSE", figure, "Root mean squared error", ("regression",)),
    MetricColumns("r2", "R²", figure, "Share of the labels' variance that is explained"),
    MetricColumns("outlier_share", "outliers", percent, "Share of outliers", ("outlier",)),
)


def metrics(study: Study) -> list[MetricColumns]:
    """Those that were asked for, the models' own, and then those of the tasks."""
    own = {name: MetricColumns.named(name) for run in study.runs for name in _own_scores(run)}
    usual = {each.name: each for each in METRICS}
    asked = (name for row in study.rows for name in row.metrics)
    first = (own.get(name) or usual.get(name) or MetricColumns.asked(name) for name in asked)
    return [*dict.fromkeys([*first, *own.values(), *METRICS, MetricColumns.asked(BALANCED)])]


def ranking_metric(study: Study) -> MetricColumns:
    assert study.criterion is not None
    name, is_named = study.criterion.name, study.criterion.is_named
    found = (each for each in metrics(study) if name == (is_named and each.key or each.name))
    return next(found, MetricColumns.asked(name))


def _own_scores(row: Row) -> list[str]:
    return [s.name for s in row.result.program.all(tree.Score)] if isinstance(row, Run) else []


def _of_row(name: str) -> Getter:
    return lambda row, _: getattr(row, name)


def _of_result(name: str, baseline: Callable[[Any], Any] = lambda _: None) -> Getter:
    return lambda row, _: getattr(row.result, name) if isinstance(row, Run) else baseline(row)


def _of_run(value: Callable[[Run, Study], Any]) -> Getter:
    return lambda row, study: value(row, study) if isinstance(row, Run) else None


def _of_fit(name: str) -> Getter:
    return _of_run(lambda run, _: getattr(run.result.fit, name, None))


def _solver_if_several(run: Run, study: Study) -> str | None:
    answered = run.result.solver
    if len(study.solvers_asked) > 1:
        return answered if run.solver == answered else f"{run.solver}: {answered}"
    return answered if len(study.solvers_used) > 1 else None


def _parameter(name: str, study: Study) -> ReportColumn:
    """Text shows only those that vary."""
    heading = name if any(name in run.varied for run in study.runs) else None
    value = _of_run(lambda run, _: run.result.params.get(name))
    return ReportColumn(
        name, value, heading, partial(number, digits=15), dtype=float, key=True, parameter=True
    )


def _support(run: Run, _: Study) -> int | None:
    fit = run.result.fit
    return None if fit is None or fit.support is None else len(fit.support)


def _of_hyperplane(value: Callable[[int, Study], Any]) -> Getter:
    return lambda row, study: value(study.plane_of[row], study) if row in study.plane_of else None


def _function(run: Run, study: Study) -> int | None:
    return next((k for k, group in enumerate(study.functions, 1) if run in group), None)


def _match(run: Run, _: Study) -> dict[str, Any] | None:
    keys = ("target", "parameter", "found", "distance")
    return {key: getattr(run.match, key) for key in keys} if run.match else None


def _best(row: Row, study: Study) -> bool | None:
    return row in study.marked if study.wants_best else None


def _rank(row: Row, study: Study) -> float | None:
    ranks = study.ranking.ranks if study.ranking and study.is_ranked else {}
    return ranks.get(row.dataset or "", {}).get(row.label)


def _angles(plane: int, study: Study) -> list[float | None]:
    return [study.angle(plane, other) for other in range(min(len(study.hyperplanes), ANGLES))]


_figure = partial(ReportColumn, show=figure, dtype=float, always=True, of_solve=True)
_seconds = partial(ReportColumn, show=duration, dtype=float, json=True)
_json = partial(ReportColumn, json=True)
_relative = partial(ReportColumn, json=True, relative=True)


def columns(study: Study) -> Iterator[ReportColumn]:
    """In the order in which they are shown. A name comes twice where its views differ."""
    model = _of_result("model", lambda baseline: baseline.label)
    yield ReportColumn("dataset", _of_row("dataset"), "data", dtype=str, key=True)
    yield _json("dataset", details.name_of_data)
    yield _json("model", model, "model", dtype=str, always=True, key=True)
    yield _json("kernel", _of_result("kernel"), "kernel", dtype=str, key=True)
    for name in dict.fromkeys(name for run in study.runs for name in run.result.params):
        yield _parameter(name, study)
    target = _of_run(lambda r, _: r.match.target if r.match and r.match.among_several else None)
    yield ReportColumn("matched_to", target, "for", dtype=str, key=True)
    yield ReportColumn("solver", _of_run(_solver_if_several), "solver", key=True)
    yield _json("solver", _of_result("solver", lambda _: "scikit-learn"), dtype=str, always=True)
    yield _json("params", _of_result("params", lambda baseline: baseline.params))
    yield _json("data", details.of_data)
    yield _json("status", _of_result("status"))
    yield _figure("status", _of_row("status"), "status", show=str, dtype=str)
    meaning = "The model's own. Different formulations' objectives are not comparable."
    yield _figure("objective", _of_result("objective"), "objective", meaning=meaning, json=True)
    meaning = "The worst signed distance of a training row from the hyperplane. "
    meaning += (
        "It is negative when a row is on the wrong side. With a kernel, it is in the feature space."
    )
    yield _figure("margin", _of_fit("margin"), "margin", meaning=meaning)
    banded = any(run.result.fit and run.result.fit.has_own_band for run in study.runs)
    textbook, band = (None, "band") if banded else ("1/‖w‖", None)
    meaning = "The margin that textbooks draw for a soft margin."
    yield _figure("inverse_norm", _of_fit("inverse_norm"), textbook, meaning=meaning)
    meaning = "Half the distance between the model's own margin lines, as its picture draws them."
    yield _figure("half_width", _of_fit("half_width"), band, meaning=meaning, always=False)
    meaning = "The number of rows whose constraint is tight or uses its slack, "
    meaning += "or in a dual model that have weight in the decision."
    yield _figure(
        "support", _of_run(_support), "support", show="{:d}".format, meaning=meaning, dtype="Int64"
    )
    for metric in metrics(study):
        yield from metric.columns()
    yield ReportColumn("cv_failed_folds", lambda r, _: r.cv and len(r.cv.failed), dtype="Int64")
    yield _json("warnings", _of_result("warnings", lambda _: ()))
    for name in ("bound", "bound_source", "violation", "conflict", "overlap", "ray", "stages"):
        yield _json(name, _of_result(name))
    yield _json("variables", _of_run(lambda run, _: run.result.variables or None))
    yield _json("norms", _of_run(lambda run, _: run.result.norms or None))
    yield _json("duals", _of_run(lambda run, _: run.result.duals or None))
    yield _json("pairs", _of_run(details.of_pairs))
    yield _json("fit", details.of_fit)
    yield _json("cv", details.of_folds)
    yield _json("seconds", _of_result("seconds", details.seconds_of_baseline))
    yield _relative("name", _of_row("name"))
    yield _relative("best", _best, dtype=bool)
    yield _relative("rank", _rank, dtype=float)
    yield _relative("ranking", details.of_ranking)
    yield _relative("tuned", _of_run(lambda run, _: run.tuned or None))
    yield _relative("baseline", lambda row, _: not isinstance(row, Run))
    yield _relative("refused", _of_result("refused", lambda _: False))
    yield _relative("hyperplane", _of_hyperplane(lambda plane, _: plane + 1), dtype="Int64")
    yield _relative("function", _of_run(_function))
    yield _relative("match", _of_run(_match))
    yield _relative("limit", _of_run(lambda run, _: run.limit and asdict(run.limit)))
    yield _relative("angles", _of_hyperplane(_angles))
    to_first = _of_hyperplane(lambda plane, _: study.angle(plane, 0))
    yield _relative("angle_to_first", to_first, dtype=float, json=False)
    yield _relative("disagreement", _of_run(lambda run, _: study.disagreements.get(run.stem)))
    heading = "fit" if study.baselines else "time"
    meaning = "The time to fit. For a model, that is compiling, solving and checking."
    yield _seconds("fit_seconds", _of_row("fit_seconds"), heading, meaning=meaning)
    meaning = "The time to predict the test rows, or the training rows if there are none."
    yield _seconds("predict_seconds", _of_row("predict_seconds"), "predict", meaning=meaning)
    yield _json("reason", _of_result("reason", lambda baseline: baseline.reason), dtype=str)
