"""Delimited text to a table, through pandas' reader."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from svmdsl.data.cells import MISSING, as_integers, column_of
from svmdsl.data.layout import BLANKS, Layout, check_widths, find_layout, records, unclosed_quote
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.text import TextFile
from svmdsl.data.wording import count, quoted
from svmdsl.errors import SvmError

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_delimited(file: TextFile, head: Sequence[str], header: bool | None) -> Loaded:
    layout = find_layout(head, file.name, header)
    columns = _parse(file, layout)
    while columns and not columns[-1].named and columns[-1].missing().all():
        columns.pop()
    empty = np.logical_and.reduce([column.missing() for column in columns])
    if empty.all():
        raise SvmError(f"{file.name} has no rows of data", help="it needs a row for each example")
    if (columns[-1].missing() & ~empty).any():  # pandas pads a short row without a word
        _check_every_row(file, layout)
    notes = layout.notes
    if empty.any() and len(columns) > 1:
        columns = [column.take(~empty) for column in columns]
        notes += (f"left out {count(empty.sum(), 'row')} with no values",)
        rows = np.flatnonzero(~empty) + 1
    else:
        rows = np.arange(1, len(empty) + 1)
    _refuse_summary_row(columns[0], file.name)
    return Loaded(file.name, Table(tuple(map(_whole, columns)), rows), notes=notes)


def _parse(file: TextFile, layout: Layout) -> list[Column]:
    import pandas as pd

    try:
        with file.open() as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            for _ in range(layout.skip):
                stream.readline()
            by_path = layout.skip <= 1 and file.is_plain()  # pandas reads a path in parallel
            frame = pd.read_csv(
                file.stored if by_path else stream,
                skiprows=layout.skip if by_path else 0,
                compression=None,
                sep=r"\s+" if layout.separator == BLANKS else layout.separator,
                decimal=layout.decimal,
                header=None,
                names=range(layout.fields),
                index_col=False,
                skipinitialspace=True,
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
        check_widths(rows, layout.width, layout.fields, file.name)


def _refuse_summary_row(first: Column, name: str) -> None:
    last = first.values[-1]
    is_summary = isinstance(last, str) and last.casefold().rstrip(":") in _SUMMARIES
    if is_summary and last not in first.values[:-1]:
        raise SvmError(
            f"{name}: the last row begins with {quoted(last)}, so it is a summary, not an example",
            help="delete that row",
        )


def _whole(column: Column) -> Column:
    return replace(column, values=as_integers(column.values))
