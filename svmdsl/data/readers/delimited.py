"""Reading delimited text as a table, with pandas."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise, zip_longest

import numpy as np

from svmdsl.data.cells import MISSING, as_integers, find_chosen, interpreted
from svmdsl.data.joining import joined_column
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.readers.file import DataFile
from svmdsl.data.readers.layout import BLANKS, Layout, Record, is_comment, requoted
from svmdsl.errors import SvmError
from svmdsl.wording import Counted, count, quoted

_SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|mean|average|avg|median)(:| \(.*\))?|(source|note)s?:.*"
)
_BARE_RETURN = re.compile(rb"\r(?!\n)")
_LAST_ROWS = 5
_LEAST_BLOCK = 50
_BLOCK_BYTES = 1 << 18
_BLOCK_LINES = 1000


class _Body(io.TextIOBase):
    """The text below the header, without its comment lines."""

    def __init__(self, lines: Iterator[str], separator: str) -> None:
        self.lines, self.separator, self.comments = lines, separator, 0

    def read(self, size: int | None = -1) -> str:
        """Give the next block, whatever its size, which is all that pandas asks."""
        while lines := list(islice(self.lines, _BLOCK_LINES)):
            kept = [line for line in lines if not is_comment(line, self.separator)]
            self.comments += len(lines) - len(kept)
            if kept:
                return "".join(requoted(line, self.separator) for line in kept)
        return ""


def read_delimited(file: DataFile) -> Loaded:
    return next(delimited_blocks(file))


def delimited_blocks(file: DataFile, size: int | None = None) -> Iterator[Loaded]:
    """Read the table in blocks of so many rows, or else whole."""
    layout, before = Layout(file), 0
    body = _Body(islice(file.lines(), layout.skip, None), layout.separator)
    below = cache(layout.check_every_row)
    for columns, following in pairwise(
        chain(_with_long_end(_parse(file, layout, body, size)), [[]])
    ):
        # The columns that the first rows have stay in every block, so that the blocks are alike.
        while len(columns) > (layout.width if size else 0) and _is_blank(columns[-1]):
            columns.pop()
        empty = _empty_rows(columns)
        # pandas pads a short row without a word, so a gap in the last column calls for a check.
        footnotes = below() if columns and (columns[-1].missing() & ~empty).any() else []
        if not empty.all():
            rows = before + np.arange(1, len(empty) + 1)
            table = Table(tuple(columns), rows)
            yield _tidied(file, layout, table, empty, None if following else (body, footnotes))
        elif not (following or before):
            raise file.lacks_rows()
        before += empty.size


def _with_long_end(blocks: Iterator[list[Column]]) -> Iterator[list[Column]]:
    """Join a short last block to the one before, since it may hold nothing but footnotes."""
    held = next(blocks, [])
    for columns in blocks:
        if len(columns[0].values) < _LEAST_BLOCK:
            held = [joined_column(pair) for pair in zip(held, columns, strict=True)]
        else:
            yield held
            held = columns
    yield held


def _is_blank(column: Column) -> bool:
    return not column.named and bool(column.missing().all())


def _tidied(
    file: DataFile,
    layout: Layout,
    table: Table,
    empty: np.ndarray,
    end: tuple[_Body, list[Record]] | None,
) -> Loaded:
    """Leave out the `empty` rows and, if the table is the file's `end`, the footnotes there."""
    notes, lost = list[str](), int(empty.sum()) if len(table.columns) > 1 else 0
    if end and layout.above:
        notes.append(f"left out {count(layout.above, 'line')} above the table")
    if end and end[0].comments:
        notes.append(f"left out {count(end[0].comments, 'comment line')}")
    if lost:
        notes.append(Counted.of("left out ", lost, "row", " with no values"))
        table = table.take(~empty)
    columns, rows = list(table.columns), table.rows
    if end and (size := len(end[1])):
        remark = quoted(end[1][0].cells[0])
        notes.append(f"left out {count(size, 'line')} below the table, from {remark} on")
        columns, rows = [column.take(slice(-size)) for column in columns], rows[:-size]
        columns[0] = replace(columns[0], values=interpreted(columns[0].values, layout.decimal))
    if end and len(rows):
        _refuse_summary_row(columns, rows, file.name)
    whole = tuple(replace(column, values=as_integers(column.values)) for column in columns)
    return Loaded(file.name, Table(whole, rows, lost), notes=tuple(notes))


