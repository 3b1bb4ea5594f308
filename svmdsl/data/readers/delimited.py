"""Delimited text to a table, through pandas' reader."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from svmdsl.data.cells import MISSING, as_integers, column_of
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.notes import Note, rows_left_out
from svmdsl.data.readers.footers import count_footnotes, refuse_summary_row
from svmdsl.data.readers.layout import (
    BLANKS,
    Layout,
    above_footnotes,
    check_widths,
    find_layout,
    is_comment,
    records,
    requoted,
    unclosed_quote,
)
from svmdsl.data.readers.text import TextFile
from svmdsl.errors import SvmError
from svmdsl.wording import count, quoted


class _Body(io.TextIOBase):
    """The text below the header, without its comment lines."""

    def __init__(self, blocks: Iterator[list[str]], separator: str) -> None:
        self.blocks, self.separator, self.comments = blocks, separator, 0

    def read(self, size: int | None = -1) -> str:
        """The next block, whatever its size, which is all that pandas asks."""
        for lines in self.blocks:
            kept = [line for line in lines if not is_comment(line, self.separator)]
            self.comments += len(lines) - len(kept)
            if kept:
                return "".join(requoted(line, self.separator) for line in kept)
        return ""


def read_delimited(file: TextFile, head: Sequence[str], header: bool | None) -> Loaded:
    layout = find_layout(head, file.name, header)
    with closing(file.blocks(layout.skip)) as blocks:
        body = _Body(blocks, layout.separator)
        marks = file.marks_below(layout.skip, b"#' ") if layout.skip <= 1 else None
        by_path = marks is not None and marks <= {ord(" ")}  # pandas reads a path in parallel
        padded = marks is None or ord(" ") in marks  # looking for padding slows it by a quarter
        columns = _parse(file, layout, None if by_path else body, padded)
    notes = []
    if layout.above:
        notes.append(Note(f"left out {count(layout.above, 'line')} above the table"))
    if body.comments:
        notes.append(Note(f"left out {count(body.comments, 'comment line')}"))
    while columns and not columns[-1].named and columns[-1].missing().all():
        columns.pop()
    empty = _empty_rows(columns)
    if empty.all():
        raise SvmError(f"{file.name} has no rows of data", help="it needs a row for each example")
    if (columns[-1].missing() & ~empty).any():  # pandas pads a short row without a word
        _check_every_row(file, layout)
    rows = np.arange(1, len(empty) + 1)
    if empty.any() and len(columns) > 1:
        notes.append(rows_left_out(rows[empty], "with no values"))
        columns, rows = [column.take(~empty) for column in columns], rows[~empty]
    if size := count_footnotes(columns):
        remark = quoted(columns[0].values[-size])
        notes.append(Note(f"left out {count(size, 'line')} below the table, from {remark} on"))
        first, *rest = (replace(column, values=column.values[:-size]) for column in columns)
        reread = column_of(None, 0, first.values, first.decimal)
        columns, rows = [replace(first, values=reread.values), *rest], rows[:-size]
    refuse_summary_row(columns, rows, file.name)
    whole = tuple(replace(column, values=as_integers(column.values)) for column in columns)
    return Loaded(file.name, Table(whole, rows), notes=tuple(notes))


def _empty_rows(columns: Sequence[Column]) -> np.ndarray:
    empty = np.array(True)
    for column in columns:
        empty = empty & column.missing()
        if not empty.any():
            break
    return empty


def _parse(file: TextFile, layout: Layout, body: _Body | None, padded: bool) -> list[Column]:
    import pandas as pd

    try:
        with file.open(), warnings.catch_warnings():  # the open file words a decoding error
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                file.stored if body is None else body,
                skiprows=layout.skip if body is None else 0,
                compression=None,
                sep=r"\s+" if layout.separator == BLANKS else layout.separator,
                decimal=layout.decimal,
                header=None,
                names=range(layout.fields),
                index_col=False,
                skipinitialspace=padded,
                keep_default_na=False,
                na_values=sorted(MISSING),
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "inside string" in str(error):
            raise unclosed_quote(file.name) from None
        _check_every_row(file, layout)
        raise SvmError(
            f"{file.name} has rows of different lengths: {str(error).split(': ')[-1].strip()}",
            help="give every row the same number of fields",
        ) from None
    return [
        column_of(name, k, frame[k].to_numpy(), layout.decimal)
        for k, name in zip_longest(range(layout.fields), layout.names)
    ]


def _check_every_row(file: TextFile, layout: Layout) -> None:
    with file.open() as stream:
        rows = (r for r in records(stream, layout.separator, file.name) if r.line > layout.skip)
        check_widths(above_footnotes(rows, layout.width), layout.width, layout.fields, file.name)
