"""Rows at the foot of a table that are not examples: totals and footnotes."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from svmdsl.data.loaded import Column
from svmdsl.data.readers.layout import is_footnote
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|avg|median)(:| \(.*\))?", re.IGNORECASE
)
_LAST_ROWS = 5


def count_footnotes(columns: Sequence[Column]) -> int:
    """How many of the last rows hold words in their first cell, and nothing else."""
    if len(columns) <= 2 or not columns[0].is_text:
        return 0
    alone = np.logical_and.reduce([column.missing() for column in columns[1:]])
    size = 0
    while size < len(alone) - 1 and alone[-1 - size] and is_footnote(columns[0].values[-1 - size]):
        size += 1
    return size


def refuse_summary_row(columns: Sequence[Column], rows: np.ndarray, name: str) -> None:
    """Refuse a row that is called a total or a mean, or that adds up the rows above it."""
    for column in columns:
        if column.is_text and (k := _named_summary(column, column is columns[0])) is not None:
            raise SvmError(
                f"{name}: row {rows[k]} has {quoted(column.values[k])} in {column.title}, "
                "so it is a summary, not an example",
                help="delete that row",
            )
    if _last_row_adds_up(columns):
        raise SvmError(
            f"{name}: the last row adds up the rows above it, so it is a summary, not an example",
            help="delete that row",
        )


def _named_summary(column: Column, leading: bool) -> int | None:
    """A word that other rows have too is a category, as `average` is beside `good` and `poor`."""
    size = len(column.values)
    for k in range(max(1, size - (_LAST_ROWS if leading else 1)), size):
        cell = column.values[k]
        if isinstance(cell, str) and _SUMMARY.fullmatch(cell):
            sure = "total" in cell.casefold() or (leading and not _repeats(column.values[:k]))
            if sure and np.count_nonzero(column.values == cell) == 1:
                return k
    return None


def _repeats(values: np.ndarray) -> bool:
    words = [cell for cell in values.tolist() if isinstance(cell, str) and cell.isalpha()]
    return len(set(words)) < len(words)


def _last_row_adds_up(columns: Sequence[Column]) -> bool:
    """Every number in it is its column's sum, and two of them are unlike any value above."""
    unlike = 0
    for column in columns:
        if column.values.dtype.kind not in "iuf" or not np.isfinite(column.values[-1]):
            continue
        above, last = column.values[:-1], column.values[-1]
        with np.errstate(over="ignore", invalid="ignore"):
            if len(above) < 4 or not np.isclose(np.nansum(above), last, rtol=1e-4, atol=0):
                return False
        unlike += last not in above
    return unlike >= 2
