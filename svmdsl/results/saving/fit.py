"""A fit that was read from its file, and what it makes of new rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmdsl.data import DataOptions
from svmdsl.data.labels import Classes
from svmdsl.data.unseen import Unseen, label_codes
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.problem import Array
from svmdsl.results import Predictor, Scores
from svmdsl.results.fit import scores_on

_READING = ("header", "encoding", "sheet", "columns", "arrays")


@dataclass(frozen=True, eq=False)
class Predictions:
    """`rows` are the numbers, from 1, of the rows that were predicted, among the data's `size`."""

    data: str
    size: int
    rows: Array = field(repr=False)
    predictions: Array = field(repr=False)
    decisions: Array = field(repr=False)
    scores: Scores | None
    """On the rows that have a label that the fit knows. None if there are none."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit:
    """`data` is a matrix, a data frame, arrays by name or a file. Further keyword arguments say how
    to read a file: `header`, `encoding`, `sheet`, `columns` and `arrays`."""

    model: str
    """The model's name."""
    predictor: Predictor

    def __repr__(self) -> str:
        return f"<SavedFit of {self.model}>"

    @property
    def source(self) -> str:
        return self.predictor.inputs.program.source.text

    @property
    def params(self) -> Mapping[str, float]:
        return dict(self.predictor.inputs.params)

    @property
    def task(self) -> Task:
        return self.predictor.task

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels that `predict` gives, in the order of the decision. Of two, the last is +1."""
        coding = self._coding
        return coding.values if coding else ()

    @property
    def feature_names(self) -> tuple[str, ...]:
        names = self.predictor.schema.feature_names
        return names or tuple(f"x{k + 1}" for k in range(self.predictor.width))

    def decision_function(self, data: Any, **options: Any) -> Array:
        """The model's `decision` for each row: a number, or for several classes a score a class."""
        return self.predictor.for_every_row(data, self._options(options))

    def predict(self, data: Any, **options: Any) -> Array:
        """The prediction for each row, in the training data's own labels."""
        return self.predictor.labels(self.decision_function(data, **options))

    def apply(self, data: Any, **options: Any) -> Predictions:
        """Predict, and score where there are labels. It also takes `label` and `drop_missing`."""
        chosen = self._options(options, "label", "drop_missing")
        rows, decisions = self.predictor.applied(data, chosen)
        scores, notes = self._scores(rows, decisions)
        return Predictions(
            rows.name,
            rows.size,
            rows.rows,
            self.predictor.labels(decisions),
            decisions,
            scores,
            (*rows.notes, *notes),
            rows.warnings,
        )

    def _options(self, given: dict[str, Any], *further: str) -> DataOptions:
        known = (*_READING, *further)
        for name in given:
            if name not in known:
                raise SvmError(
                    f"there is no option {name} here", help=f"the options are {', '.join(known)}"
                )
        keys = {**self.predictor.schema.options.columns, **(given.get("columns") or {})}
        return DataOptions(**{**given, "columns": keys})

    @property
    def _coding(self) -> Classes | None:
        """Labels that were written in the model are their own codes."""
        function = self.predictor
        if function.schema.coding or self.task in ("regression", "outlier"):
            return function.schema.coding
        if self.task == "binary":
            return Classes((-1.0, 1.0), "float64", binary=True)
        axis = function.inputs.program.class_axis
        assert axis is not None
        places = np.arange(function.inputs.lengths[axis]) + 1.0
        return Classes(tuple(places.tolist()), "float64", binary=False)

    def _scores(self, rows: Unseen, decisions: Array) -> tuple[Scores | None, list[str]]:
        if self.task == "outlier":
            return scores_on(self.predictor, decisions, None), []
        if rows.label is None:
            return None, []
        only = self.predictor.schema.options.classes
        truth, notes = label_codes(rows.label, self._coding, only)
        known = ~np.isnan(truth)
        if not known.any():
            return None, notes
        with np.errstate(over="ignore", invalid="ignore"):
            return scores_on(self.predictor, decisions[known], truth[known]), notes
