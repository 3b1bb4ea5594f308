"""Where the table lies in a delimited file: its separator, title, header and width."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from svmdsl.data.cells import COUNT_WORDS, MISSING, QUOTED, SENTENCE, number, tidy, unquoted
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=([\t;,|:~^ ])"?[;,]*\n?', re.IGNORECASE)
_COMMENT = re.compile(r"#+(\s*$| +[^\s;,|])")
_IN_QUOTES = re.compile(rf'(?<![^\t;,| \n])(("[^"]*")+|{QUOTED})')
_QUOTED_CELL = "quoted"
_PROSE = re.compile(r"[^\W\d]{2}[:;,]? +[^\W\d]{2}")
_TIGHT = re.compile(r"\t|[;,|]\S")
"""A separator with no space after it, which is therefore no punctuation."""
_TWO_NUMBERS = re.compile(r"\d[;,|]? +[-+.]?\d")
_WORD = re.compile(r"[^\W\d]{2}")
_GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")
_ORANGE_TYPES = {"d", "c", "s", "discrete", "continuous", "string", "time"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")


class Record(NamedTuple):
    """One row's cells, and the line on which it ends."""

    line: int
    cells: tuple[str, ...]

    @property
    def reach(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return max((k + 1 for k, cell in enumerate(self.cells) if cell), default=0)


class Layout:
    """The layout of a delimited file, as judged from its first lines.

    `skip` lines come before the data, and `above` of them are titles and comments. A row has
    `width` fields, and perhaps empty ones after them, up to `fields`.
    """

    def __init__(self, file: DataFile) -> None:
        self.file, self.name, header = file, file.name, file.options.header
        declared = _DECLARED.fullmatch(file.head[0]) if file.head else None  # Excel's line sep=;
        self.head = ["\n", *file.head[1:]] if declared else file.head
        self.separator = declared[1] if declared else _separator(self.head)
        rows = list(self._records(self.head))
        self._refuse_non_table(rows)
        usual = [row for row in rows if any(map(_is_number, row.cells))] or rows
        self.fields = Counter(len(row.cells) for row in reversed(usual)).most_common(1)[0][0]
        self.width = max(row.reach for row in rows if len(row.cells) == self.fields)
        start = next((k for k, row in enumerate(rows) if not self._is_title(row)), 0)
        titles, table = rows[:start], rows[start:]
        while len(table) > 1 and self._is_footnote(table[-1]):
            table.pop()
        is_cut = table[1:] and len(table[-1].cells) < self.width  # The head may end within a row.
        self._check_widths(table[:-1] if is_cut else table)
        self.decimal = _decimal_mark(cell for row in table for cell in row.cells)
        if header is not False and (found := self._odd_header(titles, table)):
            titles = [title for title in titles if title.line < found.line]
            table, header = [found, *table], True
        first, *body = table
        if header is None:
            header = self._is_header(first, body)
        if header:
            self._refuse_second_header(first, body)
            self.names, self.skip = first.cells, first.line
        else:  # A line of several cells above the table is then a row that does not fit.
            self._check_widths(t for t in titles if t.reach > 1 and t.cells[0][:1] != "#")
            self.names, self.skip = (), titles[-1].line if titles else int(bool(declared))
        comments = sum(is_comment(line, self.separator) for line in self.head[: self.skip - header])
        self.above, self.fields = len(titles) + comments, max(len(row.cells) for row in table)

    def check_every_row(self) -> list[Record]:
        """Refuse the first row of the whole file that has the wrong number of fields. Footnotes
        below the table are excused, and are returned."""
        held: list[Record] = []
        for row in (row for row in self._records(self.file.lines()) if row.line > self.skip):
            held.append(row)
            if not self._is_footnote(row):
                self._check_widths(held)
                held.clear()
        return held

    def unclosed_quote(self) -> SvmError:
        fix = 'look for a quotation mark (") that is opened and not closed'
        return SvmError(f"{self.name} has a field that never ends", help=fix)

    def _records(self, lines: Iterable[str]) -> Iterator[Record]:
        """Split the lines that are neither blank nor comments."""
        mark = self.separator
        lines = ("\n" if is_comment(line, mark) else requoted(line, mark) for line in lines)
        if mark == BLANKS:
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        try:
            records = (Record(reader.line_num, tuple(map(tidy, cells))) for cells in reader)
            yield from (record for record in records if any(record.cells))
        except csv.Error:
            raise self.unclosed_quote() from None

    def _check_widths(self, rows: Iterable[Record]) -> None:
        for row in rows:
            size = len(row.cells)
            if size < self.width or (size > self.fields and row.reach > self.fields):
                raise SvmError(
                    f"{self.name}: line {row.line} has {count(size, 'field')}, "
                    f"but the other rows have {self.width}",
                    help=f"mend or delete that line, which begins {quoted(row.cells[0])}; "
                    "a value that holds the separator needs quotation marks",
                )

    def _is_footnote(self, row: Record) -> bool:
        """Whether a row would be a remark if it were below the table: words in its first cell."""
        alone = self.width > 2 and row.reach == 1
        return alone and row.cells[0] not in MISSING and bool(_WORD.search(row.cells[0]))

    def _is_title(self, row: Record) -> bool:
        """Whether a row would be a title above the table: it begins with words, and has the wrong
        number of cells or just one."""
        misfit = len(row.cells) < self.width or row.reach > self.fields
        alone = row.reach == 1 and self.width > 2
        return (misfit or alone) and number(next(filter(None, row.cells))) is None

    def _refuse_non_table(self, rows: Sequence[Record]) -> None:
        """Refuse an empty file, running text, and Orange's format. Orange writes each column's
        type below its name, and then a line of roles, or a blank one."""
        if not rows:
            raise self.file.lacks_rows("is empty")
        if len(rows) > 2 and 2 * sum(c in _ORANGE_TYPES for c in rows[1].cells) >= rows[1].reach:
            types, roles = rows[1:3]
            blank = roles.line > types.line + 1 and {*types.cells} <= _ORANGE_TYPES - {"c", "s"}
            if blank or {*roles.cells} <= {"", "class", "meta", "ignore", "weight"}:
                cause = f"line {types.line} is a second header, with Orange's column types"
                fix = "delete it and the line below, and choose columns with --label and --drop"
                raise SvmError(f"{self.name}: {cause}", help=fix)
        wordy = sum(bool(SENTENCE.search(" ".join(row.cells))) for row in rows)
        alike = max(Counter(len(row.cells) for row in rows).values())
        if self.separator == BLANKS and 2 * wordy > len(rows) >= 2 * alike:
            raise SvmError(f"{self.name} holds sentences, not a table", help=COUNT_WORDS)

    def _odd_header(self, titles: Sequence[Record], table: Sequence[Record]) -> Record | None:
        """Find NumPy's header, in a comment, or R's, which is a name short, above the rows."""
        first, *body = table
        line = first.line - 1
        if not line or not body or _compare(first, body, self.decimal).over_numbers:
            return None
        above, below = self.head[line - 1 : line + 1]
        if is_comment(above, self.separator):
            for row in self._records([above.lstrip("# ")]):
                if len(row.cells) == len(first.cells) and not any(map(_is_number, row.cells)):
                    return Record(line, row.cells)
        elif titles and titles[-1].line == line:
            cells, in_quotes = titles[-1].cells, above[0] == below[0] == '"'
            fits = all(cells) and len(cells) == len(first.cells) - 1
            if fits and (in_quotes or len(cells) > 1) and _has_row_names(table, in_quotes):
                return Record(line, ("", *cells))
        return None

    def _is_header(self, first: Record, body: Sequence[Record]) -> bool:
        """Whether the first row names the columns. Where it could be either, the user must say."""
        numbers, over_numbers, new_words, repeated_words = _compare(first, body, self.decimal)
        if over_numbers and any(row.cells == first.cells for row in body):
            return True  # Files were joined with their headers. The second is refused as a row.
        if not numbers and not (over_numbers and repeated_words):
            return bool(over_numbers) or not repeated_words
        size = len(numbers)
        counting = size > 1 and numbers in (list(range(size)), list(range(1, size + 1)))
        surely = over_numbers > size or (counting and (over_numbers or not first.cells[0]))
        if surely and not repeated_words:
            return True
        if over_numbers or (counting and not repeated_words and body and size + new_words > 2):
            raise unsure_header(self.name, f"line {first.line}", first.cells)
        return False

    def _refuse_second_header(self, header: Record, body: Sequence[Record]) -> None:
        """Refuse a row of units or of further names, between the header and the examples."""
        if len(body) < 3:
            return
        line, contrast = body[0].line, _compare(body[0], body[1:], self.decimal)
        if contrast.over_numbers > len(contrast.numbers) and not contrast.repeated_words:
            raise SvmError(
                f"{self.name}: line {line} looks like units or a second header, not an example: "
                f"{listing(map(quoted, body[0].cells))}",
                help=f"keep one row of column names: delete line {header.line} or line {line}",
            )


def unsure_header(name: str, row: str, cells: Iterable[str]) -> SvmError:
    return SvmError(
        f"{name}: cannot tell whether {row} is a header or data: {listing(map(quoted, cells))}",
        help="say which with --header or --no-header",
    )


def is_comment(line: str, separator: str) -> bool:
    """Whether a line is a comment. A row that begins with #N/A, #12 or #ff0000 is not."""
    if not line.startswith("#"):
        return False
    return bool(_COMMENT.match(line)) or (separator != BLANKS and separator not in line)


def requoted(line: str, separator: str) -> str:
    """Put double quotation marks round each field that has Weka's single ones."""
    if separator == BLANKS or "'" not in line:
        return line

    def usual(field: re.Match[str]) -> str:
        return '"' + unquoted(field[1]).replace('"', '""') + '"' if field[1] else field[0]

    mark = re.escape(separator)
    return re.sub(rf'"[^"]*"|(?<![^{mark}]) *(?!")({QUOTED}) *(?![^{mark}\n])', usual, line)


def _separator(head: Sequence[str]) -> str:
    """Find the separator. It is a mark that occurs equally often in at least half of the last rows.
    Of several, it is the one that leaves the most digits in whole numeric cells, as a semicolon
    does beside decimal commas."""
    lines, scores = _last_rows(head), {}
    for mark in _SEPARATORS:
        rows = [line.split(mark) for line in lines if mark in line]
        if rows and 2 * max(Counter(map(len, rows)).values()) >= len(lines):
            digits = sum(len(cell) for row in rows[-5:] for cell in row[:50] if _is_number(cell))
            scores[mark] = digits, len(rows)
    found, body = max(scores, key=scores.__getitem__, default=BLANKS), lines[1:] or lines
    if found == BLANKS and 3 * body.count(_QUOTED_CELL) >= len(body):
        return "\t"  # Many lines are one quoted cell, so there is one column.
    if found == "," and "," in "".join(body) and all(map(_has_only_decimal_commas, body)):
        return BLANKS
    return BLANKS if found == "\t" and _spaces_separate_too(body) else found


def _last_rows(head: Sequence[str]) -> list[str]:
    """Give the last lines, with one word in place of each quoted cell. Where enough of them are
    plainly rows, titles and footnotes are left out, since their punctuation separates nothing."""
    text = _IN_QUOTES.sub(_QUOTED_CELL, "".join(e for e in head if not _COMMENT.match(e)))
    lines = [line for line in text.split("\n") if line.strip()][-20:]
    rows = [line for line in lines if _TIGHT.search(line) or not _PROSE.search(line)]
    plain = [line for line in rows if _TIGHT.search(line) or _TWO_NUMBERS.search(line)]
    return rows if 4 * len(plain) >= len(lines) else lines


def _spaces_separate_too(lines: Sequence[str]) -> bool:
    """Whether in every line the tabs leave several numbers together, which are not thousands."""

    def several(cell: str) -> bool:
        numbers = sum(word in MISSING or number(word) is not None for word in cell.split())
        padded = numbers and "  " in cell
        return bool(padded or numbers == len(cell.split()) > 1) and not _GROUPED.fullmatch(cell)

    return all(any(several(cell.strip()) for cell in line.split("\t")) for line in lines)


def _has_only_decimal_commas(line: str) -> bool:
    """Whether blanks separate the line's cells and every comma is a decimal mark: 1,5 2,25 yes."""
    words = line.split()
    inside = (re.fullmatch(r"[-+]?\d+,\d+|[^,;|]+", word) for word in words)
    return "\t" not in line and len(words) > 1 and all(inside)


def _is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return number(cell) is not None or number(cell, ",") is not None


def _has_row_names(table: Sequence[Record], in_quotes: bool) -> bool:
    cells = [row.cells[0] for row in table]
    counting = cells == [str(k + 1) for k in range(len(cells))]
    words, whole = not any(map(_is_number, cells)), all(map(str.isdecimal, cells))
    return len(set(cells)) == len(cells) > 2 and (counting or words or (in_quotes and whole))


def _decimal_mark(cells: Iterable[str]) -> str:
    """Find the decimal mark. It is a comma only if the cells show that, which 1,234 does not."""
    marked = (cell for cell in cells if "," in cell or "." in cell)
    commas = ["," in cell for cell in marked if _is_number(cell) and not _THOUSANDS.fullmatch(cell)]
    return "," if 2 * sum(commas) > len(commas) else "."


class _Contrast(NamedTuple):
    """How a row compares with the rows below it.

    It has these `numbers`. Of its words, `over_numbers` head a column of numbers, `repeated_words`
    come again in their columns, and `new_words` do not.
    """

    numbers: list[float]
    over_numbers: int
    new_words: int
    repeated_words: int


def _compare(first: Record, body: Sequence[Record], decimal: str) -> _Contrast:
    """Compare a row with the rows below it, to judge whether it is a header."""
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
