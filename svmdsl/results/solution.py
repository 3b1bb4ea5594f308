"""What solving one of a model's problems found, whichever method found it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import value_of
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import decision_uses, uses
from svmdsl.problem import Array, Status
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.results.conflict import Proof
from svmdsl.results.decisions import Formula, Hyperplane
from svmdsl.results.lazy import Lazy, LazyParts, T
from svmdsl.risk.margins import Margin


@dataclass(frozen=True)
class LocalSolve:
    """The convex steps by which a problem that is not convex was solved."""

    objectives: tuple[float, ...]
    """The model's own objective after each step from the best start."""
    reached: tuple[float | None, ...]
    """The objective at the local point from each start, or None if the start led to none."""

    @property
    def distinct(self) -> int:
        """How many different objectives the starts reached, to four significant digits."""
        values = sorted(each for each in self.reached if each is not None)
        return len(values[:1]) + sum(b - a > 1e-4 * abs(b) + 1e-12 for a, b in pairwise(values))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outcome(LazyParts):
    """How a solve ended, in the terms of the model as written."""

    data: Dataset
    status: Status
    solver: str
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The time taken to "compile", "solve" and "certify"."""
    reason: str | None = None
    objective: float | None = None
    bound: float | None = None
    bound_source: str | None = None
    violation: float | None = None
    local: LocalSolve | None = None
    """How the convex steps went, if the answer came from them."""

    @property
    def solved(self) -> bool:
        return self.status in ("optimal", "local", "feasible")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Outcome, ABC):
    """The answer to one problem, from either road.

    The fields are known when the solve ends, and all else is worked out only if it is asked for.
    Rows are given by their positions, from 0.
    """

    inputs: Inputs
    has_point: bool = False
    """Whether the variables have values. If not, `values` and `margins` may not be read."""
    proof: Proof | None = None
    """For `infeasible`: the multipliers that add the constraints up to a contradiction."""
    ray: Mapping[str, Any] | None = None
    """For `unbounded`: a direction in which the objective improves for ever."""
    next_start: Lazy[object] = Lazy(None)
    """What a later solve of the same stage, with other parameters, may begin from. The start is
    small and can be pickled. None if there is nothing worth passing on."""
    grams: Sequence[Gram] = ()
    """The kernels that the solve used, which remember their last products."""
    is_one_of_many: bool = False
    """Whether this is a fold, a pair or the like, whose ties a user would not want to hear of."""

    @property
    @abstractmethod
    def values(self) -> Values:
        """The variables and duals, with the `let`s and the decision that follow from them."""

    @property
    @abstractmethod
    def margins(self) -> Sequence[Margin]:
        """Where the data's rows lie beside the edges of the model's losses."""

    @abstractmethod
    def warnings(self) -> list[str]:
        """List what makes this solution's predictions doubtful."""

    @cached_property
    def size(self) -> int:
        """About how many numbers this solution keeps in memory."""
        return entries(self.data)

    def decision_scale(self) -> float:
        """Return the size of what the model compares a decision with, such as a hinge's 1."""
        return max((each.constant for each in self.margins), default=0.0)

    def plainly_varies(self) -> bool:
        """Whether the solve itself shows that the decision varies over the training rows."""
        return False

    def restated(self, values: Values) -> Self:
        """Return this solution with other inputs and values. The margins and ties are worked out
        first, since they belong to the problem that was solved."""
        _ = self.margins
        return self.with_parts(inputs=values.inputs, values=values)

    def read(self, part: Callable[[], T]) -> T:
        """Work out something that rests on this solution, with the solve's threads and kernels.
        After the solve, `values`, `margins` and `warnings` are read only in this way."""
        with threads_for(self.size), sharing_grams(self.grams), np.errstate(all="ignore"):
            return part()


@dataclass(frozen=True, eq=False)
class Values:
    """The `let`s and the decision, from the values of a problem's variables and duals."""

    inputs: Inputs
    solved: Mapping[str, Any]
    """The variables of the problem that was solved. A `let` that is among them keeps its value."""
    duals: Lazy[Mapping[str, Any]] = Lazy(dict)
    """For each of that problem's named constraints, the rate of change of the objective with the
    constraint's right side."""
    squared: Sequence[tuple[Array, Array]] = ()
    """Accurate values of squared expressions, each with the rounding error in working it out from
    the variables. A `let` that is within that error of one takes its value."""
    known_plane: Hyperplane | None = None
    """The decision, where the solve has already found it as a hyperplane."""
    failures: dict[str, SvmError] = field(default_factory=dict)
    """Why any `let` has no value. This is filled in when `variables` is first read."""

    @cached_property
    def known(self) -> Inputs:
        """The inputs, with the variables and duals of all the problems so far."""
        duals = {name: plain(each) for name, each in {**self.inputs.duals, **self.duals}.items()}
        return replace(self.inputs, solved={**self.inputs.solved, **self.solved}, duals=duals)

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        """The variables of all the problems so far, then each `let` that depends on them."""
        known, program = self.known, self.inputs.program
        evaluator, values = known.evaluator(), dict(known.solved)
        variables = {var.name for var in program.all(tree.Var)}
        for let in program.all(tree.Let):
            unknowns = {n for n in uses(program, let) if n in variables or n.startswith("dual(")}
            if not unknowns or (unknowns & variables) - values.keys():
                continue
            try:
                value = values[let.name] = plain(value_of(evaluator, let.name))
            except SvmError as error:
                self.failures[let.name] = error.with_traceback(None)
                continue
            for exact, doubt in () if sparse.issparse(value) else self.squared:
                if exact.size == np.size(value) and np.all(abs(np.ravel(value) - exact) <= doubt):
                    values[let.name] = plain(exact.reshape(np.shape(value)))
                    evaluator = known.evaluator(values)
        return values

    @cached_property
    def decision(self) -> Hyperplane | Formula:
        """The decision of a model whose problems are all solved. Reading it raises an error if the
        decision has no value."""
        return self.known_plane or (found := Formula.of(self.for_decision)).hyperplane() or found

    @cached_property
    def for_decision(self) -> Inputs:
        """`known`, without the variables that the decision does not read, such as the slacks."""
        needed = decision_uses(self.inputs.program)
        named = self.variables if self.squared else self.solved
        solved = {**self.inputs.solved, **{name: named[name] for name in named if name in needed}}
        duals = self.known.duals if any(name.startswith("dual(") for name in needed) else {}
        return replace(self.inputs, solved=solved, duals=duals)


def plain(array: Array) -> Any:
    """Return the value as a float or an array, with no negative zero."""
    if sparse.issparse(array):
        return array
    return array + 0.0 if np.ndim(array) else float(array) + 0.0


def total_seconds(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Add up the time that these solves took for each step."""
    return {step: sum(each.seconds[step] for each in outcomes) for step in outcomes[0].seconds}


def entries(data: Dataset) -> int:
    """Count the numbers in the data's arrays, and in the features that any landmarks give it."""
    rows = max((array.shape[0] for array in data.arrays.values() if array.ndim), default=0)
    return sum(array.size for array in data.arrays.values()) + rows * (data.landmark_count or 0)
