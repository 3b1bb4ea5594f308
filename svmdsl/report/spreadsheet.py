"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

Cell = str | int | float | None

_STARTS_OF_FORMULAS = ("=", "+", "-", "@", "\t", "\r")
_SIGN_OR_NUMBER = re.compile(r"[+-](([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?)?")


def csv_text(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Write a table as CSV. Numbers read back exactly, None is an empty cell, and text stays
    text."""
    text = _Lines(newline="")
    # The writer quotes a cell that holds a character of its line ending, so it is given both.
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(map(inert, headings))
    writer.writerows([inert(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()


def inert(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would take for a formula."""
    starts = text.startswith(_STARTS_OF_FORMULAS) or text.lstrip().startswith(_STARTS_OF_FORMULAS)
    return f"'{text}" if starts and not _SIGN_OR_NUMBER.fullmatch(text) else text


class _Lines(io.StringIO):
    """A buffer that ends each of the CSV writer's lines with a bare line feed."""

    def write(self, line: str) -> int:
        return super().write(line[:-2] + "\n")
