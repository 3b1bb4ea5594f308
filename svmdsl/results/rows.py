"""The table by row: each training row's decision, loss, multiplier and case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One training row. A figure is None where the model has none."""

    row: int
    """The row's number in the file, from 1."""
    label: Any
    decision: Any
    """A number, or a list with a score for each class."""
    loss: Any
    multiplier: Any
    case: str


@dataclass(frozen=True)
class Rows(Sequence[Row]):
    """The training rows of a result, in the file's order."""

    records: tuple[Row, ...] = ()
    note: str = ""
    """The sentences that say which losses and multipliers these are, or why there are no rows."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, key: Any) -> Any:
        return self.records[key]
