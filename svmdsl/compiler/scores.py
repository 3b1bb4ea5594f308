"""A model's scores, on whichever rows are being scored."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.compiler.evaluator import Evaluator, Frame
from svmdsl.compiler.inputs import Inputs, array_value, default_of
from svmdsl.compiler.known import Leaf, evaluate, located
from svmdsl.compiler.labels import shape_of, union, volume
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Array

_DECISIONS = tree.Symbol("decision", "let", tree.NOWHERE)


class ScoreEvaluator(Evaluator):
    """`inputs` hold the rows being scored. The decision may rest on the training rows, which go by
    the same names, so it is not evaluated here: `decisions` are its values on these rows, and
    `decide` gives it at any other points. The `required` data takes no default."""

    def __init__(
        self,
        inputs: Inputs,
        decisions: Array,
        decide: Callable[[Any], Array],
        required: Container[str],
    ) -> None:
        super().__init__(inputs.program)
        inputs.supply(self)
        self._decide, self._required = decide, required
        assert self.program.decision is not None
        axes = (self.program.row_axis, *self.program.decision.body.axes)
        self.values[_DECISIONS.name] = array_value(decisions, axes)
        self._defaults: Mapping[str, tree.Data] = {e.name: e for e in self.program.all(tree.Data)}

    def score(self, score: tree.Score) -> float:
        with located(score.span):
            return float(evaluate(self.value(score.value).known, ()))

    def named(self, name: str) -> Value:
        if name not in self.values and (data := self._defaults.get(name)):
            if name in self._required:
                raise SvmError(f"the rows have no {name}")
            self.values[name] = array_value(default_of(data, self), data.axes)
        return super().named(name)

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        if not isinstance(node, tree.Decided):
            return super()._dispatch(node, frame)
        if own := self._on_own_rows(node):
            return self.value(own, frame)
        decision = self.program.decision
        assert decision is not None
        first, *further = (self.value(each, frame) for each in node.arguments)
        rows = first.axes[: len(first.axes) - len(decision.parameter.axes)]
        values = [first, *(each.over(rows) for each in further)]
        batch = union(*(each.loops for each in values), rows)
        own_axes = self.labels(decision.body.axes)
        if frame.skipped or not volume(batch):
            return Value.number(0).over(rows + own_axes)
        columns = (evaluate(each.known, batch + each.axes[len(rows) :]) for each in values)
        found = self._decide(np.hstack([each.reshape(volume(batch), -1) for each in columns]))
        labels = batch + own_axes
        return Value.of(Leaf(found.reshape(shape_of(labels)), labels), rows + own_axes)

    def _on_own_rows(self, node: tree.Decided) -> tree.Expr | None:
        """`decision(X[i])` is an entry of the decisions, so a pair of rows costs no features."""
        decision, matrix = self.program.decision, self.program.matrix
        assert decision is not None and matrix is not None
        first, names = node.arguments[0], (matrix.name, *(e.name for e in decision.further))
        row = first.indices[:1] if isinstance(first, tree.Index) else ()
        for name, argument in zip(names, node.arguments, strict=True):
            base = argument
            at: tuple[tree.Expr | None, ...] = ()
            if isinstance(argument, tree.Index) and not any(argument.indices[1:]):
                base, at = argument.base, argument.indices[:1]
            if not (isinstance(base, tree.Name) and base.symbol.kind == "data"):
                return None
            if base.name != name or at != row:
                return None
        whole = tree.Name(_DECISIONS.name, symbol=_DECISIONS, span=first.span)
        found = tree.Index(whole, row, span=node.span) if row else whole
        return replace(found, axes=node.axes)
