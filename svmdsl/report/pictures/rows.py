"""The training rows of a result, and the ones of them that are drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmdsl.compiler import bind
from svmdsl.data.cells import number
from svmdsl.data.scaling import Scaler
from svmdsl.language import Program
from svmdsl.options import SCALES
from svmdsl.problem import Array
from svmdsl.report.pictures.style import UNLABELLED
from svmdsl.results import Result

MOST_ROWS = 2000
"""A panel draws about this many rows, and then any few that the fit rests on."""
RARE = 100
"""A class keeps at least this many rows, unless there are very many classes."""
FEW = 300
"""If there are at most this many support rows, they are all drawn."""
MOST_LABELLED = 15
"""Up to this many rows are numbered, and show their multipliers and the boundary's equation."""


def undrawable(program: Program) -> str | None:
    """Say why a model has no picture, if it has none."""
    if program.matrix is None:
        return "has no data matrix"
    return None if program.decision else "has no decision"


class TrainingRows:
    """The rows that a result was fitted to. Each array but `shown` has an entry for every row."""

    def __init__(self, result: Result) -> None:
        program, schema = result.program, result.data.schema
        assert program.matrix is not None
        self.arrays = _arrays(result, program.matrix.name)
        """The model's data, by name."""
        matrix, truth = self.arrays[program.matrix.name], self.arrays.get(program.target or "")
        self.matrix = matrix if matrix.ndim == 2 else matrix.reshape(len(matrix), -1)
        """The features as the model saw them: perhaps scaled, perhaps sparse."""
        size, self.width = self.matrix.shape
        self.total = result.data.size if result.data.blocks else size
        """The number of rows, of which data in blocks has only a sample here."""
        self.truth = truth if truth is not None and truth.shape == (size,) else None
        self.scaling = schema.scaling or Scaler(np.zeros(self.width), np.ones(self.width))
        self.scaled_as = SCALES[schema.scaling.kind] if schema.scaling else None
        self.features = (schema.feature_names or ("x1", "x2")) if self.width <= 2 else ()
        self.label = schema.label or program.target or ""
        self.numbers = result.data.numbered(np.arange(size))
        self.classes, self.groups = _classes(result, self.arrays, self.truth, size)
        """The classes' names, and each row's place among them."""
        special = result.overlap.rows if result.overlap else getattr(result.fit, "support", None)
        self.marked = np.isin(self.numbers, () if special is None else special)
        """Whether each row is a support row, or makes the hulls' common point."""
        self.shown = _thinned(self.groups, self.marked)
        """The places of the rows to draw."""
        self.are_few = size <= MOST_LABELLED
        """Whether the rows are few enough to label."""
        self.sample = self.matrix[self.shown]

    def prepared(self, points: Array) -> Array:
        return (points - self.scaling.mean) / self.scaling.scale


def _arrays(result: Result, matrix: str) -> Mapping[str, Any]:
    """Give the data's arrays, with any that are written in the model."""
    schema, arrays = result.data.schema, result.data.arrays
    if {matrix, schema.request.target or matrix, *schema.request.arguments} <= arrays.keys():
        return arrays
    given = schema.shaped(arrays), result.params, len(schema.classes), schema.lengths
    return bind(result.program, *given).arrays


def _classes(
    result: Result, arrays: Mapping[str, Any], truth: Array | None, size: int
) -> tuple[tuple[str, ...], Array]:
    """Give the names of the classes to draw, and each row's place among them."""
    task, names, predictor = result.task, result.classes, result.predictor
    if predictor and predictor.finds_outliers and result.fit and not result.fit.constant:
        decisions = predictor.on(predictor.points(arrays))
        return ("inlier", "outlier"), (decisions < 0).astype(int)
    if truth is None or task == "regression":
        return ("row",), np.zeros(size, int)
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
    """Choose the rows to draw. The same classes give the same sample, so that panels can be
    compared."""
    if len(groups) <= MOST_ROWS:
        return np.arange(len(groups))
    random, sizes = np.random.default_rng(0), np.bincount(groups)
    least = max(1, min(RARE, MOST_ROWS // len(sizes)))
    parts = [np.flatnonzero(marked)] if marked.sum() <= FEW else []
    for group, size in enumerate(sizes):
        share = min(size, max(least, MOST_ROWS * size // len(groups)))
        parts.append(random.choice(np.flatnonzero(groups == group), share, replace=False))
    return np.unique(np.concatenate(parts))
