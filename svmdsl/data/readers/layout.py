"""Where the table lies in a delimited file: its separator, title, header and width."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from svmdsl.data.cells import COUNT_WORDS, MISSING, QUOTED, SENTENCE, number, tidy, unquoted
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=([\t;,|:~^ ])"?[;,]*\n?', re.IGNORECASE)
_COMMENT = re.compile(r"#+(\s*$| +[^\s;,|])")
_WORD = re.compile(r"[^\W\d]{2}")
_GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")
_ORANGE_TYPES = {"d", "c", "s", "discrete", "continuous", "string", "time"}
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
    above: int
    """How many titles and comments there are above the table."""


def is_comment(line: str, separator: str) -> bool:
    """A first cell such as #N/A, #12 or #ff0000 does not make its row a comment."""
    if not line.startswith("#"):
        return False
    return bool(_COMMENT.match(line)) or (separator != BLANKS and separator not in line)


def requoted(line: str, separator: str) -> str:
    """The line with double quotation marks round each field that has Weka's single ones."""

    if separator == BLANKS or "'" not in line:
        return line

    def usual(field: re.Match[str]) -> str:
        return '"' + unquoted(field[1]).replace('"', '""') + '"' if field[1] else field[0]

    mark = re.escape(separator)
    return re.sub(rf'"[^"]*"|(?<![^{mark}]) *(?!")({QUOTED}) *(?![^{mark}\n])', usual, line)


def is_footnote(first_cell: object) -> bool:
    """Whether a cell that is alone in a row below the table is a remark, not part of an example."""
    return isinstance(first_cell, str) and bool(_WORD.search(first_cell))


def records(lines: Iterable[str], separator: str, name: str) -> Iterator[Record]:
    """The rows that are not blank and not comments."""
    lines = ("\n" if is_comment(line, separator) else requoted(line, separator) for line in lines)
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


def above_footnotes(rows: Iterable[Record], width: int) -> Iterator[Record]:
    held: list[Record] = []
    for row in rows:
        held.append(row)
        if not (width > 2 and not any(row.cells[1:]) and is_footnote(row.cells[0])):
            yield from held
            held.clear()


def find_layout(head: Sequence[str], name: str, header: bool | None) -> Layout:
    declared = _DECLARED.fullmatch(head[0]) if head else None  # Excel's first line, sep=;
    head = ["\n", *head[1:]] if declared else head
    separator = declared[1] if declared else _separator(head)
    rows = list(records(head, separator, name))
    if not rows:
        raise SvmError(f"{name} is empty", help="it needs a row for each example")
    _refuse_orange_header(rows, name)
    sizes = [len(row.cells) for row in reversed(rows)]
    wordy = sum(bool(SENTENCE.search(" ".join(row.cells))) for row in rows)
    if separator == BLANKS and 2 * wordy > len(rows) > 2 * max(Counter(sizes).values()) - 1:
        raise SvmError(f"{name} holds sentences, not a table", help=COUNT_WORDS)
    with_numbers = [len(row.cells) for row in reversed(rows) if _has_number(row)]
    fields = Counter(with_numbers or sizes).most_common(1)[0][0]
    width = max(row.reach for row in rows if len(row.cells) == fields)
    start = next((k for k, row in enumerate(rows) if not _is_title(row, width, fields)), 0)
    titles, table = rows[:start], list(above_footnotes(rows[start:], width)) or rows[start:]
    check_widths(table[:-1] or table, width, fields, name)  # the head may end within the last
    decimal = _decimal_mark(cell for row in table for cell in row.cells)
    if header is not False and (found := _odd_header(head, titles, table, separator, decimal)):
        titles = [title for title in titles if title.line < found.line]
        table, header = [found, *table], True
    first, *body = table
    if header is None:
        header = _is_header(first, body, decimal, name)
    if header:
        refuse_second_header(first, body, decimal, name)
    else:  # then a line of several cells is a header or a row that does not fit
        check_widths(
            (t for t in titles if t.reach > 1 and t.cells[0][:1] != "#"), width, fields, name
        )
    above = titles[-1].line if titles else int(bool(declared))
    skip = first.line if header else above
    comments = sum(is_comment(line, separator) for line in head[: skip - header])
    return Layout(
        separator,
        decimal,
        first.cells if header else (),
        skip=skip,
        width=width,
        fields=max(len(row.cells) for row in table),
        above=len(titles) + comments,
    )


