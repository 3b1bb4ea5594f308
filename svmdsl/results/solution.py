"""What solving one of a model's problems found, whichever method found it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.language.uses import uses
from svmdsl.problem import Array, Status
from svmdsl.problem.threads import threads_for
from svmdsl.results.conflict import Conflict
from svmdsl.results.feature_space import NEGLIGIBLE
from svmdsl.results.values import Values
from svmdsl.risk.margins import Margin


@dataclass(frozen=True)
class StageResult:
    """How one of several problems ended."""

    status: Status
    objective: float | None
    bound: float | None
    solver: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(ABC):
    """The fields are known when the solve ends, and are in the terms of the model as written. All
    else is worked out only if it is asked for. Rows are given by their positions, from 0."""

    inputs: Inputs
    data: Dataset
    status: Status
    solver: str
    seconds: Mapping[str, float]
    """The time taken to "compile", "solve" and "certify"."""
    reason: str | None = None
    objective: float | None = None
    bound: float | None = None
    bound_source: str | None = None
    violation: float | None = None

    @property
    def solved(self) -> bool:
        return self.status in ("optimal", "feasible")

    @property
    def has_point(self) -> bool:
        """Whether the variables have values. Without them, only `conflict`, `warnings` and `start`
        are asked for."""
        return self.solved

    @property
    @abstractmethod
    def variables(self) -> Mapping[str, Any]:
        """This problem's variables by name, each a float or an array in its declared shape."""

    @property
    @abstractmethod
    def duals(self) -> Mapping[str, Any]:
        """For each named constraint, the rate of change of the objective with its right side."""

    @cached_property
    def values(self) -> Values:
        """The variables and duals, with the `let`s and the decision that follow from them."""
        return Values(self.inputs, self.variables, self.duals)

    @property
    @abstractmethod
    def margins(self) -> Sequence[Margin]:
        """How the data's rows stand to the edges of the model's losses."""

    def weighted_rows(self) -> Array:
        """The rows that have a weight in the decision, as in a dual. A primal has none."""
        program, axis = self.inputs.program, self.data.row_axis
        needed = uses(program, program.decision) if program.decision else set()
        found = np.zeros(self.inputs.lengths.get(axis or "", 0), dtype=bool)
        for each in program.stages[self.inputs.stage].variables:
            if each.name in needed and axis in each.axes:
                sizes = abs(self.variables[each.name])
                places = (sizes > NEGLIGIBLE * sizes.max()).nonzero()
                for own, name in zip(places, each.axes, strict=True):
                    found[own] |= name == axis
        return np.flatnonzero(found)

    def decision_scale(self) -> float:
        """The size of what the model compares a decision with, such as the 1 in a hinge loss."""
        return max((each.constant for each in self.margins), default=0.0)

    def training_decisions(self) -> Array | None:
        """The decision for each training row, if there is a quicker way than to predict it."""
        return None

    def ray(self) -> Mapping[str, Any] | None:
        """For `unbounded`: a direction in which the objective improves for ever."""
        return None

    def conflict(self, cause: str | None) -> Conflict:
        """For `infeasible`: why. `cause` is a fault in the model, which is then to blame."""
        return Conflict(None, None, self.reason or "no point meets all the constraints")

    def warnings(self) -> list[str]:
        return []

    def start(self) -> object:
        """What a later solve of the same stage, with other parameters, may begin from. It is small
        and can be pickled. None if there is nothing worth passing on."""
        return None

    @property
    def size(self) -> int:
        """About how many numbers this keeps in memory."""
        return entries(self.data)

    def reading(self) -> AbstractContextManager[Any]:
        """The context in which to evaluate the model's expressions at this solution."""
        return threads_for(self.size)


def entries(data: Dataset) -> int:
    return sum(array.size for array in data.arrays.values())
