"""The fitted function: a model's `decision` with the solved values in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import Affine, affine_form, decide, solved_evaluator
from svmdsl.data import Preparation
from svmdsl.errors import SvmError
from svmdsl.language.tree import Task
from svmdsl.problem import Array


@dataclass(frozen=True, eq=False)
class FittedFunction:
    inputs: Inputs
    values: Mapping[str, Any]
    duals: Mapping[str, Array]
    preparation: Preparation
    affine: Affine | None
    """The decision as weights and an offset, where it is affine in its argument."""

    @staticmethod
    def of(
        inputs: Inputs,
        values: Mapping[str, Any],
        duals: Mapping[str, Array],
        preparation: Preparation,
    ) -> FittedFunction:
        assert inputs.program.decision is not None
        affine = affine_form(solved_evaluator(inputs, values, duals), inputs.program.decision)
        return FittedFunction(inputs, values, duals, preparation, affine)

    @property
    def task(self) -> Task:
        assert self.inputs.program.task is not None
        return self.inputs.program.task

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
            return points @ self.affine.weights.T + self.affine.offset
        return decide(solved_evaluator(self.inputs, self.values, self.duals), decision, points)

    def codes(self, decisions: Array) -> Array:
        """What each decision predicts: -1 or +1, a class from 1, or the value itself."""
        if self.task == "multiclass":
            return np.argmax(decisions, axis=1) + 1.0
        return decisions if self.task == "regression" else np.where(decisions >= 0, 1.0, -1.0)

    def labels(self, decisions: Array) -> Array:
        """The predictions as the user's own labels. With no target, -1 marks an outlier."""
        codes = self.codes(decisions)
        return codes.astype(int) if self.task == "outlier" else self.preparation.decode(codes)

    def decision_function(self, data: Any) -> Array:
        """The decision for each row of a matrix, a data frame or a file."""
        matrix = self.preparation.request.matrix
        if matrix is None:
            return self.on(np.atleast_1d(np.asarray(data, dtype=float)))
        return self.on(self.preparation.apply(data).arrays[matrix.name])

    def predict(self, data: Any) -> Array:
        """The prediction for each row, in the training data's own labels."""
        return self.labels(self.decision_function(data))
