"""Results as the plain values that JSON holds. Every key is always there, as None if need be."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.explaining import Explanation
from svmdsl.results import Fit, Solution
from svmdsl.study import Comparison, Refused


def of_result(result: Solution) -> dict[str, Any]:
    return _plain(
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
            "fit": result.fit and _fit(result.fit),
            "seconds": result.seconds,
        }
    )


def of_comparison(comparison: Comparison) -> list[dict[str, Any]]:
    """A record a run. Runs with the same `hyperplane`, a number from 1, found the same one."""
    groups = {name: k for k, names in enumerate(comparison.hyperplanes, 1) for name in names}
    return [
        {
            **of_result(result),
            "hyperplane": groups.get(name),
            "refused": isinstance(result, Refused),
        }
        for name, result in zip(comparison.names, comparison, strict=True)
    ]


def of_explanation(found: Explanation) -> dict[str, Any]:
    record = {field.name: getattr(found, field.name) for field in fields(found)}
    if found.needs:
        return _plain(record | dict.fromkeys(("params", "rewrites", "fallbacks")))
    return _plain(record | {"data": found.data and _data(found.data)})


def _data(data: Dataset) -> dict[str, Any]:
    preparation = data.preparation
    rows = None if data.rows is None else len(data.rows)
    return {
        "rows": data.arrays[data.features].shape[0] if data.features else rows,
        "row_numbers": data.rows,
        "features": preparation.feature_names or None,
        "label": preparation.label,
        "classes": preparation.classes or None,
        "standardized": preparation.scaling is not None,
        "notes": data.notes,
    }


def _fit(fit: Fit) -> dict[str, Any]:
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
        "cv_accuracy": None,
        "train": fit.train,
        "test": fit.test,
    }


def _plain(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become None."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
