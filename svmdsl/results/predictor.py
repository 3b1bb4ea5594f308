"""From a user's rows to decisions, labels and scores: for a live result and a saved fit alike."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.data import Schema
from svmdsl.data.cells import spelling
from svmdsl.data.labels import Classes
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.results.applying import Application, Predictions, every_row
from svmdsl.results.calibration import Calibration
from svmdsl.results.decisions import DecisionFunction, Hyperplane, decision_of
from svmdsl.results.metrics import Scores, places, score
from svmdsl.results.named_metrics import Outputs, needs_probabilities
from svmdsl.results.scoring import Scorer
from svmdsl.results.voting import DECISIONS, Vote
from svmdsl.wording import advice, count

TIE = 1e-8
"""Scores this near, as a share of a row's range of them, are tied, and the first class wins. An
optimum often ties two exactly, which rounding would otherwise settle."""


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A fitted function, with the schema that turns new rows into its features.

    A method's `data` is a matrix, a data frame, arrays by name or a file. Further keyword arguments
    say how to read a file: `header`, `encoding`, `sheet`, `columns`, `arrays` and `memory`.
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
        return self.coding.values if self.coding else ()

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
        return self.unlikely_note(
            self.count_unlikely(decisions, probabilities), len(decisions), noun
        )

    def count_unlikely(self, decisions: Array, probabilities: Array) -> int:
        own = probabilities[np.arange(len(decisions)), places(self.codes(decisions), self.task)]
        return int(np.sum(own < probabilities.max(axis=1) - TIE))

    def unlikely_note(self, rows: int, total: int, noun: str = "row") -> list[str]:
        if not rows:
            return []
        why = "probabilities follow how often each class occurs in held-out rows"
        if self.calibration and not self.calibration.slopes.any():
            why = "probabilities are the class shares, since it told no held-out rows apart"
        return [
            f"the prediction is not the likeliest class for {rows} of {count(total, noun)}: "
            f"predictions follow the model's boundary, which its own costs place, while {why}"
        ]

    def labels(self, decisions: Array) -> Array:
        """Return the predictions as the user's own labels. With no target, -1 marks an outlier."""
        codes = self.codes(decisions)
        is_own = self.task in ("outlier", "multilabel")
        return codes.astype(int) if is_own else self.schema.decode(codes)

    def scores(
        self,
        decisions: Array,
        rows: Mapping[str, Any],
        weights: Array | None = None,
        chances: Array | None = None,
    ) -> tuple[Scores, list[str]]:
        """Score the decisions, and give a sentence for each metric that has no value.

        `rows` holds the arrays by name, with the labels as codes. The model's own scores ignore
        `weights`, and take only those that they name. `chances` may supply the probabilities.
        """
        truth, codes = rows.get(self.schema.request.target or ""), self.codes(decisions)
        found, reasons = score(self.task, codes, truth, len(self.classes), weights), list[str]()
        if self.task == "outlier" and not self.finds_outliers:
            found = Scores(len(codes))
        if self.scorer:
            scored = decisions, rows
            if self.schema.request.unlabelled and truth is not None:
                scored = decisions[truth != 0], self.of_rows(rows, truth != 0)
            own, reasons = self.scorer.on(*scored, self.on)
            found = replace(found, r2=found.r2 if "r2" in self.metrics else None, metrics=own)
        if not self.metrics or truth is None or (found.accuracy is None and found.rmse is None):
            return found, reasons
        names, graded = [*map(spelling, self.classes)], self.by_class(decisions)
        if chances is None and self.calibration and needs_probabilities(self.metrics):
            chances = self.probabilities(self.points(rows))
        outputs = Outputs(self.task, names, truth, codes, graded, chances, weights)
        found, more = outputs.added_to(found, self.metrics)
        return found, reasons + more

    def of_rows(self, arrays: Mapping[str, Any], kept: Array) -> dict[str, Any]:
        """Keep the marked rows of each array over the rows, and drop the other arrays."""
        shapes, axis = self.program.shapes, self.program.row_axis
        return {n: each[kept] for n, each in arrays.items() if shapes.get(n, ())[:1] == (axis,)}

    def decision_function(self, data: Any, **options: Any) -> Array:
        """Return the model's `decision` for each row: a number, or a score for each class."""
        return np.concatenate([found for _, found in every_row(self, data, options)])

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Return each row's probability of each of `classes`."""
        blocks = every_row(self, data, options)
        return np.concatenate([self.probabilities(self.points(rows.arrays)) for rows, _ in blocks])

    def predict(self, data: Any, **options: Any) -> Array:
        """Return the prediction for each row, in the training data's own labels."""
        return self.labels(self.decision_function(data, **options))

    def apply(self, data: Any, **options: Any) -> Predictions:
        """Predict, and score the rows with labels. `label`, `drop_missing` and, for the normal
        class among outliers, `positive` are options too."""
        return Application(self, data, options).whole()

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the fit for another program: as ONNX to a `.onnx` file, or for LIBSVM to a `.model`
        file."""
        from svmdsl.results.saving import exporting

        exporting.export(self, path)

    @property
    def coding(self) -> Classes | None:
        """The classes, if there are any. Labels that are written in the model are their codes."""
        if self.schema.coding or self.task in ("regression", "outlier", "multilabel"):
            return self.schema.coding
        if self.program.class_axis is None:
            return Classes((-1.0, 1.0), "float64", binary=True)
        return Classes.of(np.arange(self.lengths[self.program.class_axis]) + 1.0, binary=False)
