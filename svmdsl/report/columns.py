"""The columns of a study's rows. The text, the page, frames, CSV and JSON are written from them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from svmdsl.language import tree
from svmdsl.language.tree import Task
from svmdsl.report import details
from svmdsl.report.scores import scored_classes
from svmdsl.report.text import duration, number, percent
from svmdsl.results.named_metrics import BALANCED
from svmdsl.results.validation import UNFINISHED
from svmdsl.study import Row, Run, Study
from svmdsl.study.criterion import Criterion
from svmdsl.wording import listing

DIGITS = 4
ANGLES = 100
"""In JSON, a run's angles are to this many of the first hyperplanes."""

Getter = Callable[[Row, Study], Any]
figure = partial(number, digits=DIGITS)


@dataclass(frozen=True)
class ReportColumn:
    """One figure of a row, and the views that show it. `value` gives None where it does not apply.
    Text and frames omit a column that no row fills."""

    name: str
    """The column's name in a frame, a CSV file or JSON."""
    value: Getter
    heading: str | None = None
    """The heading in the text and the page, which show only columns that have one."""
    show: Callable[[Any], str] = str
    """A column that is shown as it is holds words, and is set to the left."""
    meaning: str | None = None
    """The explanation in the page's legend."""
    dtype: Any = None
    """The type in a frame. Frames and CSV files hold only columns that have one."""
    json: bool = False
    always: bool = False
    """Whether a frame keeps the column when it is empty."""
    key: bool = False
    """Whether the column says which row this is."""
    parameter: bool = False
    """Whether the name is a parameter's, which the user chose and another column may have too."""
    of_solve: bool = False
    """Whether the column stays in the first part of a text table that has to be split."""
    relative: bool = False
    """Whether the column belongs to a study, and not to a result on its own."""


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

    def is_chief(self, row: Row) -> bool:
        if not row.metrics:
            return row.task in self.tasks
        is_own = row.metrics[0] in _own_scores(row)
        return row.metrics[0] == (self.key if is_own else self.key or self.name)

    def columns(self) -> Iterator[ReportColumn]:
        name, heading = self.name, self.heading
        test, cv = (f"{part} {heading}".removesuffix(" accuracy") for part in ("test", "cv"))
        for part, title, rows in (("train", heading, "training"), ("test", test, "test")):
            meaning = f"{self.meaning} on the {rows} rows."
            value = partial(self._score, part)
            yield ReportColumn(f"{part}_{name}", value, title, self.show, meaning, float)
        meaning = f"{self.meaning} on held-out folds, as mean ± standard deviation."
        yield ReportColumn(f"cv_{name}", lambda row, _: self.over_folds(row), cv, format, meaning)
        yield ReportColumn(f"cv_{name}", partial(self._spread, "mean"), dtype=float)
        yield ReportColumn(f"cv_{name}_std", partial(self._spread, "std"), dtype=float)

    def over_folds(self, row: Row) -> str | None:
        """Write the mean and the deviation over the folds, or how many folds failed."""
        if found := self.criterion.of_folds(row.cv):
            std = f"{100 * found.std:4.1f}" if self.show is percent else f" {number(found.std, 2)}"
            return f"{self.show(found.mean)} ±{std}"
        if row.cv and row.cv.failed and self.is_chief(row):
            failed = sum(row.cv.folds[k - 1].status != UNFINISHED for k in row.cv.failed)
            return f"{failed}/{len(row.cv.folds)} failed" if failed else UNFINISHED
        return None

    def _score(self, part: str, row: Row, _: Study) -> float | None:
        return self.criterion.of_scores(getattr(row, part))

    def _spread(self, part: str, row: Row, _: Study) -> float | None:
        return getattr(self.criterion.of_folds(row.cv), part, None)


_TITLES = {"balanced": "balanced accuracy", "outliers": "share of outliers"}


