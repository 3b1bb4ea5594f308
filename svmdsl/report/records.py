"""Results as the plain values that JSON holds. Every key is always there, as None if need be."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from svmdsl.data import Dataset
from svmdsl.report.plain import plain
from svmdsl.report.plans import Explanation
from svmdsl.results import Fit, Result, Validation
from svmdsl.study import Baseline, Run, Study

ANGLES = 100
"""A run's angles are to this many of the first hyperplanes."""


def of_result(result: Result) -> dict[str, Any]:
    return plain(
        {
            "model": result.model,
            "solver": result.solver,
            "params": result.params,
            "data": _data(result.data),
            "status": result.status,
            "reason": result.reason,
            "warnings": result.warnings,
            "objective": result.objective,
            "bound": result.bound,
            "bound_source": result.bound_source,
            "violation": result.violation,
            "variables": result.variables or None,
            "duals": result.duals or None,
            "conflict": result.conflict,
            "overlap": result.overlap,
            "ray": result.ray,
            "fit": result.fit and _fit(result.fit, result.cv),
            "cv": _validation(result.cv),
            "seconds": result.seconds,
        }
    )


def of_study(study: Study) -> list[dict[str, Any]]:
    """A record a run, then one a baseline with the same keys."""
    runs = [_of_run(run, study) for run in study.runs]
    return runs + [dict.fromkeys(runs[0]) | _of_baseline(each) for each in study.baselines]


def _of_run(run: Run, study: Study) -> dict[str, Any]:
    found, plane = run.result, study.plane_of.get(run)
    others = range(min(len(study.hyperplanes), ANGLES))
    return of_result(found) | {
        "name": run.name,
        "baseline": False,
        "refused": found.refused,
        "hyperplane": None if plane is None else plane + 1,
        "angles": None if plane is None else [study.angle(plane, other) for other in others],
        "disagreement": study.disagreements.get(run.stem),
        "fit_seconds": sum(found.seconds.values()),
        "predict_seconds": run.predict_seconds,
    }


def _of_baseline(baseline: Baseline) -> dict[str, Any]:
    return plain(
        {
            "model": baseline.name,
            "solver": "scikit-learn",
            "params": baseline.params,
            "data": _data(baseline.data),
            "reason": baseline.reason,
            "warnings": [],
            "fit": _fit(Fit(train=baseline.train, test=baseline.test), baseline.cv),
            "cv": _validation(baseline.cv),
            "seconds": {"compile": None, "solve": baseline.fit_seconds, "certify": None},
            "name": baseline.name,
            "baseline": True,
            "refused": False,
            "fit_seconds": baseline.fit_seconds,
            "predict_seconds": baseline.predict_seconds,
        }
    )


def _validation(cv: Validation | None) -> dict[str, Any] | None:
    parts = ("accuracy", "rmse", "r2", "outlier_share", "failed", "folds")
    return None if cv is None else {part: getattr(cv, part) for part in parts}


def of_explanation(found: Explanation) -> dict[str, Any]:
    record = {field.name: getattr(found, field.name) for field in fields(found)}
    if found.needs:
        return plain(record | dict.fromkeys(("params", "rewrites", "fallbacks", "otherwise")))
    return plain(record | {"data": found.data and _data(found.data)})


def _data(data: Dataset) -> dict[str, Any]:
    schema = data.schema
    rows = None if data.rows is None else len(data.rows)
    return {
        "rows": data.arrays[data.features].shape[0] if data.features else rows,
        "row_numbers": data.rows,
        "features": schema.feature_names or None,
        "label": schema.label,
        "classes": schema.classes or None,
        "standardized": schema.scaling is not None,
        "notes": data.notes,
    }


def _fit(fit: Fit, cv: Validation | None) -> dict[str, Any]:
    return {
        "w": fit.w,
        "b": fit.b,
        "weights": fit.weights,
        "intercept": fit.intercept,
        "margin": fit.margin,
        "inverse_norm": fit.inverse_norm,
        "support": fit.support,
        "train_accuracy": fit.train_accuracy,
        "test_accuracy": fit.test_accuracy,
        "cv_accuracy": cv.accuracy.mean if cv and cv.accuracy else None,
        "train": fit.train,
        "test": fit.test,
    }
