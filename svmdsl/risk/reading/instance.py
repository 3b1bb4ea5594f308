"""A risk form with its data: the `Risk` to minimise, and the way back to the model's own terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.normal.problem import Relation, Variable
from svmdsl.problem import Array, Grid
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk
from svmdsl.risk.risk import Cost, Iterate, Risk


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Those of one relation, signed so that an inequality's are not negative."""

    relation: Relation
    grid: Grid
    values: Array


@dataclass(frozen=True, eq=False)
class Optimum:
    """A checked answer to a risk."""

    x: Array
    multipliers: list[Array] | None
    """Those of the risk's costs, then of its limit's. A general solver may not give them."""
    value: float
    bound: float
    """These two are of the risk, which for a dual is the negative of what the model minimises."""
    price: float = 0.0
    """The multiplier of the limit."""


class Instance(ABC):
    risk: Risk
    limits: tuple[Risk, ...] = ()
    """Functions that must not be above 0. A method takes at most one."""
    is_dual = False
    """Whether the model's variables are the risk's multipliers."""

    @abstractmethod
    def variables(self, found: Optimum) -> Mapping[str, Any]:
        """The model's variables by name, each in its declared shape."""

    @abstractmethod
    def multipliers(self, x: Array, u: list[Array], price: float | None) -> list[Multipliers]:
        """The multipliers of the model's constraints. u has those of the limit's costs too."""

    @abstractmethod
    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        """The point for the values that another solver found, and its relations' multipliers."""

    @abstractmethod
    def name_of(self, place: int) -> str | None:
        """What the model calls this one of the risk's variables, if it is a number by itself."""

    @abstractmethod
    def margins(
        self, x: Array, u: list[Array] | None, seen: Callable[[Cost], Cost]
    ) -> list[Margin]:
        """How each row stands to the edges of the losses at this point. `seen` gives each cost in
        the variables that x is in."""

    def bounds(self, found: Optimum) -> tuple[float, float]:
        """The value of what the model minimises, and a lower bound on its minimum."""
        return found.value, found.bound

    def squared(self, found: Optimum) -> Sequence[tuple[Array, Array]]:
        """Accurate values of squared expressions, each with the rounding of the model's own sum."""
        return ()

    def check(self, found: Optimum) -> None:  # noqa: B027
        """Raise `NotRisk` if the answer breaks anything that the risk leaves out."""


def within_bounds(variable: Variable, values: Array, bindings: Bindings) -> Array:
    """The entries of a variable, with any that only rounding parts from a bound put on it.
    `NotRisk` is raised if one is outside its bounds."""
    cells, domain = bindings.cells(variable.at, variable.guards), variable.domain
    near = 1e-9 * max(np.abs(values).max(initial=0), 1e-3)
    ends = (variable.lower, 1, domain.lower_strict), (variable.upper, -1, domain.upper_strict)
    for end, sign, strict in ends:
        if end is not None:
            bound = KnownSum(end).at(cells)
            room = sign * (values - bound)
            if np.any(room <= 0 if strict else room < -near):
                raise NotRisk(f"a bound on {variable.entry.name} holds the answer back")
            values = values if strict else np.where(room <= near, bound, values)
    return values
