"""What the user is told about their data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.wording import count, listing


@dataclass(frozen=True, eq=False)
class Note:
    """A sentence, and all the rows (by number) and columns (by name) that it says were left out.

    A `warning` is something that the user should probably act on.
    """

    text: str
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    columns: tuple[str, ...] = ()
    warning: bool = False

    def about(self, source: str) -> Note:
        return replace(self, text=f"{source}: {self.text}")


def rows_left_out(rows: np.ndarray, which: str) -> Note:
    return Note(f"left out {count(len(rows), 'row')} {which}", rows=rows)


def columns_left_out(names: Iterable[str], which: str = "", noun: str = "column") -> Note:
    names = tuple(names)
    what = f"{count(len(names), noun)} {which}".rstrip()
    return Note(f"left out {what}: {listing(names)}", columns=names)
