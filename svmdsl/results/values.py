"""The `let`s and the decision, from the values of a model's variables and duals."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.results.decisions import Formula, Hyperplane


@dataclass(frozen=True, eq=False)
class Values:
    inputs: Inputs
    solved: Mapping[str, Any]
    """The variables of the problem that was solved. A `let` that is among them keeps its value."""
    multipliers: Mapping[str, Any]
    """The duals of that problem."""
    squared: Sequence[tuple[Array, Array]] = ()
    """Accurate values of squared expressions, each with the rounding error in working it out from
    the variables. A `let` that is within that error of one takes its value."""
    known_plane: Hyperplane | None = None
    """The decision, where the solve has already found it as a hyperplane."""

    @cached_property
    def duals(self) -> Mapping[str, Any]:
        """The duals of all the problems so far."""
        return {name: plain(v) for name, v in {**self.inputs.duals, **self.multipliers}.items()}

    @property
    def variables(self) -> Mapping[str, Any]:
        """The variables of all the problems so far, then each `let` that depends on them."""
        return self._with_lets[0]

    @property
    def failures(self) -> Mapping[str, SvmError]:
        """Why any `let` has no value."""
        return self._with_lets[1]

    @cached_property
    def decision(self) -> Hyperplane | Formula | None:
        """None if the model has no decision, or has problems still to solve. It raises an error if
        the decision has no value."""
        inputs, program = self.inputs, self.inputs.program
        if self.known_plane or not program.decision or program.stages[inputs.stage + 1 :]:
            return self.known_plane
        values = self.variables if self.squared else {**inputs.solved, **self.solved}
        formula = Formula.of(inputs, values, self.duals)
        return formula.hyperplane() or formula

    @property
    def plane(self) -> Hyperplane | None:
        with suppress(SvmError):
            return self.decision if isinstance(self.decision, Hyperplane) else None
        return None

    @cached_property
    def _with_lets(self) -> tuple[dict[str, Any], dict[str, SvmError]]:
        inputs, program = self.inputs, self.inputs.program
        evaluator = solved_evaluator(inputs, self.solved, self.duals)
        values, failures = {**inputs.solved, **self.solved}, {}
        later = program.stages[inputs.stage + 1 :]
        pending = {var.name for stage in later for var in stage.variables}
        for name in solved_lets(program):
            if pending and not pending.isdisjoint(uses(program, program.symbols[name].body)):  # type: ignore[arg-type]
                continue
            try:
                value = values[name] = plain(value_of(evaluator, name))
            except SvmError as error:
                failures[name] = error.with_traceback(None)
                continue
            for exact, doubt in self.squared:
                if (
                    not sparse.issparse(value)
                    and exact.size == np.size(value)
                    and np.all(abs(np.ravel(value) - exact) <= doubt)
                ):
                    values[name] = plain(exact.reshape(np.shape(value)))
                    evaluator = solved_evaluator(inputs, values, self.duals)
        return values, failures


def solved_lets(program: Program) -> Iterator[str]:
    unknowns = {var.name for var in program.all(tree.Var)}
    for let in program.all(tree.Let):
        if any(name in unknowns or name.startswith("dual(") for name in uses(program, let)):
            yield let.name


def plain(array: Array) -> Any:
    """A float or an array, with no negative zero."""
    if sparse.issparse(array):
        return array
    return array + 0.0 if np.ndim(array) else float(array) + 0.0
