"""Runs as rows of unrounded values, for a data frame or a CSV file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from svmdsl.report.spreadsheet import csv_text
from svmdsl.results import Fit, Result, Scores, Validation
from svmdsl.study import Baseline, Run, Study

if TYPE_CHECKING:
    from pandas import DataFrame

Row = dict[str, Any]

_SCORES = ("accuracy", "rmse", "r2", "outlier_share")
_ALWAYS = {"model", "solver", "status", "objective", "margin", "inverse_norm", "support"}
_COUNTS = ("support", "cv_failed_folds", "hyperplane")
_WORDS = ("model", "solver", "status", "reason")


def of_solution(solution: Result) -> DataFrame:
    run = Run(solution.model, solution, solution.solver, {})
    return _frame(*_laid_out([_of_run(run)], [solution.params]))


def of_study(study: Study) -> DataFrame:
    return _frame(*_study_rows(study))


def as_csv(study: Study) -> str:
    return csv_text(*_study_rows(study))


def _frame(headings: list[str], rows: list[list[Any]]) -> DataFrame:
    from pandas import DataFrame

    kinds = {h: "Int64" if h in _COUNTS else float for h in headings if h not in _WORDS}
    return DataFrame(rows, columns=headings).astype(kinds)


def _study_rows(study: Study) -> tuple[list[str], list[list[Any]]]:
    rows = [_of_run(run) for run in study.runs]
    for run, row in zip(study.runs, rows, strict=True):
        if (plane := study.plane_of.get(run)) is not None:
            row |= {"hyperplane": plane + 1, "angle_to_first": study.angle(plane, 0)}
    rows += map(_of_baseline, study.baselines)
    return _laid_out(rows, [r.result.params for r in study.runs] + [{}] * len(study.baselines))


def _laid_out(rows: list[Row], params: list[Any]) -> tuple[list[str], list[list[Any]]]:
    """The parameters follow the model's name. A score that no row has gets no column."""
    known = list(dict.fromkeys(key for row in rows for key in row))
    filled = [k for k in known if k in _ALWAYS or any(row.get(k) is not None for row in rows)]
    names = list(dict.fromkeys(name for each in params for name in each))
    titles = [f"param {name}" if name in known else name for name in names]
    return ["model", *titles, *filled[1:]], [
        [row["model"], *map(own.get, names), *map(row.get, filled[1:])]
        for row, own in zip(rows, params, strict=True)
    ]


def _of_run(run: Run) -> Row:
    found = run.result
    fit = found.fit or Fit()
    return {
        "model": found.model,
        "solver": found.solver,
        "status": run.status,
        "objective": found.objective,
        "margin": fit.margin,
        "inverse_norm": fit.inverse_norm,
        "support": None if fit.support is None else len(fit.support),
        **_scores(fit.train, fit.test, found.cv),
        "hyperplane": None,
        "angle_to_first": None,
        "fit_seconds": sum(found.seconds.values()) or None,
        "predict_seconds": run.predict_seconds,
        "reason": found.reason,
    }


def _of_baseline(baseline: Baseline) -> Row:
    return {
        "model": baseline.name,
        "solver": "scikit-learn",
        "status": "baseline",
        **_scores(baseline.train, baseline.test, baseline.cv),
        "fit_seconds": baseline.fit_seconds,
        "predict_seconds": baseline.predict_seconds,
        "reason": baseline.reason,
    }


def _scores(train: Scores | None, test: Scores | None, cv: Validation | None) -> Row:
    row: Row = {}
    for score in _SCORES:
        spread = getattr(cv, score, None)
        row[f"train_{score}"] = getattr(train, score, None)
        row[f"test_{score}"] = getattr(test, score, None)
        row[f"cv_{score}"] = spread and spread.mean
        row[f"cv_{score}_std"] = spread and spread.std
    return row | {"cv_failed_folds": cv and len(cv.failed)}
