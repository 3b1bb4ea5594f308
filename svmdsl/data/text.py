"""Opening a text file."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from svmdsl.data.wording import quoted
from svmdsl.errors import SvmError

_HEAD_LINES = 200
_HEAD_CHARACTERS = 1_000_000
_NOT_TEXT = (
    "name its encoding with --encoding (such as cp1252 or utf-16), "
    "or, if it is a workbook or another binary file, save it as CSV"
)


@dataclass(frozen=True)
class TextFile:
    """A file that can be read more than once, with every kind of line end as a newline."""

    path: Path
    name: str
    encoding: str | None = None

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        try:
            stream = self.path.open(encoding=self.encoding or "utf-8")
        except LookupError:
            raise SvmError(
                f"unknown encoding {quoted(self.encoding)}",
                help="give --encoding a name such as utf-8, cp1252 or utf-16",
            ) from None
        try:
            with stream:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
        except UnicodeError:
            raise self._not_text() from None

    def head(self) -> list[str]:
        """The first lines, from which the format and layout are judged."""
        lines: list[str] = []
        filled = size = 0
        with self.open() as stream:
            for line in stream:
                if "\0" in line:
                    raise self._not_text(f": line {len(lines) + 1} has a NUL character")
                lines.append(line)
                filled += not line.isspace()
                size += len(line)
                if filled >= _HEAD_LINES or (size > _HEAD_CHARACTERS and filled >= 10):
                    break
        return lines

    def is_plain(self) -> bool:
        """Whether a reader may take the bytes as they are: UTF-8, and no line ends in a bare CR."""
        if self.encoding:
            return False
        with (
            self.path.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return content.find(b"\r") < 0 or not re.search(rb"\r(?!\n)", content)

    def _not_text(self, detail: str = "") -> SvmError:
        encoding = self.encoding or "UTF-8"
        return SvmError(f"{self.name} is not {encoding} text{detail}", help=_NOT_TEXT)
