"""The training rows of a result, and the ones of them that are drawn."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.compiler import bind
from svmdsl.data.cells import number
from svmdsl.data.scaling import Scaler
from svmdsl.language import Program, tree
from svmdsl.options import SCALES
from svmdsl.problem import Array
from svmdsl.report.pictures.style import UNLABELLED
from svmdsl.results import Fit, Result
from svmdsl.shifted import as_dense

MOST_ROWS = 2000
"""A panel draws about this many, and then any few rows that the fit rests on."""
RARE = 100
"""A class keeps at least this many rows, unless there are very many classes."""
FEW = 300
"""So many support rows are all drawn."""


def undrawable(program: Program) -> str | None:
    """Why the model has no picture, if it has none."""
    if program.matrix is None:
        return "has no data matrix"
    return None if program.decision else "has no decision"


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Each array but `shown` has an entry for every row."""

    matrix: Any
    """As the model saw it: perhaps standardized, perhaps sparse."""
    scaling: Scaler
    scaled_as: str | None
    features: tuple[str, ...]
    label: str
    numbers: Array
    truth: Array | None
    classes: tuple[str, ...]
    groups: Array
    """Each row's place in `classes`."""
    marked: Array
    """Whether it is a support row, or makes the hulls' common point."""
    shown: Array
    """The places of the rows to draw."""
    arrays: Mapping[str, Any]
    """The model's data, by name."""

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @property
    def sample(self) -> Any:
        return self.matrix[self.shown]

    def in_own_units(self, points: Any) -> Array:
        """For points of one or two features."""
        return as_dense(points) * self.scaling.scale + self.scaling.mean

    def prepared(self, points: Array) -> Array:
        return (points - self.scaling.mean) / self.scaling.scale


def training_arrays(result: Result) -> Mapping[str, Any]:
    program, data = result.program, result.data
    request, arrays = data.schema.request, data.arrays
    wanted = request.matrix
    assert wanted is not None
    if not {wanted.name, request.target or wanted.name, *request.arguments} <= arrays.keys():
        # They are written in the model.
        schema = data.schema
        given = schema.shaped(arrays), result.params, len(schema.classes), schema.lengths
        arrays = bind(program, *given).arrays
    return arrays


def matrix_and_truth(result: Result) -> tuple[Any, Array | None]:
    program, arrays = result.program, training_arrays(result)
    assert program.matrix is not None
    matrix, truth = arrays[program.matrix.name], arrays.get(program.target or "")
    matrix = matrix if matrix.ndim == 2 else matrix.reshape(len(matrix), -1)
    return matrix, truth if truth is not None and truth.shape == matrix.shape[:1] else None


def training_rows(result: Result) -> TrainingRows:
    data, schema = result.data, result.data.schema
    matrix, truth = matrix_and_truth(result)
    size, width = matrix.shape
    numbers = data.numbered(np.arange(size))
    classes, groups = _classes(result, matrix, truth)
    special = result.overlap.rows if result.overlap else (result.fit or Fit()).support
    marked = np.zeros(size, bool) if special is None else np.isin(numbers, special)
    return TrainingRows(
        matrix,
        schema.scaling or Scaler(np.zeros(width), np.ones(width)),
        SCALES[schema.scaling.kind] if schema.scaling else None,
        (schema.feature_names or ("x1", "x2")) if width <= 2 else (),
        schema.label or result.program.target or "",
        numbers,
        truth,
        classes,
        groups,
        marked,
        _thinned(groups, marked),
        training_arrays(result),
    )


def _classes(result: Result, matrix: Any, truth: Array | None) -> tuple[tuple[str, ...], Array]:
    task, names = result.task, result.data.schema.classes
    finds_outliers = task == "outlier" and not result.program.all(tree.Score)
    if finds_outliers and result.predictor and result.fit and not result.fit.constant:
        decisions = result.predictor.on(result.predictor.points(training_arrays(result)))
        return ("inlier", "outlier"), (decisions < 0).astype(int)
    if truth is None or task == "regression":
        return ("row",), np.zeros(matrix.shape[0], int)
    if task == "binary":
        names, groups = names or ("-1", "1"), (truth > 0).astype(int)
    else:
        groups = truth.astype(int) - 1
        names = names or tuple(str(k + 1) for k in range(groups.max() + 1))
    names = tuple(name if number(name) is None else f"class {name}" for name in names)
    if not truth.all():
        return (*names, UNLABELLED), np.where(truth == 0, len(names), groups)
    return names, groups


def _thinned(groups: Array, marked: Array) -> Array:
    """The same sample for the same classes, so that panels can be compared."""
    if len(groups) <= MOST_ROWS:
        return np.arange(len(groups))
    random, sizes = np.random.default_rng(0), np.bincount(groups)
    least = max(1, min(RARE, MOST_ROWS // len(sizes)))
    parts = [np.flatnonzero(marked)] if marked.sum() <= FEW else []
    for group, size in enumerate(sizes):
        share = min(size, max(least, MOST_ROWS * size // len(groups)))
        parts.append(random.choice(np.flatnonzero(groups == group), share, replace=False))
    return np.unique(np.concatenate(parts))