def _parse(file: DataFile, layout: Layout, body: _Body, size: int | None) -> Iterator[list[Column]]:
    """Read the rows, so many at a time. pandas reads a path in parallel, so it gets one if the text
    is plain."""
    import pandas as pd

    marks = _special_bytes(file, layout.skip)
    by_path = marks is not None and marks <= {ord(" ")}
    names = [name for _, name in zip_longest(range(layout.fields), layout.names)]
    titles = [name or f"column {k + 1}" for k, name in enumerate(names)]
    kept = {find_chosen(each, titles, "--keep", file.name) for each in file.options.keep}
    with _faults_named(file, layout):
        found = pd.read_csv(
            file.path if by_path else body,
            skiprows=layout.skip if by_path else 0,
            compression=None,
            sep=r"\s+" if layout.separator == BLANKS else layout.separator,
            decimal=layout.decimal,
            header=None,
            names=range(layout.fields),
            index_col=False,
            skipinitialspace=marks != set(),  # looking for padding slows it by a quarter
            keep_default_na=False,
            na_values={k: () if k in kept else MISSING for k in range(layout.fields)},
            dtype=dict.fromkeys(kept, object) or None,
            chunksize=size,
        )
    with found if size else nullcontext(iter([found])) as frames:
        while True:
            with _faults_named(file, layout):
                if (frame := next(frames, None)) is None:
                    return
            cells = [frame[k].to_numpy() for k in range(layout.fields)]
            read = (Column.at(k, name, cells[k], layout.decimal) for k, name in enumerate(names))
            yield [replace(e, text=cells[k]) if k in kept else e for k, e in enumerate(read)]


@contextmanager
def _faults_named(file: DataFile, layout: Layout) -> Iterator[None]:
    """Turn what pandas raises for a faulty file into an error that names the fault."""
    from pandas import errors

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", errors.DtypeWarning)
            warnings.simplefilter("error", errors.ParserWarning)
            yield
    except UnicodeError:
        raise file.not_text() from None
    except (errors.ParserError, errors.ParserWarning) as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        if "inside string" in str(error):
            raise layout.unclosed_quote() from None
        layout.check_every_row()
        raise SvmError(
            f"{file.name} has rows of different lengths: {str(error).split(': ')[-1].strip()}",
            help="give every row the same number of fields",
        ) from None


def _special_bytes(file: DataFile, skip: int) -> set[int] | None:
    """Find which of #, ', NUL and space the rows have. Give None unless the file is UTF-8 with at
    most a header above the rows, and no line ends in a bare CR."""
    if skip > 1 or file.options.encoding or file.is_gzipped:
        return None
    found: set[int] = set()
    with file.path.open("rb") as stream:
        block = stream.readline()
        while block:
            if b"\r" in block and _BARE_RETURN.search(block):
                return None
            if not skip:
                found.update(mark for mark in b"#'\0 " if mark in block)
            block, skip = stream.read(_BLOCK_BYTES) + stream.readline(), 0
    return found


def _empty_rows(columns: Sequence[Column]) -> np.ndarray:
    empty = np.array(True)
    for column in columns:
        empty = empty & column.missing()
        if not empty.any():
            break
    return empty


def _refuse_summary_row(columns: Sequence[Column], rows: np.ndarray, name: str) -> None:
    """Refuse a row that is called a total or a mean, or that adds up the rows above it, or that is
    a footnote with as many cells as the table.

    A word that other rows have too is a category. So is `average` outside the first column, or
    where other words such as `good` and `poor` repeat.
    """
    sign = "the last row adds up the rows above it" if _last_row_adds_up(columns) else None
    for column in columns:
        cells, leading = column.values, column is columns[0]
        for k in range(len(rows))[-_LAST_ROWS if leading else -1 :]:
            if _SUMMARY.fullmatch(word := str(cells[k])) and np.count_nonzero(cells == word) == 1:
                above = [cell for cell in cells[:k] if cell and cell.isalpha()]
                is_summary = "total" in word.casefold() or leading and len({*above}) == len(above)
                if (k > 0 and is_summary) or (leading and ":" in word):
                    sign = f"row {rows[k]} has {quoted(word)} in {column.title}"
    if sign:
        message = f"{name}: {sign}, so it is a summary or a note, not an example"
        raise SvmError(message, help="delete that row")


def _last_row_adds_up(columns: Sequence[Column]) -> bool:
    """Whether every number in the last row is its column's sum, and two are unlike any above."""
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
