"""Opening a data file: as bytes, or as text that may be gzipped."""

import gzip
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from svmdsl import progress
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import quoted

MAX_LINE = 100_000_000
"""The most characters that a line may have."""

_HEAD_LINES = 200
_HEAD_CHARACTERS = 1_000_000
_LINES_A_REPORT = 1000


class NoRows(SvmError):
    """A file has no rows, which is no fault in one of several."""


@dataclass(frozen=True)
class DataFile:
    """An ordinary file, the name that messages give it, and the options for reading it."""

    path: Path
    name: str
    options: DataOptions

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.path.open("rb") as stream:
            return stream.read(512)

    @property
    def is_gzipped(self) -> bool:
        return self.start.startswith(b"\x1f\x8b")

    @contextmanager
    def binary(self, kind: str) -> Iterator[BinaryIO]:
        """Open the bytes for a library's reader. That can raise nearly any exception, so any is
        reported as a damaged file of this kind."""
        try:
            with self.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
                yield stream
        except (SvmError, MemoryError):
            raise
        except Exception as error:
            raise SvmError(
                f"{self.name} begins as {kind} files do, but is damaged or cut short",
                help="download, copy or save it again",
            ) from error

    def lines(self) -> Iterator[str]:
        """Read the lines of text, with reports of progress. They have no byte-order mark, and every
        kind of line end is a newline."""
        size, opener = self.path.stat().st_size, gzip.open if self.is_gzipped else open
        try:
            with opener(self.path, "rt", encoding=self.options.encoding or "utf-8") as stream:
                for place, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
                    if "\0" in line:
                        raise self.not_text(f": line {place} has a NUL character")
                    if len(line) > MAX_LINE:
                        message = f"{self.name}: line {place} has over {MAX_LINE:,} characters"
                        raise SvmError(message, help="put each example on a line of its own")
                    if place % _LINES_A_REPORT == 0:
                        done = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                        progress.report(f"reading {self.name}", done / size)
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self.not_text() from None
        except LookupError:
            raise SvmError(
                f"unknown encoding {quoted(self.options.encoding)}",
                help="give --encoding a name such as utf-8, cp1252 or utf-16",
            ) from None

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format and layout are judged."""
        lines, filled, size = [], 0, 0
        for line in self.lines():
            lines.append(line)
            filled += not line.isspace()
            size += len(line)
            if filled >= _HEAD_LINES or (size > _HEAD_CHARACTERS and filled >= 10):
                break
        return lines

    def lacks_rows(self, cause: str = "has no rows of data") -> SvmError:
        return NoRows(f"{self.name} {cause}", help="it needs a row for each example")

    def not_text(self, detail: str = "") -> SvmError:
        return SvmError(
            f"{self.name} is not {self.options.encoding or 'UTF-8'} text{detail}",
            help="name its encoding with --encoding (such as cp1252 or utf-16), "
            "or, if it is a workbook or another binary file, save it as CSV",
        )
