"""From a user's rows to decisions, labels and scores: for a live result and a saved fit alike."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.data import Schema
from svmdsl.data.cells import spelling
from svmdsl.data.labels import Classes
from svmdsl.data.unseen import Unseen, label_codes, read_unseen
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import DecisionFunction, Hyperplane, decision_of
from svmdsl.results.metrics import Scores, places, score
from svmdsl.results.named_metrics import Outputs, needs_probabilities
from svmdsl.results.scoring import Scorer
from svmdsl.results.voting import DECISIONS, Vote
from svmdsl.wording import advice, count, suggest

TIE = 1e-8
"""Scores this near, as a share of a row's range of them, are tied, and the first class wins. An
optimum often ties two exactly, which rounding would otherwise settle."""
_READING = ("header", "encoding", "sheet", "columns", "arrays")


@dataclass(frozen=True, eq=False)
class Predictions:
    """What `Predictor.apply` finds. Of the data's `size` rows, those that were predicted have their
    numbers, from 1, in `rows`."""

    data: str
    size: int
    rows: Array = field(repr=False)
    predictions: Array = field(repr=False)
    decisions: Array = field(repr=False)
    scores: Scores | None
    """The scores on the rows that have a label that the fit knows, if there are any."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    probabilities: Array | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A fitted function, with the schema that turns new rows into its features.

    A method's `data` is a matrix, a data frame, arrays by name or a file. Further keyword arguments
    say how to read a file: `header`, `encoding`, `sheet`, `columns` and `arrays`.
    """

    model: str
    """The model's name."""
    program: Program
    params: Mapping[str, float]
    lengths: Mapping[str, int]
    schema: Schema
    decision: DecisionFunction
    rounding: float = 0.0
    """A decision this near 0 is 0."""
    kernel: str | None = field(default=None, kw_only=True)
    """The name of the kernel that the model was given, if it was given one."""
    scorer: Scorer | None = None
    metrics: tuple[str, ...] = ()
    """The metrics to report, beside the task's own and the model's scores."""
    calibration: Calibration | None = None

    def __repr__(self) -> str:
        return f"<Predictor of {self.model}>"

    @property
    def source(self) -> str:
        return self.program.source.text

    @property
    def task(self) -> Task:
        assert self.program.task is not None
        return "multiclass" if self.vote else self.program.task

    @property
    def finds_outliers(self) -> bool:
        """Whether a decision below 0 marks an outlier. It does not in a model that has a score of
        its own, or that sets two sets of points against each other."""
        request, matrix = self.schema.request, self.schema.request.matrix
        others = (w for w in request.others if len(w.axes) == 2 and not w.is_square)
        has_two_sets = matrix and any(each.axes[1] == matrix.axes[1] for each in others)
        return self.task == "outlier" and not (has_two_sets or self.program.all(tree.Score))

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels that `predict` gives, in the order of the decision. Of two, the last is +1."""
        return self._coding.values if self._coding else ()

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names or tuple(f"x{k + 1}" for k in range(self.width))

    @property
    def width(self) -> int:
        """The number of features that the decision takes."""
        axes = decision_of(self.program).parameter.axes
        return math.prod(a if isinstance(a, int) else self.lengths[str(a)] for a in axes)

    @property
    def affine(self) -> Hyperplane | None:
        return self.decision if isinstance(self.decision, Hyperplane) else None

    @property
    def vote(self) -> Vote | None:
        """The decision, if it is that of a two-class model on more classes."""
        return self.decision if isinstance(self.decision, Vote) else None

    def points(self, arrays: Mapping[str, Any]) -> Any:
        """Make the points that `on` takes from a dataset's arrays."""
        return points_of(self.program, arrays)

    def on(self, points: Any) -> Array:
        """Return the decision at points that are already prepared, one a row."""
        if (width := points.shape[1] - len(self.schema.request.arguments)) != self.width:
            raise SvmError(f"decision takes {self.width} features, and a row has {width}")
        return self.rounded(self.decision.on(points))

    def rounded(self, values: Array) -> Array:
        """Set to 0 each decision that only rounding keeps from it."""
        return np.where(np.abs(values) <= self.rounding, 0, values) if self.rounding else values

    def codes(self, decisions: Array) -> Array:
        """Return what each decision predicts: -1 or +1, a class from 1, the value itself, or 0 or 1
        for each label."""
        if self.vote:
            return self.vote.winners(decisions) + 1.0
        if self.task == "multilabel":
            return (decisions >= 0).astype(float)
        if self.task == "multiclass" and decisions.ndim == 1:
            return np.clip(np.ceil(decisions - 0.5), 1, len(self.classes))
        if self.task == "multiclass":
            level = decisions.max(axis=1) - TIE * np.ptp(decisions, axis=1)
            return np.argmax(decisions >= level[:, None], axis=1) + 1.0
        return decisions if self.task == "regression" else np.where(decisions >= 0, 1.0, -1.0)

    def by_class(self, decisions: Array) -> Array:
        """Turn a decision that is a position into a score for each class. The nearest leads."""
        if self.task != "multiclass" or decisions.ndim > 1:
            return decisions
        return -np.abs(decisions[:, None] - np.arange(1, len(self.classes) + 1))

    def surface(self, points: Any) -> Array:
        """Return decisions to draw. Those of several classes cross at the boundary."""
        return self.vote.leads(points) if self.vote else self.by_class(self.on(points))

    def between(self, points: Any, sides: Array) -> Array:
        """Return a column for each pair in `sides`, which grows in favour of its second class."""
        if self.vote:
            return self.vote.parts.on(points)
        found = self.on(points)
        if found.ndim == 1:
            return np.repeat(found[:, None], len(sides), axis=1)
        return found[:, sides[:, 1] - 1] - found[:, sides[:, 0] - 1]

    def probabilities(self, points: Any) -> Array:
        """Return the probability of each class, at points that are already prepared."""
        if (known := self.calibration) is None:
            fix = advice("solve with --probability", "solve with probability=True")
            raise SvmError("this fit has no probabilities", help=fix)
        size = len(self.classes)
        parts = chunks(points.shape[0], size**2, DECISIONS)
        return np.vstack([known.on(self.between(points[k], known.sides), size) for k in parts])

    def unlikely(self, decisions: Array, probabilities: Array, noun: str = "row") -> list[str]:
        """Note how many rows are predicted as other than their likeliest class, if any are."""
        own = probabilities[np.arange(len(decisions)), places(self.codes(decisions), self.task)]
        if not (rows := int(np.sum(own < probabilities.max(axis=1) - TIE))):
            return []
        why = "probabilities follow how often each class occurs in held-out rows"
        if self.calibration and not self.calibration.slopes.any():
            why = "probabilities are the class shares, since it told no held-out rows apart"
        return [
            f"the prediction is not the likeliest class for {rows} of {count(len(own), noun)}: "
            f"predictions follow the model's boundary, which its own costs place, while {why}"
        ]

    def labels(self, decisions: Array) -> Array:
        """Return the predictions as the user's own labels. With no target, -1 marks an outlier."""
        codes = self.codes(decisions)
        is_own = self.task in ("outlier", "multilabel")
        return codes.astype(int) if is_own else self.schema.decode(codes)

    def scores(
        self, decisions: Array, rows: Mapping[str, Any], weights: Array | None = None
    ) -> tuple[Scores, list[str]]:
        """Score the decisions, and give a sentence for each metric that has no value.

        `rows` holds the arrays by name, with the labels as codes. The model's own scores ignore
        `weights`, and take only those that they name.
        """
        truth, codes = rows.get(self.schema.request.target or ""), self.codes(decisions)
        found, reasons = score(self.task, codes, truth, len(self.classes), weights), list[str]()
        if self.task == "outlier" and not self.finds_outliers:
            found = Scores(len(codes))
        if self.scorer:
            scored = decisions, rows
            if self.schema.request.unlabelled and truth is not None:
                scored = decisions[truth != 0], self._of_rows(rows, truth != 0)
            own, reasons = self.scorer.on(*scored, self.on)
            found = replace(found, r2=found.r2 if "r2" in self.metrics else None, metrics=own)
        if not self.metrics or truth is None or (found.accuracy is None and found.rmse is None):
            return found, reasons
        names, graded = [*map(spelling, self.classes)], self.by_class(decisions)
        wanted = self.calibration and needs_probabilities(self.metrics)
        chances = self.probabilities(self.points(rows)) if wanted else None
        outputs = Outputs(self.task, names, truth, codes, graded, chances, weights)
        found, more = outputs.added_to(found, self.metrics)
        return found, reasons + more

    def _of_rows(self, arrays: Mapping[str, Any], kept: Array) -> dict[str, Any]:
        """Keep the marked rows of each array over the rows, and drop the other arrays."""
        shapes, axis = self.program.shapes, self.program.row_axis
        return {n: each[kept] for n, each in arrays.items() if shapes.get(n, ())[:1] == (axis,)}

    def decision_function(self, data: Any, **options: Any) -> Array:
        """Return the model's `decision` for each row: a number, or a score for each class."""
        return self._every_row(data, options)[1]

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Return each row's probability of each of `classes`."""
        return self.probabilities(self.points(self._every_row(data, options)[0].arrays))

    def _every_row(self, data: Any, options: dict[str, Any]) -> tuple[Unseen, Array]:
        """Read and decide the rows for a method that returns an array, so none may be left out."""
        rows, decisions = self._read(data, options)
        if len(rows.rows) < rows.size:  # An array cannot show that a row was left out.
            gap = np.argmax(rows.rows != np.arange(len(rows.rows)) + 1) + 1
            raise SvmError(
                f"{rows.name}: row {gap} has no values, so it can have no prediction",
                help="delete that row, or use svmdsl predict, which gives it empty cells",
            )
        for warning in rows.warnings:
            warnings.warn(warning, stacklevel=3)
        return rows, decisions

    def predict(self, data: Any, **options: Any) -> Array:
        """Return the prediction for each row, in the training data's own labels."""
        return self.labels(self.decision_function(data, **options))

    def apply(self, data: Any, **options: Any) -> Predictions:
        """Predict, and score the rows with labels. `label`, `drop_missing` and, for the normal
        class among outliers, `positive` are options too."""
        rows, decisions = self._read(data, options, "label", "drop_missing", "positive")
        scores, notes = self._labelled_scores(rows, decisions)
        chances = self.probabilities(self.points(rows.arrays)) if self.calibration else None
        notes += [] if chances is None else self.unlikely(decisions, chances)
        found = rows.rows, self.labels(decisions), decisions, scores
        return Predictions(
            rows.name, rows.size, *found, (*rows.notes, *notes), rows.warnings, chances
        )

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the fit for another program: as ONNX to a `.onnx` file, or for LIBSVM to a `.model`
        file."""
        from svmdsl.results.saving import exporting

        exporting.export(self, path)

    def _read(self, data: Any, given: dict[str, Any], *further: str) -> tuple[Unseen, Array]:
        """Read the rows with the `given` options, and work out the decision for each. `further`
        names options that are allowed beside those that say how to read a file."""
        known, trained = (*_READING, *further), self.schema.options
        if name := next((name for name in given if name not in known), None):
            raise SvmError(f"there is no option {name} here", help=suggest(name, known, "options"))
        columns = {**trained.columns, **(given.get("columns") or {})}
        options = replace(trained, label=None, drop_missing=False, arrays={})
        options = replace(options, **{**given, "columns": columns})
        rows = read_unseen(self.schema, self.width, data, options)
        with np.errstate(over="ignore", invalid="ignore"):
            decisions = self.on(self.points(rows.arrays))
        if not (finite := np.isfinite(decisions)).all():
            raise SvmError(
                f"{rows.name}: the decision for row {rows.rows[np.nonzero(~finite)[0][0]]} "
                "is too large for a floating-point number",
                help="check that row's values",
            )
        return rows, decisions

    @property
    def _coding(self) -> Classes | None:
        """The classes, if there are any. Labels that are written in the model are their codes."""
        if self.schema.coding or self.task in ("regression", "outlier", "multilabel"):
            return self.schema.coding
        if self.program.class_axis is None:
            return Classes((-1.0, 1.0), "float64", binary=True)
        return Classes.of(np.arange(self.lengths[self.program.class_axis]) + 1.0, binary=False)

    def _labelled_scores(self, rows: Unseen, decisions: Array) -> tuple[Scores | None, list[str]]:
        """Score those of the rows that have a known label and all that the scores read. Also
        return notes on the rest."""
        request, scorable = self.schema.request, rows.scorable or rows
        arrays, notes = dict(scorable.arrays), []
        kept = np.isin(rows.rows, rows.rows if scorable.rows is None else scorable.rows)
        if not kept.all():
            lacking = count((~kept).sum(), "row")
            notes.append(f"did not score {lacking} with no {' or no '.join(request.scored)}")
        if request.label and rows.label is not None:
            truth, more = label_codes(rows.label, self._coding, self.schema.options.classes)
            arrays = self._of_rows(arrays, ~np.isnan(truth[kept]))
            kept, notes = kept & ~np.isnan(truth), notes + more
            arrays[request.label.name] = truth[kept]
        if not kept.any() or (request.target and request.target not in arrays and not self.scorer):
            return None, notes
        with np.errstate(over="ignore", invalid="ignore"):
            found, reasons = self.scores(decisions[kept], arrays)
        is_empty = found == Scores(found.rows, metrics=dict.fromkeys(found.metrics))
        return None if is_empty else found, notes + reasons
