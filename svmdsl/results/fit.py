"""What a predictor does on the data: its hyperplane, margin, support rows and scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset, Schema
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.edges import Edges, Scored, margin_edges
from svmdsl.results.metrics import Scores
from svmdsl.results.predictor import Predictor
from svmdsl.results.support import DataRows
from svmdsl.results.values import plain

SAME_WIDTH = 1e-4
"""A solver's accuracy in the objective leaves a width this uncertain."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A part is None where it does not apply, as `w` does not to a kernel model."""

    w: Array | None = None
    b: Array | float | None = None
    margin: float | None = None
    """The worst signed distance of a training row from the hyperplane."""
    inverse_norm: float | None = None
    constant: bool = False
    """The decision is the same for every training row, to tolerance."""
    support: Array | None = field(default=None, repr=False)
    """Row numbers in the file, from 1."""
    train: Scores | None = None
    test: Scores | None = None
    schema: Schema | None = field(default=None, repr=False)
    edges: Edges | None = field(default=None, repr=False)
    """Where the model's margin lines, or the sides of its tube, lie."""
    unscored: tuple[str, ...] = field(default=(), repr=False)
    """Why any metric has no value."""
    doubtful: Array | None = field(default=None, repr=False)
    """For two classes: the numbers of the training rows that are not clearly on their own side."""

    @property
    def half_width(self) -> float | None:
        """Half the distance between the margin lines of a hyperplane, whatever its scale."""
        if self.edges is None or self.inverse_norm is None:
            return None
        return (self.edges.upper - self.edges.lower) / 2 * self.inverse_norm

    @property
    def has_own_band(self) -> bool:
        """Whether its margin lines are not at ±1, so that 1/‖w‖ is not their distance."""
        band, textbook = self.half_width, self.inverse_norm
        return bool(band and textbook and abs(band - textbook) > SAME_WIDTH * textbook)

    @cached_property
    def original(self) -> tuple[Array, Array | float] | None:
        """`w` and `b` for the features in their own units, as they were before standardizing."""
        if self.w is None or self.b is None or self.schema is None:
            return None
        if self.w.shape[-1:] != (len(self.schema.feature_names),):
            return None
        if self.schema.scaling is None:
            return self.w, self.b
        w, b = self.schema.scaling.undo(self.w, self.b)
        return w, b if b.ndim else float(b)

    @cached_property
    def weights(self) -> dict[str, Any] | None:
        """Each feature's weight by name, in its own units: a float, or a list with one a class."""
        if self.original is None or self.schema is None:
            return None
        return dict(zip(self.schema.feature_names, self.original[0].T.tolist(), strict=True))

    @property
    def intercept(self) -> Array | float | None:
        """The intercept that goes with `weights`."""
        return self.original[1] if self.original else None

    @property
    def train_accuracy(self) -> float | None:
        return self.train.accuracy if self.train else None

    @property
    def test_accuracy(self) -> float | None:
        return self.test.accuracy if self.test else None


def measure(
    predictor: Predictor,
    stages: Sequence[DataRows],
    inputs: Inputs,
    train: Dataset,
    test: Dataset | None,
    squared_normal: float | None = None,
    decisions: Array | None = None,
) -> Fit:
    """`stages` are the problems that shape the decision; with none, the model has no data matrix.
    With a kernel, distances are in its feature space, where the normal has this squared length. The
    `decisions` on the training rows may be given."""
    program, plane, matrix = predictor.program, predictor.affine, train.schema.request.matrix
    w, b = (plane.weights, plain(plane.offset)) if plane else (None, None)
    if not stages or matrix is None:
        return Fit(w, b)
    rows, truth = stages[-1], inputs.arrays.get(program.target or "")
    points = predictor.points(inputs.arrays)
    decisions = predictor.on(points) if decisions is None else predictor.rounded(decisions)
    constant = _is_constant(decisions, predictor, rows)
    margin = inverse_norm = None
    # Rows of kernel values are no points, so nothing is a distance among them.
    geometric = matrix.axes[1] != rows.axis and predictor.task == "binary"
    length = None if w is None else float(np.linalg.norm(w))
    if squared_normal is not None:
        length = max(squared_normal, 0.0) ** 0.5
    if length and truth is not None and geometric and not constant:
        inverse_norm = 1 / length
        margin = float(np.min((truth * decisions)[truth != 0])) * inverse_norm
    supports = [found for each in stages if (found := each.support()) is not None]
    support = reduce(np.union1d, supports) if supports else None
    edges = None
    is_position = predictor.task == "multiclass" and decisions.ndim == 1
    has_margin = len(stages) == 1 and not is_position
    if has_margin and truth is not None and truth.shape == decisions.shape[:1]:
        outcome = Scored(predictor.task, decisions, truth)
        if predictor.task == "regression" or not constant:
            edges = margin_edges(rows, outcome, support)
    numbers = None if support is None else train.numbered(support)
    fit = Fit(w, b, margin, inverse_norm, constant, numbers, schema=train.schema, edges=edges)
    if predictor.task == "binary" and truth is not None and truth.shape == decisions.shape:
        unclear = truth * decisions <= RELATIVE * np.abs(decisions).max()
        fit = replace(fit, doubtful=train.numbered(np.flatnonzero(unclear & (truth != 0))))
    return scored(fit, predictor, inputs.arrays, test, decisions)


def tested(predictor: Predictor, rows: DataRows, test: Dataset) -> Fit | None:
    """Only the test scores. None if those rows leave it open whether the decision is constant."""
    decisions = predictor.on(predictor.points(test.arrays))
    if _is_constant(decisions, predictor, rows):
        return None
    return _with_test(Fit(), predictor, decisions, test)


def _with_test(fit: Fit, predictor: Predictor, decisions: Array, test: Dataset) -> Fit:
    scores, reasons = predictor.scores(decisions, test.arrays)
    more = (f"on the test rows, {each}" for each in reasons)
    return replace(fit, test=scores, unscored=(*fit.unscored, *more))


def scored(
    fit: Fit,
    predictor: Predictor,
    train: Mapping[str, Any],
    test: Dataset | None,
    decisions: Array | None = None,
) -> Fit:
    """With the predictor's scores. The `decisions` on the training arrays may be given."""
    decisions = predictor.on(predictor.points(train)) if decisions is None else decisions
    trained, reasons = predictor.scores(decisions, train)
    fit = replace(fit, train=trained, test=None, unscored=tuple(reasons))
    if test is None:
        return fit
    return _with_test(fit, predictor, predictor.on(predictor.points(test.arrays)), test)


def _is_constant(decisions: Array, predictor: Predictor, rows: DataRows) -> bool:
    """Against its own size and the constants that the rows compare it with, which in a dual model
    are in the objective."""
    problem, sizes = rows.problem, [np.abs(decisions).max()]
    sizes += [np.abs(block.body.constant).max(initial=0) for block in rows.blocks]
    if problem.objective is not None:
        for name in rows.weights:
            if name in problem.objective.linear:
                sizes.append(np.abs(problem.objective.linear[name].dense()).max())
    spread = np.ptp(decisions, axis=0).max()
    if predictor.task == "regression":
        return bool(spread == 0)
    return bool(spread <= RELATIVE / 100 * max(sizes))
