"""The fitted function: a model's `decision` with the solved values in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import Affine, affine_form, decide, solved_evaluator, value_of
from svmdsl.data import DataOptions, Schema
from svmdsl.data.arrays import cut
from svmdsl.data.unseen import Unseen, read_unseen
from svmdsl.errors import SvmError
from svmdsl.language.tree import Let, Task
from svmdsl.language.uses import uses
from svmdsl.problem import Array


@dataclass(frozen=True, eq=False)
class Predictor:
    inputs: Inputs
    values: Mapping[str, Any]
    duals: Mapping[str, Array]
    schema: Schema
    affine: Affine | None
    """The decision as weights and an offset, where it is affine in its argument."""
    rounding: float = 0.0
    """A decision this near 0 is 0. It is set for outliers, where many rows lie exactly there."""

    @staticmethod
    def of(
        inputs: Inputs,
        values: Mapping[str, Any],
        duals: Mapping[str, Array],
        schema: Schema,
    ) -> Predictor:
        """It holds only what the decision needs, with each `let` already worked out."""
        program = inputs.program
        assert program.decision is not None
        evaluator = solved_evaluator(inputs, values, duals)
        lets = {let.name for let in program.all(Let)}
        needed = uses(program, program.decision, given=lets)
        return Predictor(
            replace(
                inputs, arrays={name: a for name, a in inputs.arrays.items() if name in needed}
            ),
            {name: value_of(evaluator, name) for name in sorted(needed & (lets | values.keys()))},
            {name: dual for name, dual in duals.items() if f"dual({name})" in needed},
            schema,
            affine_form(evaluator, program.decision),
        )

    def on_rows(self, axis: str, places: Array, probes: Any) -> Predictor:
        """With only these places on the axis, if that changes nothing at the probes."""
        program, kept = self.inputs.program, {axis: places}
        inputs = replace(
            self.inputs,
            arrays={n: cut(a, program.shapes[n], kept) for n, a in self.inputs.arrays.items()},
            lengths={**self.inputs.lengths, axis: len(places)},
        )
        smaller = replace(
            self,
            inputs=inputs,
            values={n: cut(v, program.shapes[n], kept) for n, v in self.values.items()},
            duals={
                n: cut(d, program.constraints[n].axes or (), kept) for n, d in self.duals.items()
            },
        )
        try:
            whole, part = self.on(probes), smaller.on(probes)
        except SvmError:
            return self
        same = (
            whole.shape == part.shape and np.abs(whole - part).max() <= 1e-9 * np.abs(whole).max()
        )
        return smaller if same else self

    @property
    def task(self) -> Task:
        assert self.inputs.program.task is not None
        return self.inputs.program.task

    @property
    def width(self) -> int:
        """The number of features that the decision takes."""
        decision = self.inputs.program.decision
        assert decision is not None
        (axis,) = decision.parameter.axes
        return self.inputs.lengths[axis] if isinstance(axis, str) else axis

    def on(self, points: Any) -> Array:
        """The decision at points that are already prepared, one a row."""
        decision = self.inputs.program.decision
        assert decision is not None
        axes = decision.parameter.axes
        shape = tuple(self.inputs.lengths[axis] if isinstance(axis, str) else axis for axis in axes)
        if points.shape[1:] != shape:
            if np.prod(points.shape[1:]) != np.prod(shape):
                raise SvmError(
                    f"decision takes shape {shape}, and each row has shape {points.shape[1:]}",
                    decision.parameter.span,
                )
            points = points.reshape(points.shape[0], *shape)
        if self.affine is not None and len(shape) == 1:
            values = points @ self.affine.weights.T + self.affine.offset
        else:
            values = decide(
                solved_evaluator(self.inputs, self.values, self.duals), decision, points
            )
        return np.where(np.abs(values) > self.rounding, values, 0) if self.rounding else values

    def codes(self, decisions: Array) -> Array:
        """What each decision predicts: -1 or +1, a class from 1, or the value itself."""
        if self.task == "multiclass":
            return np.argmax(decisions, axis=1) + 1.0
        return decisions if self.task == "regression" else np.where(decisions >= 0, 1.0, -1.0)

    def labels(self, decisions: Array) -> Array:
        """The predictions as the user's own labels. With no target, -1 marks an outlier."""
        codes = self.codes(decisions)
        return codes.astype(int) if self.task == "outlier" else self.schema.decode(codes)

    def decision_function(self, data: Any) -> Array:
        """The decision for each row of a matrix, a data frame or a file."""
        options = replace(self.schema.options, label=None, drop_missing=False, arrays={})
        return self.for_every_row(data, options)

    def for_every_row(self, data: Any, options: DataOptions) -> Array:
        """An array cannot show that a row was left out, so none may be."""
        rows, decisions = self.applied(data, options)
        if len(rows.rows) < rows.size:
            gap = np.argmax(rows.rows != np.arange(len(rows.rows)) + 1) + 1
            raise SvmError(
                f"{rows.name}: row {gap} has no values, so it can have no prediction",
                help="delete that row, or use svmdsl predict, which gives it empty cells",
            )
        return decisions

    def applied(self, data: Any, options: DataOptions) -> tuple[Unseen, Array]:
        """The rows as they were read with these options, and the decision for each."""
        rows = read_unseen(self.schema, self.width, data, options)
        with np.errstate(over="ignore", invalid="ignore"):
            decisions = self.on(rows.points)
        if not (finite := np.isfinite(decisions)).all():
            raise SvmError(
                f"{rows.name}: the decision for row {rows.rows[np.nonzero(~finite)[0][0]]} "
                "is too large for a floating-point number",
                help="check that row's values",
            )
        return rows, decisions

    def predict(self, data: Any) -> Array:
        """The prediction for each row, in the training data's own labels."""
        return self.labels(self.decision_function(data))
