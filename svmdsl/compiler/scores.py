"""Evaluating a model's `score` statements, on whichever rows are being scored."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from svmdsl.compiler.evaluator import Evaluator, Frame
from svmdsl.compiler.inputs import Inputs, default_of
from svmdsl.compiler.known import Leaf, evaluate, located, positions, same_entries
from svmdsl.compiler.labels import shape_of, union, volume
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Array

_Decide = Callable[[Any], Array]


class ScoreEvaluator(Evaluator):
    """An evaluator for scores, whose `inputs` hold the rows being scored.

    The decision may depend on the training rows, which go by the same names, so it is not evaluated
    here. `decisions` are its values on the rows being scored, and `decide` gives it at any other
    points. Data that is named in `required` never takes its default.
    """

    def __init__(
        self, inputs: Inputs, decisions: Array, decide: _Decide, required: Container[str]
    ) -> None:
        super().__init__(inputs.program)
        inputs.supply(self, inputs.solved)
        self._decisions, self._decide = np.asarray(decisions, dtype=float), decide
        self._required = required
        self._defaults = {e.name: e for e in self.program.all(tree.Data)}

    def score(self, score: tree.Score) -> float:
        with located(score.span):
            return float(evaluate(self.value(score.value).known, ()))

    def named(self, name: str) -> Value:
        if name not in self.arrays and (data := self._defaults.get(name)):
            if name in self._required:
                raise SvmError(f"the rows have no {name}")
            self.arrays[name] = default_of(data, self)
        return super().named(name)

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        if not isinstance(node, tree.Decided):
            return super()._dispatch(node, frame)
        decision, matrix = self.program.decision, self.program.matrix
        assert decision is not None and matrix is not None
        first, *further = (self.value(each, frame) for each in node.arguments)
        rows = first.axes[: len(first.axes) - len(decision.parameter.axes)]
        values = [first, *(each.over(rows) for each in further)]
        batch = union(*(each.loops for each in values), rows)
        own_axes = self.labels(decision.body.axes)
        if frame.skipped or not volume(batch):
            return Value.number(0).over(rows + own_axes)
        # The decisions on the rows being scored are at hand, so a pair of rows costs no features.
        names = matrix.name, *(each.name for each in decision.further)
        pairs = zip(names, values, strict=True)
        picked, *others = (self._rows_picked(name, each, len(rows)) for name, each in pairs)
        if picked and all(each and same_entries(picked, each) for each in others):
            return Value.of(Leaf(self._decisions, (picked, *own_axes)), rows + own_axes)
        columns = (evaluate(each.known, batch + each.axes[len(rows) :]) for each in values)
        found = self._decide(np.hstack([each.reshape(volume(batch), -1) for each in columns]))
        labels = batch + own_axes
        return Value.of(Leaf(found.reshape(shape_of(labels)), labels), rows + own_axes)

    def _rows_picked(self, name: str, value: Value, leading: int) -> Leaf | None:
        """Return the rows that the value picks, if it is whole rows of the data of this name. Its
        first `leading` axes run over those rows."""
        known, data = value.known, name in self.arrays and self.named(name)
        if not (data and isinstance(known, Leaf) and known.array is data.known.leaves()[0].array):
            return None
        row, *rest = known.indices
        if tuple(rest) != value.axes[leading:]:
            return None
        return row if isinstance(row, Leaf) else positions((row,))
