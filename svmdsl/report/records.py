"""Results as the plain values that JSON holds. Every key is always there, as None if need be."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from svmdsl.data import Dataset
from svmdsl.data.reading import IN_MEMORY
from svmdsl.fitting.plans import Explanation
from svmdsl.report.plain import parts_of, plain
from svmdsl.results import Fit, Result, Validation
from svmdsl.results.exact import as_text
from svmdsl.study import Run, Study
from svmdsl.study.ranks import Ranking

ANGLES = 100
"""A run's angles are to this many of the first hyperplanes."""

_OF_FIT = ("w", "b", "weights", "intercept", "margin", "inverse_norm", "half_width", "support")
_OF_FOLDS = ("accuracy", "rmse", "r2", "outlier_share", "metrics", "failed", "pooled")
_OF_FOLD = ("status", "scores", "reason", "warnings", "params", "refitted")
_OF_PAIR = ("classes", "status", "objective", "bound", "solver", "params")
_OF_MATCH = ("target", "parameter", "found", "distance")

Record = dict[str, Any]


def of_result(result: Result) -> Record:
    return of_study(Study.of(result), alone=True)[0]


def of_study(study: Study, alone: bool = False) -> list[Record]:
    """Give a record for each row. `alone` leaves out how it stands to the others."""
    return [plain(_of_row(row, study, alone)) for row in study.rows]


def of_explanation(found: Explanation) -> Record:
    record = parts_of(found, *(field.name for field in fields(found)))
    record["then"] = [of_explanation(each) for each in found.then] or None
    if found.needs:
        return plain(record | dict.fromkeys(("params", "rewrites", "fallbacks", "otherwise")))
    return plain(record | {"data": found.data and _of_data(found.data, found.data.notes)})


def _of_row(row: Run, study: Study, alone: bool) -> Record:
    result = row.result
    file = None if result.data.name == IN_MEMORY else PurePath(result.data.name).stem
    return {
        "dataset": row.dataset or file,
        **parts_of(result, "model", "kernel", "landmarks", "solver", "params"),
        "data": _of_data(result.data, result.notes + (study.notes if row.cv else ())),
        "status": None if row.baseline else result.status,
        **parts_of(result, "objective", "warnings", "bound", "bound_source", "violation"),
        **parts_of(result, "conflict", "overlap", "ray", "stages"),
        "local": result.local and parts_of(result.local, "objectives", "reached", "distinct"),
        **{name: getattr(result, name) or None for name in ("variables", "norms", "duals")},
        "pairs": result.pairs and [parts_of(each, *_OF_PAIR) for each in result.pairs],
        "fit": result.fit and _of_fit(result.fit, row.cv),
        "exact": _of_exact(result),
        "rows": (list(result.rows) or None) if result.shows_rows else None,
        "fixed": result.fixed,
        "cv": row.cv and _of_folds(row.cv),
        "seconds": dict.fromkeys(("compile", "solve", "certify")) | dict(result.seconds),
        **({} if alone else _relations(row, study)),
        **parts_of(row, "fit_seconds", "predict_seconds"),
        "reason": result.reason,
    }


def _of_exact(result: Result) -> Record | None:
    """Give the fractions as text, with those of the rows if they were asked for."""
    if not (result.exact and (found := result.exact.text)):
        return None
    rows = [as_text(vars(row)) for row in result.exact.rows]
    return found | {"rows": rows or None} if result.shows_rows else found


def _of_data(data: Dataset, notes: Sequence[str]) -> Record:
    schema = data.schema
    rows = None if data.rows is None else len(data.rows)
    return {
        "rows": data.size if data.features else rows,
        "row_numbers": None if data.blocks else data.rows,
        "passes": data.blocks and data.blocks.source.passes.made,
        "features": schema.feature_names or None,
        "label": schema.label,
        "classes": schema.classes or None,
        "categories": {axis: each.names for axis, each in schema.categories.items()} or None,
        "standardized": bool(schema.scaling and schema.scaling.kind == "standard"),
        "scale": schema.scaling and schema.scaling.kind,
        "notes": notes,
    }


def _of_folds(cv: Validation) -> Record:
    return parts_of(cv, *_OF_FOLDS) | {"folds": [parts_of(each, *_OF_FOLD) for each in cv.folds]}


def _of_fit(fit: Fit, cv: Validation | None) -> Record:
    return {
        **parts_of(fit, *_OF_FIT, "train_accuracy", "test_accuracy"),
        "cv_accuracy": cv and cv.accuracy and cv.accuracy.mean,
        **parts_of(fit, "train", "test"),
    }


def _relations(row: Run, study: Study) -> Record:
    """Say how a row stands to the others."""
    planes = study.hyperplanes[:ANGLES]
    return {
        "name": row.name,
        "best": study.is_best(row),
        "rank": study.rank(row),
        "ranking": study.ranked and _of_ranking(row.label, study.ranked),
        "tuned": row.tuned or None,
        "baseline": bool(row.baseline),
        "refused": row.status == "refused",
        "hyperplane": study.plane_of.get(row),
        "function": next((k for k, group in enumerate(study.functions, 1) if row in group), None),
        "match": row.match and parts_of(row.match, *_OF_MATCH),
        "limit": row.limit,
        "angles": [study.angle(row, each[0]) for each in planes] if row in study.plane_of else None,
        "disagreement": study.disagreements.get(row.stem),
    }


def _of_ranking(own: str, ranking: Ranking) -> Record:
    """Say how a column of the ranking stands over all the data sets."""
    pairs = {b if a == own else a: p for (a, b), p in ranking.wilcoxon.items() if own in (a, b)}
    return {
        "column": own,
        "mean_rank": ranking.mean_ranks.get(own),
        "friedman_p": ranking.friedman,
        "wilcoxon_p": pairs or None,
    }
