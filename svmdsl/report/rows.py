"""The table by row as text, for a terminal and a page alike."""

from typing import Any, NamedTuple

from svmdsl.data.cells import spelling
from svmdsl.report.arrays import NEGLIGIBLE
from svmdsl.report.text import NOTHING, number
from svmdsl.results import Result

HEADING = "row", "label", "decision", "loss", "multiplier", "case"
_FIGURES = HEADING[2:5]


class RowTable(NamedTuple):
    """A heading and a line of cells for each row. `note` says which losses and multipliers they
    are, or why there are no lines."""

    heading: tuple[str, ...]
    cells: list[list[str]]
    note: str


def row_table(result: Result) -> RowTable:
    """Tabulate the training rows, in fractions where the result has them."""
    rows = result.rows
    columns = [_column([getattr(row, name) for row in rows]) for name in _FIGURES]
    if exact := result.exact and result.exact.rows:
        columns = [
            [_fraction(getattr(row, name), cell) for row, cell in zip(exact, column, strict=True)]
            for name, column in zip(_FIGURES, columns, strict=True)
        ]
    cells = [
        [str(row.row), NOTHING if row.label is None else spelling(row.label), *figures, row.case]
        for row, *figures in zip(rows, *columns, strict=True)
    ]
    return RowTable(HEADING, cells, rows.note)


def _fraction(value: Any, rounded: str) -> str:
    """Write an exact figure, or mark the rounded one that stands in for it."""
    if value is None:
        return rounded if rounded == NOTHING else f"≈{rounded}"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _column(values: list[Any]) -> list[str]:
    """Write a column's numbers, with 0 for any that is only rounding beside the others."""
    entries = [each if isinstance(each, list) else [each] for each in values]
    least = NEGLIGIBLE * max((abs(e or 0) for each in entries for e in each), default=0)
    return [", ".join(number(e and e * (abs(e) >= least)) for e in each) for each in entries]
