"""Where the table lies in a delimited file: its separator, title, header and width."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from svmdsl.data.cells import MISSING, number, tidy
from svmdsl.data.wording import count, listing, quoted
from svmdsl.errors import SvmError

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_SEPARATORS = "\t;,|"
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Record:
    """One row's cells, and the line on which it ends."""

    line: int
    cells: tuple[str, ...]

    @property
    def reach(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return max((k + 1 for k, cell in enumerate(self.cells) if cell), default=0)


@dataclass(frozen=True)
class Layout:
    """`skip` lines come before the data. A row has `width` fields, and perhaps empty ones after."""

    separator: str
    decimal: str
    names: tuple[str, ...]
    skip: int
    width: int
    fields: int
    notes: tuple[str, ...]


def records(lines: Iterable[str], separator: str, name: str) -> Iterator[Record]:
    """The rows that are not blank."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            record = Record(reader.line_num, tuple(map(tidy, cells)))
            if any(record.cells):
                yield record
    except csv.Error:
        raise unclosed_quote(name) from None


def unclosed_quote(name: str) -> SvmError:
    return SvmError(
        f"{name} has a field that never ends",
        help='look for a quotation mark (") that is opened and not closed',
    )


def check_widths(rows: Iterable[Record], width: int, fields: int, name: str) -> None:
    for row in rows:
        if len(row.cells) < width or (len(row.cells) > fields and row.reach > fields):
            raise SvmError(
                f"{name}: line {row.line} has {count(len(row.cells), 'field')}, "
                f"but the other rows have {width}",
                help=f"mend or delete that line, which begins {quoted(row.cells[0])}; "
                "a value that holds the separator needs quotation marks",
            )


def find_layout(head: Sequence[str], name: str, header: bool | None) -> Layout:
    separator = _separator(head)
    rows = list(records(head, separator, name))
    if not rows:
        raise SvmError(f"{name} is empty", help="it needs a row for each example")
    fields = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    width = max(row.reach for row in rows if len(row.cells) == fields)
    start = next((k for k, row in enumerate(rows) if not _is_title(row, width, fields)), 0)
    titles, (first, *body) = rows[:start], rows[start:]
    check_widths(body[:-1], width, fields, name)  # the head may end in the middle of the last
    check_widths([first], width, fields, name)
    decimal = _decimal_mark(cell for row in rows[start:] for cell in row.cells)
    if header is None:
        header = _is_header(first, body, decimal, name)
    if not header:  # then a line of several cells is a header or a row that does not fit
        check_widths(
            (t for t in titles if t.reach > 1 and t.cells[0][:1] != "#"), width, fields, name
        )
    above = titles[-1].line if titles else 0
    names = (first.cells[0].removeprefix("# "), *first.cells[1:]) if header else ()
    return Layout(
        separator,
        decimal,
        names,
        skip=first.line if header else above,
        width=width,
        fields=max(len(row.cells) for row in rows[start:]),
        notes=(f"left out {count(len(titles), 'line')} above the table",) if titles else (),
    )


def _separator(head: Sequence[str]) -> str:
    """Ask the csv module about the last lines, clear of any title; then about fewer."""
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)  # a comma beside a semicolon is a decimal mark
    for sample in (lines[-20:], lines[len(lines) // 2 :][:1]):
        with suppress(csv.Error):
            return sniffer.sniff("".join(line[:2000] for line in sample), _SEPARATORS).delimiter
    return BLANKS


def _is_title(row: Record, width: int, fields: int) -> bool:
    filled = [cell for cell in row.cells if cell]
    if number(filled[0]) is not None:
        return False
    return len(row.cells) < width or row.reach > fields or (row.reach == 1 and width > 2)


def _decimal_mark(cells: Iterable[str]) -> str:
    """A comma where the cells show it to be one. By itself, 1,234 does not."""
    commas = points = 0
    for cell in cells:
        if "," in cell and number(cell, ",") is not None:
            commas += not _MAYBE_THOUSANDS.fullmatch(cell)
        elif "." in cell and number(cell) is not None:
            points += not _MAYBE_THOUSANDS.fullmatch(cell.replace(".", ","))
    return "," if commas > points else "."


def _is_header(first: Record, body: Sequence[Record], decimal: str, name: str) -> bool:
    """Whether the first row names the columns. Where it could be either, the user must say."""
    numbers: list[float] = []
    over_numbers = new_words = repeated_words = 0
    below = zip_longest(*(row.cells for row in body), fillvalue="")
    for cell, column in zip_longest(first.cells, below, fillvalue=""):
        if cell in MISSING:
            continue
        present = [other for other in column if other not in MISSING]
        if (value := number(cell, decimal)) is not None:
            numbers.append(value)
        elif 2 * sum(number(other, decimal) is not None for other in present) > len(present):
            over_numbers += 1
        elif cell in present:
            repeated_words += 1
        else:
            new_words += 1
    if not numbers and not (over_numbers and repeated_words):
        return bool(over_numbers) or not repeated_words
    size = len(numbers)
    counting = numbers in (list(range(size)), list(range(1, size + 1))) and not repeated_words
    if over_numbers > size and not repeated_words:
        return True
    if counting and size > 1 and (over_numbers or not first.cells[0]):
        return True
    if over_numbers or (counting and body and size + new_words > 2 and size > 1):
        raise SvmError(
            f"{name}: cannot tell whether line {first.line} is a header or data: "
            f"{listing(map(quoted, first.cells))}",
            help="say which with --header or --no-header",
        )
    return False
