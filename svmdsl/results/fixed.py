"""How a point at which some variables were held stands to the model's optimum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from svmdsl.problem import Status


@dataclass(frozen=True)
class Broken:
    """One row of a constraint that the held values break."""

    constraint: str
    row: int | None
    """The number of the data's row in the file, if the constraint runs over the rows."""
    index: tuple[int, ...]
    """The constraint's own indices, from 1."""
    by: float


@dataclass(frozen=True)
class Fixed:
    """What `fix` adds to a result."""

    values: Mapping[str, Any]
    """The held variables by name. An entry that was left free is NaN."""
    status: Status
    """How the solve with nothing held ended."""
    optimum: float | None
    """The objective of that solve, if it was solved."""
    gap: float | None
    """How much worse the held point's objective is. None if that point breaks a constraint."""
    broken: tuple[Broken, ...] = ()

    @property
    def conflict(self) -> dict[str, list[int]]:
        """Each broken constraint, with its data rows or else its entries."""
        found: dict[str, dict[int, None]] = {}
        for each in self.broken:
            places = each.index[:1] if each.row is None else (each.row,)
            found.setdefault(each.constraint, {}).update(dict.fromkeys(places))
        return {name: list(places) for name, places in found.items()}