_CLASSIFYING: tuple[Task, ...] = ("binary", "multiclass", "multilabel")
METRICS = (
    MetricColumns("accuracy", "accuracy", percent, "Accuracy", _CLASSIFYING),
    MetricColumns("rmse", "RMSE", figure, "Root mean squared error", ("regression",)),
    MetricColumns("r2", "R²", figure, "Share of the labels' variance that is explained"),
    MetricColumns("outlier_share", "outliers", percent, "Share of outliers", ("outlier",)),
    MetricColumns(BALANCED, "balanced", percent, "Balanced accuracy", key=BALANCED),
)


def metrics(study: Study) -> list[MetricColumns]:
    """List the metrics that were asked for, the models' own scores, and then the usual metrics."""
    usual = {each.name: each for each in METRICS}
    own = {}
    for key in dict.fromkeys(name for run in study.runs for name in _own_scores(run)):
        name = f"score_{key}" if key in usual else key
        own[key] = MetricColumns(name, name, figure, f"The model's score {key}", (), key, True)
    asked = dict.fromkeys(name for row in study.rows for name in row.metrics)
    first = (own.get(name) or usual.get(name) or _scorer(name, study) for name in asked)
    return [*dict.fromkeys([*first, *own.values(), *METRICS])]


def _scorer(name: str, study: Study) -> MetricColumns:
    """Describe one of scikit-learn's scorers. If it scores one class, the heading names that."""
    classes = dict.fromkeys(filter(None, (one_class_metrics(r).get(name) for r in study.runs)))
    heading = f"{name} ({listing(classes, 3)})" if classes else name
    return MetricColumns(name, heading, figure, f"The metric {heading}", key=name)


def one_class_metrics(run: Run) -> dict[str, str]:
    """Map each of a run's metrics that scores a single class to the name of that class."""
    scored = scored_classes(run.result.program, run.result.data.schema.classes)
    return {name: scored[name] for name in run.metrics if name in scored}


def ranking_metric(study: Study) -> MetricColumns:
    assert study.criterion is not None
    name, is_named = study.criterion.name, study.criterion.is_named
    found = (each for each in metrics(study) if name == (is_named and each.key or each.name))
    return next(found, None) or _scorer(name, study)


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
    """Make a parameter's column, which the text shows only if the parameter varies."""
    heading = name if any(name in run.varied for run in study.runs) else None
    value, show = _of_run(lambda run, _: run.result.params.get(name)), study.texts[name].__getitem__
    return ReportColumn(name, value, heading, show, dtype=float, key=True, parameter=True)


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
    """Give the columns in the order in which they are shown. A name comes twice where its views
    differ."""
    model = _of_result("model", lambda baseline: baseline.label)
    yield ReportColumn("dataset", _of_row("dataset"), "data", dtype=str, key=True)
    yield _json("dataset", details.name_of_data)
    yield _json("model", model, "model", dtype=str, always=True, key=True)
    yield _json("kernel", _of_result("kernel"), "kernel", dtype=str, key=True)
    yield from (_parameter(name, study) for name in study.texts)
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
    meaning += "It is negative when a row is on the wrong side. "
    meaning += "With a kernel, it is in the feature space."
    yield _figure("margin", _of_fit("margin"), "margin", meaning=meaning)
    banded = any(run.result.fit and run.result.fit.has_own_band for run in study.runs)
    textbook, band = (None, "band") if banded else ("1/‖w‖", None)
    meaning = "The margin that textbooks draw for a soft margin."
    yield _figure("inverse_norm", _of_fit("inverse_norm"), textbook, meaning=meaning)
    meaning = "Half the distance between the model's own margin lines, as its picture draws them."
    yield _figure("half_width", _of_fit("half_width"), band, meaning=meaning, always=False)
    meaning = "The number of rows whose constraint is tight or uses its slack, "
    meaning += "or in a dual model that have weight in the decision."
    support = _of_run(_support)
    yield _figure("support", support, "support", show=format, meaning=meaning, dtype="Int64")
    for metric in metrics(study):
        yield from metric.columns()
    scored = _of_run(lambda run, _: next(iter(one_class_metrics(run).values()), None))
    yield ReportColumn("scored_class", scored, dtype=str)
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
