"""The forms that a model's `decision` takes once its unknowns are solved."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import affine_form, decide, is_kernel, solved_evaluator, value_of
from svmdsl.data.arrays import cut
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve
from svmdsl.problem.tolerances import RELATIVE

PROBES = 50
"""How many training rows a decision is tried on, where a few will do."""


def sample(points: Any, most: int = PROBES) -> Any:
    """At most so many of these rows, evenly spaced."""
    return points[:: 1 + points.shape[0] // most]


class DecisionFunction(Protocol):
    def on(self, points: Any) -> Array:
        """For each row of prepared features, a number, or a score for each class."""


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """`weights @ x + offset`. For a decision over classes, there is a row of weights a class."""

    weights: Array
    offset: Array

    def on(self, points: Any) -> Array:
        return points @ self.weights.T + self.offset

    def size_of_terms(self, point: Any) -> float:
        return float(np.abs(self.offset).max())


@dataclass(frozen=True, eq=False)
class Formula:
    """The decision as the model writes it, with the data, values and duals that it names."""

    inputs: Inputs
    values: Mapping[str, Any]
    duals: Mapping[str, Array]

    @staticmethod
    def of(inputs: Inputs, values: Mapping[str, Any], duals: Mapping[str, Array]) -> Formula:
        """Keep only what the decision needs, with each `let` but a kernel worked out."""
        program = inputs.program
        assert program.decision is not None
        evaluator = solved_evaluator(inputs, values, duals)
        lets = {let.name for let in program.all(tree.Let)}
        while True:
            needed = uses(program, program.decision, given=lets)
            if not (kernels := {name for name in needed & lets if is_kernel(evaluator, name)}):
                break
            lets -= kernels
        arrays = {name: array for name, array in inputs.arrays.items() if name in needed}
        return Formula(
            Inputs(program, arrays, inputs.params, inputs.lengths),
            {name: value_of(evaluator, name) for name in sorted(needed & (lets | values.keys()))},
            {name: _storable(dual) for name, dual in duals.items() if f"dual({name})" in needed},
        )

    @property
    def _statement(self) -> tree.Decision:
        assert self.inputs.program.decision is not None
        return self.inputs.program.decision

    def on(self, points: Any, whole: bool = False) -> Array:
        evaluator = solved_evaluator(self.inputs, self.values, self.duals)
        return decide(evaluator, self._statement, points, whole)

    def hyperplane(self) -> Hyperplane | None:
        """The same decision, if it is affine in its argument."""
        form = affine_form(solved_evaluator(self.inputs, self.values, self.duals), self._statement)
        return Hyperplane(*form) if form else None

    def size_of_terms(self, point: Any) -> float:
        """The size of the terms that cancel, from the slope along solved scalars such as rho."""

        def nudged(named: Mapping[str, Any]) -> dict[str, Any]:
            return {n: v if np.ndim(v) else (1 + RELATIVE) * v for n, v in named.items()}

        moved = Formula(self.inputs, nudged(self.values), nudged(self.duals))
        return float(np.abs(moved.on(point) - self.on(point)).max() / RELATIVE)

    def on_rows(self, axis: str, places: Array, probes: Any | None) -> Formula:
        """The formula with only these places on the axis, if that changes nothing at any probes."""
        program, kept = self.inputs.program, {axis: places}
        arrays = {n: cut(a, program.shapes[n], kept) for n, a in self.inputs.arrays.items()}
        smaller = Formula(
            replace(self.inputs, arrays=arrays, lengths={**self.inputs.lengths, axis: len(places)}),
            {n: cut(v, program.shapes[n], kept) for n, v in self.values.items()},
            {n: cut(d, program.constraints[n].axes or (), kept) for n, d in self.duals.items()},
        )
        if probes is None:
            return smaller
        try:
            whole, part = self.on(probes), smaller.on(probes)
        except SvmError:
            return self
        same = (
            whole.shape == part.shape and np.abs(whole - part).max() <= 1e-9 * np.abs(whole).max()
        )
        return smaller if same else self


def _storable(array: Any) -> Any:
    """Only a matrix can be cut and saved while it is sparse."""
    if not sparse.issparse(array) or array.ndim == 2:
        return array
    reserve(math.prod(array.shape))
    return array.toarray()
