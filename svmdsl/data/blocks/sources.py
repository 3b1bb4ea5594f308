"""Judging whether a source fits in memory, and cutting one that does not into pieces."""

from __future__ import annotations

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from svmdsl.data.arrays import as_ndarray
from svmdsl.data.blocks.passes import LEAST_BLOCK, Passes
from svmdsl.data.blocks.pieces import FilePiece, HeldPiece, Mapped, Piece
from svmdsl.data.catalog import samples
from svmdsl.data.joining import Member, beside, members, taken
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.readers.delimited import read_delimited
from svmdsl.data.readers.file import DataFile, NoRows
from svmdsl.data.readers.frames import is_dask, parquet_groups, read_parquet, table_of
from svmdsl.data.readers.layout import Layout
from svmdsl.data.reading import IN_MEMORY, is_source, read, reader_of
from svmdsl.data.weights import SAMPLE_WEIGHT
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions

COPIES = 4
"""Reading and fitting a table in memory takes about so many times the bytes of its numbers."""

SMALL_FILE = 5_000_000
"""Unless `--memory` is given, a file of fewer bytes is read whole without a look at its size."""

PACKED = 4
"""Text is taken to unpack to so many times the size of its gzip file."""

BLOCKS_A_PIECE = 4


@dataclass(frozen=True, eq=False)
class Source:
    """Data that is read in blocks."""

    pieces: tuple[Piece, ...]
    width: int
    """The number of columns, or of features if those are more."""
    rest: Loaded
    """The source's name and paths, and those of its arrays that are not over the rows."""
    passes: Passes
    landmarks: int = 0
    counted: int = 0
    """The number of rows, once a pass has read them."""

    @property
    def block_rows(self) -> int:
        return self.passes.block_rows(max(self.width, self.landmarks))

    @property
    def sample_rows(self) -> int:
        """The most rows of a sample or a working set. A row's features from landmarks are made only
        for a solve, and so are copied half as often as its others."""
        return self.passes.sample_rows(max(self.width, self.landmarks // 2))

    @property
    def size(self) -> int:
        """About how many rows there are."""
        return self.counted or sum(each.size for each in self.pieces)

    @property
    def head(self) -> Loaded:
        """The first few rows, which show the columns."""
        first = next((e for piece in self.pieces for e in piece.blocks(LEAST_BLOCK)), self.rest)
        return replace(beside(first, self.rest), name=self.rest.name)

    def blocks(self) -> Iterator[tuple[Piece, Loaded]]:
        """Read each block in turn, in this process."""
        size, rest = self.block_rows, self.rest
        return ((piece, beside(each, rest)) for piece in self.pieces for each in piece.blocks(size))


def opened(data: Any, options: DataOptions, passes: Passes, landmarks: int = 0) -> Any:
    """Give a `Source` if the data would not fit in memory, and otherwise read it.
    With `landmarks`, each row needs that many numbers more."""
    if not (is_source(data) or (data is None and options.arrays)):
        return data
    is_asked, found = passes.memory is not None or landmarks > 0, None
    if isinstance(data, str | PathLike):
        found = _of_files(fspath(data), options, passes, is_asked)
    elif is_dask(data):
        found = _of_dask_frame(data, passes)
    if found and options.arrays:
        found = replace(found, rest=_with_arrays(found.rest, options))
    is_on_disk = bool(found)
    if not found:
        data = read(data, options)
        is_on_disk = any(is_dask(e) or isinstance(e, np.memmap) for e in data.arrays.values())
        if is_on_disk or is_asked:
            found = _of_loaded(_with_weights(data, options.weights), passes, landmarks)
    if not found:
        return data
    # What a user holds in memory already does not count against the memory that is free.
    own = found.width if is_on_disk or passes.memory is not None else 0
    if passes.holds(COPIES * 8 * found.size * (own + landmarks)):
        return read(data, options)
    return replace(found, landmarks=landmarks)


def opened_both(
    data: Any, test: Any, options: DataOptions, passes: Passes, landmarks: int | None
) -> tuple[Any, Any]:
    """Open some training data, and its test data if it has any."""
    training = opened(data, options, passes, landmarks or 0)
    return training, opened(test, replace(options, arrays={}, weights=None), passes)


def _with_weights(loaded: Loaded, weights: Any) -> Loaded:
    """Make weights that were given as values a spare array, so that they are cut with the rows."""
    if isinstance(weights, str | int | None):
        return loaded
    arrays = {**loaded.arrays, SAMPLE_WEIGHT: weights}
    return replace(loaded, arrays=arrays, spare=loaded.spare | {SAMPLE_WEIGHT})


def _with_arrays(rest: Loaded, options: DataOptions) -> Loaded:
    further = read(None, options)
    return replace(further, name=rest.name, paths=rest.paths + further.paths)


def _of_files(name: str, options: DataOptions, passes: Passes, is_asked: bool) -> Source | None:
    """Make pieces of Parquet and delimited files. It is None for any other kind of source."""
    path = Path(expanduser(name))
    is_file = path.is_file() and (is_asked or path.stat().st_size > SMALL_FILE)
    if name in samples() and not is_file:
        return None
    files = [Member(path.absolute(), name)] if is_file else members(name)
    pieces, width = list[Piece](), 1
    for member in files:
        try:
            file = DataFile(member.path, member.name, options)
            piece = partial(FilePiece, name=member.name, file=file, member=member)
            if (reader := reader_of(file)) is read_parquet:
                sizes, columns = parquet_groups(file)
                pieces += _runs(sizes, passes.block_rows(columns), piece)
            elif reader is read_delimited:
                columns, head = Layout(file).fields, file.head
                size = member.path.stat().st_size * (PACKED if file.is_gzipped else 1)
                pieces.append(piece(size=size * len(head) // len("".join(head))))
            else:
                return None
        except NoRows:
            continue
        except OSError as error:
            raise SvmError(f"cannot read {member.name}: {error.strerror or error}") from None
        width = max(width, columns)
    rest = Loaded(name, paths=tuple(str(each.path) for each in files))
    return Source(tuple(pieces), width, rest, passes) if pieces else None


def _runs(sizes: Sequence[int], block: int, piece: Callable[..., Piece]) -> Iterator[Piece]:
    """Make a piece of each run of a Parquet file's row groups that fills a few blocks."""
    ends = np.cumsum([0, *sizes])
    cuts = np.unique(ends[:-1] // (BLOCKS_A_PIECE * block), return_index=True)[1].tolist()
    for first, stop in pairwise([*cuts, len(sizes)]):
        if size := int(ends[stop] - ends[first]):
            yield piece(size=size, skipped=int(ends[first]), groups=range(first, stop))


def _of_dask_frame(frame: Any, passes: Passes) -> Source:
    """Make a piece of each partition. Each is taken to be as long as the longest of a few."""
    parts = frame.to_delayed()
    size = max(len(frame.partitions[k]) for k in {0, len(parts) // 2, len(parts) - 1})
    names = (f"partition {k + 1} of {IN_MEMORY}" for k in range(len(parts)))
    pieces = (
        HeldPiece(name=n, size=max(size, 1), lazy=e) for n, e in zip(names, parts, strict=True)
    )
    return Source(tuple(pieces), len(frame.columns), Loaded(IN_MEMORY), passes)


def _of_loaded(loaded: Loaded, passes: Passes, landmarks: int) -> Source | None:
    """Make pieces of a table or of arrays. Those arrays are over the rows that are as long as the
    largest. It is None for sparse data, which is always held whole."""
    if any(map(issparse, loaded.arrays.values())) or not isinstance(loaded.content, Table | None):
        return None
    arrays = {name: _sliceable(name, value) for name, value in loaded.arrays.items()}
    shapes = {name: _shape(value) for name, value in arrays.items()}
    shape = _shape(loaded.content) or max(shapes.values(), key=math.prod, default=())
    if not (shape and shape[0]):
        return None
    own = {name: each for name, each in arrays.items() if shapes[name][:1] == shape[:1]}
    lazy = {name: each for name, each in own.items() if is_dask(each)}
    mapped = {name: found for name, each in own.items() if (found := _mapped(each))}
    held = {name: each for name, each in own.items() if name not in {*lazy, *mapped}}
    # The rows are numbered when they are read. Until then, an array of no bytes holds their place.
    width, whole = (
        math.prod(shape[1:]),
        replace(loaded, arrays=held, notes=(), rows=np.empty(shape[0], "V0")),
    )
    cuts = range(0, shape[0], BLOCKS_A_PIECE * passes.block_rows(max(width, landmarks)))
    if largest := max(lazy, key=lambda name: lazy[name].size, default=None):
        cuts = np.cumsum([0, *lazy[largest].chunks[0][:-1]]).tolist()
    pieces, piece = [], partial(HeldPiece, name=loaded.name, mapped=(*mapped.items(),))
    for first, stop in pairwise([*cuts, shape[0]]):
        part = slice(first, stop)
        waiting = {name: each[part] for name, each in lazy.items()} or None
        pieces.append(
            piece(size=stop - first, skipped=first, held=taken(whole, part), lazy=waiting)
        )
    others = {name: each for name, each in loaded.arrays.items() if name not in own}
    return Source(tuple(pieces), width, replace(loaded, content=None, arrays=others), passes)


def _sliceable(name: str, value: Any) -> Any:
    """Give a value whose rows can be taken by their positions."""
    if is_dask(value) and not hasattr(value, "chunks"):
        fix = "give one Dask frame with all the columns as the data, or give Dask arrays"
        raise SvmError(f"{name} is a Dask frame or series, whose rows cannot be matched", help=fix)
    if is_dask(value):
        return value.compute_chunk_sizes() if np.isnan(value.size) else value
    if hasattr(value, "to_frame"):
        return table_of(value.to_frame())
    return value if isinstance(value, Table | np.ndarray) else as_ndarray(value, name)


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value.rows), len(value.columns)) if isinstance(value, Table) else np.shape(value)


def _mapped(array: Any) -> Mapped | None:
    """Say where an array lies in its file, if it is the whole of a map that cannot differ from
    it."""
    if not (isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)):
        return None
    if array.mode == "c" or not array.filename or not Path(array.filename).is_file():
        return None
    order: Any = "C" if array.flags.c_contiguous else "F"
    return Mapped(str(array.filename), array.dtype, array.offset, array.shape, order)
