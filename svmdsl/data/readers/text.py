"""Opening a text file, which may be gzipped or arrive through a pipe."""

from __future__ import annotations

import gzip
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

STANDARD_INPUT = Path("-")
MAX_LINE = 100_000_000
"""Characters in one of the first lines."""

_HEAD_LINES = 200
_HEAD_CHARACTERS = 1_000_000
_BLOCK = 1 << 18
_GZIP = b"\x1f\x8b"
_NOT_TEXT = (
    "name its encoding with --encoding (such as cp1252 or utf-16), "
    "or, if it is a workbook or another binary file, save it as CSV"
)


@dataclass(frozen=True)
class TextFile:
    """Text that can be read more than once, with every kind of line end as a newline.

    `path` is a file, a pipe or `STANDARD_INPUT`. Any of them may hold gzipped text.
    """

    path: Path
    name: str
    encoding: str | None = None

    @cached_property
    def stored(self) -> Path:
        """An ordinary file with the bytes. A pipe's copy lasts as long as this object."""
        progress.report(f"reading {self.name}")
        if self.path == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                raise SvmError(
                    "nothing is piped to standard input",
                    help="pipe the data in, as in cat data.csv | svmdsl ..., or name its file",
                )
            return self._copy(sys.stdin.buffer)
        if self.path.is_file():
            return self.path.absolute()
        with self.path.open("rb") as pipe:
            return self._copy(pipe)

    def _copy(self, pipe: BinaryIO) -> Path:
        folder = tempfile.mkdtemp(prefix="svmdsl-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copy = Path(folder, "piped")
        with copy.open("wb") as stream:
            shutil.copyfileobj(pipe, stream, _BLOCK)
        if not copy.stat().st_size:
            raise SvmError(
                f"{self.name} is empty",
                help="check the command that feeds it; a pipe can be read only once",
            )
        return copy

    @cached_property
    def is_gzipped(self) -> bool:
        with self.stored.open("rb") as stream:
            return stream.read(len(_GZIP)) == _GZIP

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        opener = gzip.open if self.is_gzipped else open
        try:
            stream = opener(self.stored, "rt", encoding=self.encoding or "utf-8")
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
            while line := stream.readline(MAX_LINE + 1):
                if "\0" in line:
                    raise self._not_text(f": line {len(lines) + 1} has a NUL character")
                if len(line) > MAX_LINE:
                    raise SvmError(
                        f"{self.name}: line {len(lines) + 1} has over {MAX_LINE:,} characters",
                        help="put each example on a line of its own",
                    )
                lines.append(line)
                filled += not line.isspace()
                size += len(line)
                if filled >= _HEAD_LINES or (size > _HEAD_CHARACTERS and filled >= 10):
                    break
        return lines

    def blocks(self, skip: int) -> Generator[list[str]]:
        """The lines after the first `skip`, many at a time, with reports of progress."""
        size = self.stored.stat().st_size
        with self.open() as stream:
            for _ in range(skip):
                stream.readline()
            while lines := stream.readlines(_BLOCK):
                for k, line in enumerate(lines, skip + 1):
                    if "\0" in line:
                        raise self._not_text(f": line {k} has a NUL character")
                skip += len(lines)
                done = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                progress.report(f"reading {self.name}", done / size)
                yield lines

    def marks_below(self, skip: int, marks: bytes) -> set[int] | None:
        """Which of `marks` occur after `skip` lines, if a reader may take `stored` as it is.

        It may if the file is UTF-8 with no NUL, and no line ends in a bare CR. Otherwise None.
        """
        if self.encoding or self.is_gzipped:
            return None
        found: set[int] = set()
        with self.stored.open("rb") as stream:
            if any(_has_bare_return(stream.readline()) for _ in range(skip)):
                return None
            while block := stream.read(_BLOCK):
                if block.endswith(b"\r"):
                    block += stream.read(1)
                if b"\0" in block or _has_bare_return(block):
                    return None
                found.update(mark for mark in marks if mark in block)
        return found

    def _not_text(self, detail: str = "") -> SvmError:
        encoding = self.encoding or "UTF-8"
        return SvmError(f"{self.name} is not {encoding} text{detail}", help=_NOT_TEXT)


def _has_bare_return(block: bytes) -> bool:
    if b"\r" not in block:
        return False
    codes = np.frombuffer(block, np.uint8)
    after = codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip")
    return bool((after != ord("\n")).any())
