"""Reading an .xlsx sheet. Its cells are written out as text, so the rules for text hold.

The reader, calamine, sets aside the whole rectangle round a sheet's cells, and ends the process if
it cannot. So each sheet's extent is found first. The size that a sheet states for itself is often
wrong, and the cells' own addresses are searched instead.
"""

import csv
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from svmdsl.data.cells import as_text, find_chosen, number
from svmdsl.data.loaded import Loaded, left_out
from svmdsl.data.readers.delimited import read_delimited
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

MAX_CELLS = 25_000_000

_HEAD_ROWS = 200
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Z]+)(\d+)[^<>]*(?<!/)>(?!</)""")
_VALUE = re.compile(rb"[<:](v|is)>")
_HIDDEN = re.compile(rb"""hidden=["'](1|true)""")


class _Extent(NamedTuple):
    """A sheet's last row and column with a value, from 1, and whether it hides any."""

    rows: int
    columns: int
    hides: bool

    @property
    def cells(self) -> int:
        return self.rows * self.columns


def read_workbook(file: DataFile) -> Loaded:
    with file.binary(".xlsx") as stream:
        extents, book = _extents(file.path), CalamineWorkbook.from_filelike(stream)
        title = _choose_sheet(book, extents, file)
        if (extent := extents[title]).cells > MAX_CELLS:
            corner = _cell_name(extent.rows - 1, extent.columns - 1)
            raise SvmError(
                f"{file.name}: sheet {quoted(title)} reaches to {corner}, which makes "
                f"{extent.cells:,} cells, and the limit is {MAX_CELLS:,}",
                help="delete any stray cells far from the table, or save a large table as CSV",
            )
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    others = [quoted(other) for other in book.sheet_names if other != title]
    name, changes = f"{file.name}, sheet {quoted(title)}" if others else file.name, list[str]()
    with tempfile.TemporaryDirectory(prefix="svmdsl-") as folder:
        copy = DataFile(Path(folder, "sheet"), name, replace(file.options, encoding=None))
        with copy.path.open("w", encoding="utf-8", newline="") as text:
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(_rows(sheet, changes))
        loaded = read_delimited(copy)
    notes = left_out(others, noun="other sheet")
    if extent.hides:
        notes += ("read the sheet's hidden rows and columns too",)
    return replace(loaded, notes=(*notes, *loaded.notes, *changes))


def _choose_sheet(book: CalamineWorkbook, extents: dict[str, _Extent], file: DataFile) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.name in extents]
    if file.options.sheet is not None:
        titles = [sheet.name for sheet in sheets]
        return titles[find_chosen(str(file.options.sheet), titles, "--sheet", file.name, "sheet")]
    filled = [s for s in sheets if extents[s.name].rows]
    shown = [s.name for s in filled if s.visible == SheetVisibleEnum.Visible]
    if not filled:
        raise file.lacks_rows("is empty")
    if len(filled) > 1:
        shown = [t for t in shown if extents[t].cells > MAX_CELLS or _holds_table(book, t)]
    if len(shown) == 1:
        return shown[0]
    named = shown or [sheet.name for sheet in filled]
    raise SvmError(
        f"cannot tell which sheet of {file.name} holds the data: {listing(map(quoted, named))}",
        help=f"name it, as in --sheet {quoted(named[0])}",
    )


def _holds_table(book: CalamineWorkbook, title: str) -> bool:
    """Whether two rows have several cells and a number, or three have several cells."""
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    rows = ([cell for cell in row if cell] for row in _rows(sheet, []))
    wide = list(islice((row for row in rows if len(row) > 1), _HEAD_ROWS))
    numeric = sum(any(number(cell) is not None for cell in row) for row in wide)
    return numeric >= 2 or (len(wide) >= 3 and min(map(len, wide)) > 2)


def _rows(sheet: CalamineSheet, changes: list[str]) -> Iterator[list[str]]:
    """Give every row from the first as text, so that a message's line is the sheet's row. At the
    end, add to `changes` a note of the cells that were not taken as they were stored."""
    if sheet.start is None:
        return
    top, left = sheet.start
    yield from ([] for _ in range(top))
    merges: dict[int, list[tuple[int, int]]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        merges.setdefault(first, []).append((column - left, last))
    running: dict[int, tuple[str, int]] = {}
    errors, merged = list[str](), 0
    stored: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for r, row in enumerate(islice(stored, top, None), top):
        cells = ["NA" if type(c) is CellError else " ".join(as_text(c).split()) for c in row]
        errors += [_cell_name(r, k) for k, c in enumerate(row, left) if type(c) is CellError]
        running = {k: merge for k, merge in running.items() if merge[1] >= r}
        if running and any(cells):  # a title merged over several rows stays one line
            cells = [running[k][0] if k in running else cell for k, cell in enumerate(cells)]
            merged += len(running)
        running |= {k: (cells[k], last) for k, last in merges.get(r, ()) if 0 <= k < len(cells)}
        if len(cells) == 1:  # with no tab in the line, a comma or a space would split the cell
            cells.append("")
        yield cells if any(cells) else []
    if errors:
        changes.append(f"read {count(len(errors), 'error cell')} as missing: {listing(errors, 4)}")
    if merged:
        changes.append(f"gave {count(merged, 'merged cell')} the value shown across their rows")


def _extents(path: Path) -> dict[str, _Extent]:
    """Measure each worksheet, by its title. A chart's sheet is not one."""
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = (link.attrib for link in links if link.attrib["Type"].endswith("/worksheet"))
        targets = {link["Id"]: link["Target"] for link in sheets}
        members = {member.casefold(): member for member in archive.namelist()}
        book, extents = ElementTree.fromstring(archive.read("xl/workbook.xml")), {}
        for sheet in book.iterfind(".//{*}sheet"):
            link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
            if link in targets:
                part = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
                with archive.open(members[part.casefold()]) as stream:
                    extents[sheet.attrib["name"]] = _measured(stream)
    return extents


def _measured(stream: IO[bytes]) -> _Extent:
    rows = columns = 0
    hides, tail = False, b""
    while block := stream.read(1 << 22):
        block = tail + block
        tail = block[-1000:]
        hides = hides or bool(_HIDDEN.search(block))
        if cells := _FILLED_CELL.findall(block):
            rows = max(rows, *map(int, {digits for _, digits in cells}))
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
        elif _VALUE.search(block):  # cells need not state their addresses
            rows = max(rows, 1)
    return _Extent(rows, columns, hides)


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**k for k, code in enumerate(reversed(letters)))


def _cell_name(row: int, column: int) -> str:
    """Give the address, such as B3, of a row and a column that count from 0."""
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"
