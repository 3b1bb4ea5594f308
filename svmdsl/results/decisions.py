"""The forms that a model's `decision` takes once its unknowns are solved."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.compiler.direct import Expansion, Indirect, expanded_on
from svmdsl.compiler.evaluator import Evaluator
from svmdsl.compiler.solved import affine_form, decide, is_kernel, value_of
from svmdsl.data.arrays import cut
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.uses import decision_uses
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve

PROBES = 50
"""How many training rows a decision is tried on, where a few will do."""

NEGLIGIBLE = 1e-8
"""A weight counts as 0 if it is at most this share of the largest."""


def sample(points: Any, most: int = PROBES) -> Any:
    """Pick at most `most` of these rows, evenly spaced."""
    return points[:: 1 + points.shape[0] // most]


def alike(first: Array, second: Array) -> bool:
    """Whether two arrays of decisions differ only by rounding."""
    return first.shape == second.shape and abs(first - second).max() <= 1e-9 * abs(first).max()


class DecisionFunction(Protocol):
    """What every form of a solved decision can do."""

    def on(self, points: Any) -> Array:
        """Return a number, or a score for each class, for each row of prepared features."""


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """The decision `weights @ x + offset`. Among classes, each has its own row of weights."""

    weights: Array
    offset: Array

    def on(self, points: Any) -> Array:
        return points @ self.weights.T + self.offset


@dataclass(frozen=True, eq=False)
class Formula:
    """The decision as the model writes it, with the data, values and duals that it names."""

    inputs: Inputs

    @staticmethod
    def of(known: Inputs) -> Formula:
        """Keep only what the decision needs, with each `let` but a kernel worked out."""
        program, evaluator = known.program, known.evaluator()
        lets = {let.name for let in program.all(tree.Let)} & decision_uses(program)
        kernels = {name for name in lets if is_kernel(evaluator, name)}
        return Formula(narrowed(known, decision_needs(program, kernels), evaluator))

    def on(self, points: Any, whole: bool = False) -> Array:
        with suppress(Indirect):
            return expanded_on(self.inputs.program, self.inputs.named, points)
        return decide(self.inputs.evaluator(), decision_of(self.inputs.program), points, whole)

    def hyperplane(self) -> Hyperplane | None:
        """Return the same decision as a hyperplane, if it is affine in its argument."""
        found = self.inputs.program.once(Expansion.of)
        if found and found.is_curved:
            return None
        with suppress(Indirect):
            if found and not found.kernel:
                weights, offset = found.coefficients(self.inputs.named)
                return Hyperplane(weights + 0.0, np.array(offset))
        form = affine_form(self.inputs.evaluator(), decision_of(self.inputs.program))
        return Hyperplane(*form) if form else None

    @property
    def named(self) -> dict[str, Any]:
        """All the formula's arrays by name. A constraint's dual is named `dual(NAME)`."""
        duals = {f"dual({name})": each for name, each in self.inputs.duals.items()}
        return {**self.inputs.arrays, **self.inputs.solved, **duals}

    def changed(self, arrays: Mapping[str, Any], lengths: Mapping[str, int] = {}) -> Formula:
        """Return the formula with other values for some `named` arrays and axes' lengths."""
        known, named = self.inputs, {**self.named, **arrays}
        data = {name: named[name] for name in known.arrays}
        solved = {name: named[name] for name in known.solved}
        duals = {name: named[f"dual({name})"] for name in known.duals}
        lengths = {**known.lengths, **lengths}
        return Formula(replace(known, arrays=data, solved=solved, duals=duals, lengths=lengths))

    def pruned(self, variables: Mapping[str, Any], probes: Any) -> Formula:
        """Drop from the formula each point of a kernel that has no weight, and each training row
        that has no weight in the `variables` that the formula is made from."""
        program, formula = self.inputs.program, self
        for space in feature_spaces(program):
            formula = formula._pruned_along(space, formula.inputs.solved, probes)
        needed = decision_uses(program)
        weights = {e.name: variables[e.name] for e in program.all(tree.Var) if e.name in needed}
        return formula._pruned_along(str(program.row_axis), weights, probes)

    def _pruned_along(self, axis: str, weights: Mapping[str, Any], probes: Any) -> Formula:
        """Keep only the places on this axis that have a weight. All are kept if the decision at the
        probes would change, as it does if it takes a mean over the rows."""
        program, named = self.inputs.program, self.named
        shapes = program.once(shapes_of)
        if not (weights := {n: abs(each) for n, each in weights.items() if axis in shapes[n]}):
            return self

        def weighted(share: float) -> Array:
            found = np.zeros(self.inputs.lengths.get(axis, 0), dtype=bool)
            for name, sizes in weights.items():
                places = (sizes > share * sizes.max()).nonzero()
                for own in compress(places, (each == axis for each in shapes[name])):
                    found[own] = True
            return found.nonzero()[0]

        kept = weighted(NEGLIGIBLE)
        if not len(kept) or axis in decision_of(program).parameter.axes:
            return self
        arrays = {name: cut(each, shapes[name], {axis: kept}) for name, each in named.items()}
        smaller = self.changed(arrays, {axis: len(kept)})
        # Mapped points appear only in weighted sums, unless the decision takes one by its position.
        only_summed = axis != program.row_axis and all(shapes[n].count(axis) < 2 for n in named)
        if only_summed and len(weighted(0)) == len(kept):
            return smaller
        with suppress(SvmError):
            return smaller if alike(self.on(probes), smaller.on(probes)) else self
        return self


def decision_of(program: Program) -> tree.Decision:
    """Return the `decision` statement of a program that is known to have one."""
    assert program.decision is not None
    return program.decision


def decision_needs(program: Program, kernels: set[str]) -> set[str]:
    """Name the arrays that a `Formula` holds. Each `let` is stored, except that these `kernels` are
    worked out again from the rows."""
    stored = {let.name for let in program.all(tree.Let)} - kernels
    return decision_uses(program, stored) - kernels


def feature_spaces(program: Program) -> list[str]:
    """Name the model's kernels. Each name is also the axis of that kernel's points."""
    return [kernel.name for kernel in (program.written or program).all(tree.Kernel)]


def shapes_of(program: Program) -> dict[str, tuple[tree.Axis, ...]]:
    """Return the axes of each name that a `Formula` may hold."""
    duals = {f"dual({name})": each.axes or () for name, each in program.constraints.items()}
    return {**program.shapes, **duals}


def value_names(program: Program) -> set[str]:
    """Name the variables and the `let`s."""
    return {name for name, each in program.symbols.items() if each.kind in ("var", "let")}


def narrowed(known: Inputs, needed: set[str], evaluator: Evaluator) -> Inputs:
    """Keep of the inputs only the data, variables, `let`s and duals that are needed."""
    arrays = {name: each for name, each in known.arrays.items() if name in needed}
    solved = {}
    for name in sorted(needed & known.program.once(value_names)):
        is_dense = isinstance(given := known.solved.get(name), np.ndarray | float)
        solved[name] = np.array(given, float) if is_dense else value_of(evaluator, name)
    duals = {n: _storable(each) for n, each in known.duals.items() if f"dual({n})" in needed}
    return replace(known, arrays=arrays, solved=solved, duals=duals)


def _storable(array: Any) -> Any:
    """Make a sparse array dense unless it is a matrix, since no other can be cut and saved."""
    if not sparse.issparse(array) or array.ndim == 2:
        return array
    reserve(math.prod(array.shape))
    return array.toarray()