def _separator(head: Sequence[str]) -> str:
    """Ask the csv module about the last lines, clear of any title; else about some, one by one."""
    lines = [line for line in head if line.strip() and not _COMMENT.match(line)]
    last = lines[1:][-20:]
    if any("," in line for line in last) and all(map(_has_only_decimal_commas, last)):
        return BLANKS
    if not (found := _sniff(lines[-20:])):
        votes = Counter(_sniff([line]) for line in lines[:: len(lines) // 15 + 1])
        found = max(votes, key=lambda each: (votes[each], bool(each)), default=None)
    return BLANKS if not found or (found == "\t" and _spaces_separate_too(last or lines)) else found


def _spaces_separate_too(lines: Sequence[str]) -> bool:
    """Whether in every line the tabs leave several numbers together, which are not thousands."""

    def several(cell: str) -> bool:
        numbers = sum(word in MISSING or number(word) is not None for word in cell.split())
        padded = numbers and "  " in cell
        return bool(padded or numbers == len(cell.split()) > 1) and not _GROUPED.fullmatch(cell)

    return all(any(several(cell.strip()) for cell in line.split("\t")) for line in lines)


def _refuse_orange_header(rows: Sequence[Record], name: str) -> None:
    """Orange writes each column's type below its name, and then a line of roles, or a blank one."""
    if len(rows) > 2 and 2 * sum(c in _ORANGE_TYPES for c in rows[1].cells) >= rows[1].reach:
        blank = rows[2].line > rows[1].line + 1 and {*rows[1].cells} <= _ORANGE_TYPES - {"c", "s"}
        if blank or {*rows[2].cells} <= {"", "class", "meta", "ignore", "weight"}:
            raise SvmError(
                f"{name}: line {rows[1].line} is a second header, with Orange's column types",
                help="delete it and the line below, and choose columns with --label and --drop",
            )


def _has_only_decimal_commas(line: str) -> bool:
    """Whether blanks separate the line's cells and every comma is a decimal mark: 1,5 2,25 yes."""
    words = line.split()
    inside = (re.fullmatch(r"[-+]?\d+,\d+|[^,;|]+", word) for word in words)
    return "\t" not in line and len(words) > 1 and all(inside)


def _sniff(lines: Sequence[str]) -> str | None:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)  # a comma beside a semicolon is a decimal mark
    with suppress(csv.Error):
        return sniffer.sniff("".join(line[:2000] for line in lines), _SEPARATORS).delimiter
    return None


def _has_number(row: Record) -> bool:
    return any(number(cell) is not None or number(cell, ",") is not None for cell in row.cells)


def _odd_header(
    head: Sequence[str],
    titles: Sequence[Record],
    table: Sequence[Record],
    separator: str,
    decimal: str,
) -> Record | None:
    """A header on the line above the rows: NumPy's, in a comment, or R's, which is a name short."""
    first, *body = table
    line = first.line - 1
    if not line or not body or _compare(first, body, decimal).over_numbers:
        return None
    if is_comment(head[line - 1], separator):
        for row in records([head[line - 1].lstrip("# ")], separator, "the header"):
            if len(row.cells) == len(first.cells) and not _has_number(row):
                return Record(line, row.cells)
    elif titles and titles[-1].line == line:
        cells = titles[-1].cells
        in_quotes = head[line - 1].startswith('"') and head[line].startswith('"')
        fits = all(cells) and len(cells) == len(first.cells) - 1
        if fits and (in_quotes or len(cells) > 1) and _has_row_names(table, in_quotes):
            return Record(line, ("", *cells))
    return None


def _has_row_names(table: Sequence[Record], in_quotes: bool) -> bool:
    cells = [row.cells[0] for row in table]
    counting = cells == [str(k + 1) for k in range(len(cells))]
    words = all(number(cell) is None and number(cell, ",") is None for cell in cells)
    whole = all(cell.isdecimal() for cell in cells)
    return len(set(cells)) == len(cells) > 2 and (counting or words or (in_quotes and whole))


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


class _Contrast(NamedTuple):
    """A row beside those below it: its numbers, and its words counted by what lies under them."""

    numbers: list[float]
    over_numbers: int
    new_words: int
    repeated_words: int


def _compare(first: Record, body: Sequence[Record], decimal: str) -> _Contrast:
    numbers: list[float] = []
    over_numbers = new_words = repeated_words = 0
    below = zip_longest(*(row.cells for row in body), fillvalue="")
    for cell, column in zip_longest(first.cells, below, fillvalue=""):
        if cell in MISSING:
            continue
        if (value := number(cell, decimal)) is not None:
            numbers.append(value)
            continue
        present = [other for other in column if other not in MISSING]
        if 2 * sum(number(other, decimal) is not None for other in present) > len(present):
            over_numbers += 1
        elif cell in present:
            repeated_words += 1
        else:
            new_words += 1
    return _Contrast(numbers, over_numbers, new_words, repeated_words)


def refuse_second_header(header: Record, body: Sequence[Record], decimal: str, name: str) -> None:
    """Refuse a row of units or of further names, between the header and the examples."""
    if len(body) < 3:
        return
    second = body[0]
    contrast = _compare(second, body[1:], decimal)
    if contrast.over_numbers > len(contrast.numbers) and not contrast.repeated_words:
        raise SvmError(
            f"{name}: line {second.line} looks like units or a second header, not an example: "
            f"{listing(map(quoted, second.cells))}",
            help=f"keep one row of column names: delete line {header.line} or line {second.line}",
        )


def _is_header(first: Record, body: Sequence[Record], decimal: str, name: str) -> bool:
    """Whether the first row names the columns. Where it could be either, the user must say."""
    numbers, over_numbers, new_words, repeated_words = _compare(first, body, decimal)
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
