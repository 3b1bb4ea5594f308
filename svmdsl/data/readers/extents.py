"""How far each sheet of a workbook reaches, found before any is loaded.

The reader sets aside the whole rectangle round a sheet's cells, and ends the process if it cannot.
The size that a sheet states for itself is often wrong, so the cells' own addresses are searched.
"""

from __future__ import annotations

import posixpath
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from svmdsl import progress
from svmdsl.data.guards import check_packing
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

MAX_CELLS = 25_000_000

_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Z]+)(\d+)[^<>]*(?<!/)>(?!</)""")
_VALUE = re.compile(rb"[<:](v|is)>")
_HIDDEN = re.compile(rb"""hidden=["'](1|true)""")


@dataclass(frozen=True)
class Extent:
    """A sheet's last row and column with a value, from 1, and whether it hides any."""

    source: str
    title: str
    rows: int
    columns: int
    hides: bool

    @property
    def too_large(self) -> bool:
        return self.rows * self.columns > MAX_CELLS

    def check(self) -> None:
        if self.too_large:
            raise SvmError(
                f"{self.source}: sheet {quoted(self.title)} reaches to "
                f"{cell_name(self.rows - 1, self.columns - 1)}, which makes "
                f"{self.rows * self.columns:,} cells, and the limit is {MAX_CELLS:,}",
                help="delete any stray cells far from the table, or save a large table as CSV",
            )


def cell_name(row: int, column: int) -> str:
    """The address, such as B3, of a row and a column that count from 0."""
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def find_extents(path: Path, name: str) -> dict[str, Extent]:
    progress.report(f"reading {name}")
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_packing(unpacked, path.stat().st_size, name, "save the sheet as CSV")
        if archive.testzip():
            raise zipfile.BadZipFile
        extents = {}
        for title, part in _parts(archive).items():
            with archive.open(part) as stream:
                extents[title] = Extent(name, title, *_reach(stream))
    return extents


def _parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """The member of the archive that holds each sheet."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    members = {member.casefold(): member for member in archive.namelist()}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
        if link in targets:
            part = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
            parts[sheet.attrib["name"]] = members[part.casefold()]
    return parts


def _reach(stream: IO[bytes]) -> tuple[int, int, bool]:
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
    return rows, columns, hides


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**k for k, code in enumerate(reversed(letters)))
