"""A risk form with its data: the `Risk` to minimise, and the way back to the model's own terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from svmdsl.normal.problem import Relation
from svmdsl.problem import Array, Grid
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import Bindings
from svmdsl.risk.risk import Cost, Iterate, Risk

Recentring = Callable[[Cost], Cost]
"""A function that writes a cost in the variables of a point, which may be centred."""


@dataclass(frozen=True, eq=False)
class Multipliers:
    """The multipliers of one relation, signed so that an inequality's are not negative."""

    relation: Relation
    grid: Grid
    values: Array


@dataclass(frozen=True, eq=False)
class Optimum:
    """A checked answer to a risk."""

    x: Array
    multipliers: list[Array] | None
    """The multipliers of the risk's costs, then of its limit's. A general solver may give none."""
    value: float
    bound: float
    """A lower bound on the risk. For a dual, the risk is the negative of what the model
    minimises."""
    price: float = 0.0
    """The multiplier of the limit."""


class Instance(ABC):
    """A primal or dual form with its data: a risk, its limits, and the meaning of their answer."""

    risk: Risk
    bindings: Bindings
    limits: tuple[Risk, ...] = ()
    """Convex functions that must be at most 0, such as a budget. A method takes at most one."""
    thresholds: Sequence[int] = ()
    """The places in x of the variables that were added for `sum_largest`."""
    is_dual = False
    """Whether the model's variables are the risk's multipliers."""
    needs_check = False
    """Whether the risk leaves out a bound. The model may then have an optimum when it has none."""

    @abstractmethod
    def variables(self, found: Optimum) -> Mapping[str, Any]:
        """Return the model's variables by name, each in its declared shape."""

    @abstractmethod
    def multipliers(self, x: Array, u: list[Array], price: float | None) -> list[Multipliers]:
        """Return the multipliers of the model's constraints. u has those of the risk's costs and
        then the limit's. With no price, u is a proof that the hard constraints conflict."""

    @abstractmethod
    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        """Return the risk's point for the variables and multipliers that another solver found."""

    def name_of(self, place: int) -> str | None:
        """Return the model's name for the entry `x[place]`, if that is a scalar variable."""
        return None

    @abstractmethod
    def margins(self, x: Array, u: list[Array] | None, seen: Recentring) -> list[Margin]:
        """Return how the rows lie against the edges of the losses at x."""

    def bounds(self, found: Optimum) -> tuple[float, float]:
        """Return the value of what the model minimises, and a lower bound on its minimum."""
        return found.value, found.bound

    def squared(self, found: Optimum) -> Sequence[tuple[Array, Array]]:
        """Return accurate values of expressions that the model squares, each with the rounding
        error of the model's own sum for it."""
        return ()

    def check(self, found: Optimum) -> None:  # noqa: B027
        """Raise `NotRisk` if the answer breaks anything that the risk leaves out."""
