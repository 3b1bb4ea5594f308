"""The objects nested in a row's JSON."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.study import Baseline, Row, Run, Study

_OF_FIT = ("w", "b", "weights", "intercept", "margin", "inverse_norm", "half_width", "support")
_OF_FOLDS = ("accuracy", "rmse", "r2", "outlier_share", "metrics", "failed", "folds")


def of_data(row: Row, study: Study) -> dict[str, Any]:
    source = row.result if isinstance(row, Run) else row
    return of_dataset(source.data, source.notes + (study.notes if row.cv else ()))


def name_of_data(row: Row, _: Study) -> str | None:
    name = (row.result if isinstance(row, Run) else row).data.name
    return row.dataset or (None if name == IN_MEMORY else PurePath(name).stem)


def of_ranking(row: Row, study: Study) -> dict[str, Any] | None:
    """Say how a row's column stands over all the data sets."""
    if not (study.ranking and study.is_ranked):
        return None
    ranking, own = study.ranking, row.label
    pairs = {b if a == own else a: p for (a, b), p in ranking.wilcoxon.items() if own in (a, b)}
    return {
        "column": own,
        "mean_rank": ranking.mean_ranks.get(own),
        "friedman_p": ranking.friedman,
        "wilcoxon_p": pairs or None,
    }


def of_dataset(data: Dataset, notes: Sequence[str]) -> dict[str, Any]:
    schema = data.schema
    rows = None if data.rows is None else len(data.rows)
    return {
        "rows": data.arrays[data.features].shape[0] if data.features else rows,
        "row_numbers": data.rows,
        "features": schema.feature_names or None,
        "label": schema.label,
        "classes": schema.classes or None,
        "categories": {axis: each.names for axis, each in schema.categories.items()} or None,
        "standardized": bool(schema.scaling and schema.scaling.kind == "standard"),
        "scale": schema.scaling and schema.scaling.kind,
        "notes": notes,
    }


def of_fit(row: Row, _: Study) -> dict[str, Any] | None:
    fit = row.result.fit if isinstance(row, Run) else None
    if fit is None and isinstance(row, Run):
        return None
    return {name: getattr(fit, name, None) for name in _OF_FIT} | {
        "train_accuracy": row.train and row.train.accuracy,
        "test_accuracy": row.test and row.test.accuracy,
        "cv_accuracy": row.cv and row.cv.accuracy and row.cv.accuracy.mean,
        "train": row.train,
        "test": row.test,
    }


def of_pairs(run: Run, _: Study) -> list[dict[str, Any]] | None:
    keys = ("classes", "status", "objective", "bound", "solver", "params")
    return [{key: getattr(each, key) for key in keys} for each in run.result.pairs or ()] or None


def of_folds(row: Row, _: Study) -> dict[str, Any] | None:
    return {part: getattr(row.cv, part) for part in _OF_FOLDS} if row.cv else None


def seconds_of_baseline(baseline: Baseline) -> dict[str, float | None]:
    return {"compile": None, "solve": baseline.fit_seconds, "certify": None}
