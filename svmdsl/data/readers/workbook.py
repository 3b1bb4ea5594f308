"""An .xlsx sheet to a table. Its cells are written out as text, so the rules for text hold."""

from __future__ import annotations

import csv
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svmdsl.data.cells import folded, number, spelling
from svmdsl.data.guards import reading_as
from svmdsl.data.loaded import Loaded
from svmdsl.data.notes import Note
from svmdsl.data.readers.delimited import read_delimited
from svmdsl.data.readers.extents import Extent, cell_name, find_extents
from svmdsl.data.readers.frames import clock
from svmdsl.data.readers.text import TextFile
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted, suggest

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_HEAD_ROWS = 200


@dataclass
class _ChangedCells:
    """The cells that were not taken as they were stored, by row and column from 0."""

    errors: list[tuple[int, int]] = field(default_factory=list)
    merged: int = 0

    def notes(self) -> Iterator[str]:
        if self.errors:
            places = listing((cell_name(*place) for place in self.errors), 4)
            yield f"read {count(len(self.errors), 'error cell')} as missing: {places}"
        if self.merged:
            yield f"gave {count(self.merged, 'merged cell')} the value shown across their rows"


def read_workbook(path: Path, name: str, options: DataOptions) -> Loaded:
    from python_calamine import CalamineWorkbook

    with tempfile.TemporaryDirectory(prefix="svmdsl-") as folder:
        copy = Path(folder, "sheet")
        with reading_as(".xlsx", name), path.open("rb") as stream:
            extents = find_extents(path, name)
            book = CalamineWorkbook.from_filelike(stream)
            title = _choose_sheet(book, extents, options.sheet, name)
            extents[title].check()
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        changed = _ChangedCells()
        with copy.open("w", encoding="utf-8", newline="") as text:
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(_rows(sheet, changed))
        others = [quoted(other) for other in book.sheet_names if other != title]
        file = TextFile(copy, f"{name}, sheet {quoted(title)}" if others else name)
        loaded = read_delimited(file, file.head(), options.header)
    notes = [f"left out {count(len(others), 'other sheet')}: {listing(others)}"] if others else []
    if extents[title].hides:
        notes.append("read the sheet's hidden rows and columns too")
    return replace(loaded, notes=(*map(Note, notes), *loaded.notes, *map(Note, changed.notes())))


def _choose_sheet(
    book: CalamineWorkbook, extents: dict[str, Extent], wanted: str | int | None, name: str
) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted is not None:
        return _named_sheet(str(wanted), titles, name)
    filled = [s for s in sheets if extents[s.name].rows]
    shown = [s.name for s in filled if s.visible == SheetVisibleEnum.Visible]
    if len(filled) == len(shown) == 1:
        return shown[0]
    if not filled:
        raise SvmError(f"{name} is empty", help="it needs a row for each example")
    tables = [t for t in shown if extents[t].too_large or _holds_table(book, t)]
    if len(tables) == 1:
        return tables[0]
    named = tables or [sheet.name for sheet in filled]
    raise SvmError(
        f"cannot tell which sheet of {name} holds the data: {listing(map(quoted, named))}",
        help=f"name it, as in --sheet {quoted(named[0])}",
    )


def _named_sheet(wanted: str, titles: list[str], name: str) -> str:
    if wanted in titles:
        return wanted
    alike = [title for title in titles if folded(title) == folded(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    raise SvmError(
        f"--sheet: {name} has no sheet {quoted(wanted)}", help=suggest(wanted, titles, "sheets")
    )


def _holds_table(book: CalamineWorkbook, title: str) -> bool:
    """Whether two rows have several cells and a number, or three have several cells."""
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    rows = ([cell for cell in row if cell] for row in _rows(sheet, _ChangedCells()))
    wide = list(islice((row for row in rows if len(row) > 1), _HEAD_ROWS))
    numeric = sum(any(number(cell) is not None for cell in row) for row in wide)
    return numeric >= 2 or (len(wide) >= 3 and min(map(len, wide)) > 2)


def _rows(sheet: CalamineSheet, changed: _ChangedCells) -> Iterator[list[str]]:
    """A line for each row from the first, so that a message's line is the sheet's row."""
    from python_calamine import CellError

    if sheet.start is None:
        return
    top, left = sheet.start
    yield from ([] for _ in range(top))
    merges: dict[int, list[tuple[int, int]]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        merges.setdefault(first, []).append((column - left, last))
    running: dict[int, tuple[str, int]] = {}
    stored: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for r, row in enumerate(islice(stored, top, None), top):
        errors = [k for k, cell in enumerate(row) if isinstance(cell, CellError)]
        changed.errors += [(r, left + k) for k in errors]
        cells = [_text(cell) for cell in row]
        for k in errors:
            cells[k] = "NA"
        running = {k: merge for k, merge in running.items() if merge[1] >= r}
        if any(cells):  # a title merged over several rows stays one line
            for k, (shown, _) in running.items():
                cells[k] = shown
            changed.merged += len(running)
        running |= {k: (cells[k], last) for k, last in merges.get(r, ()) if 0 <= k < len(cells)}
        if len(cells) == 1:  # with no tab in the line, a comma or a space would split the cell
            cells.append("")
        yield cells if any(cells) else []


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return spelling(cell)
    return clock(cell) if isinstance(cell, timedelta) else " ".join(str(cell).split())
