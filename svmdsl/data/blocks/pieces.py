"""The pieces of a source. Each is read by one task, a block of rows at a time.

A piece holds no rows unless they are in memory already, so it is cheap to send to a worker.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from svmdsl.data.joining import Member, numbers, renumbered, taken
from svmdsl.data.loaded import Loaded
from svmdsl.data.readers.delimited import delimited_blocks
from svmdsl.data.readers.file import DataFile, NoRows
from svmdsl.data.readers.frames import parquet_blocks
from svmdsl.data.reading import read


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece(ABC):
    """Some rows that follow each other in one file, or in one frame or set of arrays."""

    name: str
    """The name of that file. Its rows are numbered from 1."""
    size: int
    """About how many rows the piece has."""
    skipped: int = 0
    """How many of the file's rows come before the piece."""
    lazy: Any = None
    """What Dask must compute before the piece can be read."""

    @abstractmethod
    def _blocks(self, size: int) -> Iterator[Loaded]:
        """Read blocks of at most so many rows, which are numbered from the start of the piece."""

    def blocks(self, size: int) -> Iterator[Loaded]:
        """Read blocks of at most so many rows. Each has a name for messages."""
        for each in self._blocks(size):
            if len(rows := numbers(each) + self.skipped):
                name = f"{self.name} (rows {rows[0]} to {rows[-1]})"
                yield replace(renumbered(each, rows), name=name, is_block=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class FilePiece(Piece):
    """Some row groups of a Parquet file, or else a whole file of delimited text."""

    file: DataFile
    member: Member
    groups: range | None = None

    def _blocks(self, size: int) -> Iterator[Loaded]:
        file, groups = self.file, self.groups
        found = parquet_blocks(file, size, groups) if groups else delimited_blocks(file, size)
        with suppress(NoRows):
            yield from map(self.member.completed, found)


@dataclass(frozen=True)
class Mapped:
    """Where an array lies in a file. It is mapped anew for each block, so that the pages that have
    been read do not stay in the process."""

    path: str
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    order: Literal["C", "F"]

    def __getitem__(self, rows: slice) -> np.ndarray:
        whole = np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)
        return np.array(whole[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldPiece(Piece):
    """A partition of a Dask frame, or some rows of a table or of arrays.

    `held` has those rows, but for any Dask arrays, which are `lazy`, and those that are `mapped`.
    """

    held: Loaded | None = None
    mapped: tuple[tuple[str, Mapped], ...] = ()

    def _blocks(self, size: int) -> Iterator[Loaded]:
        computed = self.lazy
        if computed is not None:
            from dask.base import compute

            (computed,) = compute(computed, scheduler="synchronous")
        if self.held is None:
            whole = read(computed)
        else:
            whole = replace(self.held, arrays={**self.held.arrays, **(computed or {})})
            own = numbers(whole) - self.skipped if whole.content else np.arange(self.size) + 1
            whole = renumbered(whole, own)
        for first in range(0, len(numbers(whole)), size):
            block = taken(whole, slice(first, first + size))
            start, rows = self.skipped + first, len(numbers(block))
            mapped = {name: each[start : start + rows] for name, each in self.mapped}
            yield replace(block, arrays={**block.arrays, **mapped})
