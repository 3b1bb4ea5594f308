"""MATLAB's .mat files, through SciPy's reader.

One wrong byte in a file can make that reader end its process, so it gets a process of its own.
"""

from __future__ import annotations

import math
import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from scipy.sparse import issparse

from svmdsl.data.guards import check_packing, check_values, damaged, reading_as
from svmdsl.data.loaded import Loaded
from svmdsl.data.notes import columns_left_out
from svmdsl.errors import SvmError

_CHILD = f"import {__name__} as matlab; matlab.serve()"
_COMPRESSED = 15
_PLAIN = "in MATLAB, save numbers, or text as cellstr(y); write a table with writetable"


def read_matlab(path: Path, name: str) -> Loaded:
    with reading_as("MATLAB", name), path.open("rb") as stream:
        header = stream.read(128)
        if header.startswith(b"MATLAB 7.3"):
            raise SvmError(
                f"{name} is in MATLAB's version 7.3 format, which svmdsl does not read",
                help="save it again with save('data.mat', 'X', 'y', '-v7')",
            )
        if header.startswith(b"MATLAB"):
            _check_unpacking(stream, "little" if header.endswith(b"IM") else "big", name)
    child = subprocess.run(
        [sys.executable, "-P", "-c", _CHILD, path, name],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    if child.returncode:
        raise damaged("MATLAB", name)
    answer = pickle.loads(child.stdout)  # written by `serve`, and never by the file
    if isinstance(answer, Exception):
        raise answer
    return answer


def serve() -> None:
    """The child's side: send back what was read, or why it could not be."""
    answer: Loaded | Exception
    try:
        answer = _load(*sys.argv[1:])
    except SvmError as error:
        answer = error
    except MemoryError:
        answer = MemoryError()
    pickle.dump(answer, sys.stdout.buffer, protocol=5)


def _check_unpacking(stream: BinaryIO, order: Literal["little", "big"], name: str) -> None:
    """Count what the compressed variables unpack to, which the file does not state."""
    unpacked = 0
    while tag := stream.read(8):
        end = stream.tell() + int.from_bytes(tag[4:], order)
        if int.from_bytes(tag[:4], order) == _COMPRESSED:
            unpacker = zlib.decompressobj()
            while block := stream.read(min(1 << 14, end - stream.tell())):
                unpacked += len(unpacker.decompress(block))
                fix = "save it with '-v6', or make the matrix sparse"
                check_packing(unpacked, stream.tell(), name, fix)
        stream.seek(end)


def _load(path: str, name: str) -> Loaded:
    from scipy.io import loadmat, whosmat

    with reading_as("MATLAB", name), open(path, "rb") as stream:
        with suppress(TypeError):  # a table, string or categorical has no shape to list
            shapes = [s for _, s, kind in whosmat(stream) if kind not in ("sparse", "logical")]
            check_values(sum(map(math.prod, shapes)), name)
        stored = {k: v for k, v in loadmat(stream).items() if not k.startswith("__")}
        found = {key: _plain(value) for key, value in _variables(stored)}
    arrays = {key: value for key, value in found.items() if value is not None}
    if not arrays:
        raise SvmError(f"{name} holds no arrays of numbers or text", help=_PLAIN)
    unread = [key for key in found if key not in arrays]
    notes = (columns_left_out(unread, "of an unknown kind", "variable"),) if unread else ()
    return Loaded(name, arrays=arrays, notes=notes, spare=frozenset(arrays))


def _variables(stored: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The variables. A struct's fields count as variables, under their own names where free."""
    taken = set(stored)
    for key, value in stored.items():
        if type(value) is np.ndarray and value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield f"{key}.{field}" if field in taken else field, value[field].item()
                taken.add(field)
        else:
            yield key, value


def _plain(value: Any) -> Any:
    """Numbers or text, or None for any other kind of value."""
    if issparse(value):
        if value.format == "csc":
            value.check_format(full_check=True)
        return value
    if type(value) is not np.ndarray or value.dtype.kind == "V":
        return None
    if value.dtype.kind == "U":
        return np.char.rstrip(value)  # the rows of a character matrix are padded
    if value.dtype.kind != "O":
        return value
    cells = [_plain(cell) for cell in value.flat]
    if not all(isinstance(cell, np.ndarray) and cell.size <= 1 for cell in cells):
        return None
    items = [cell.item() if cell.size else None for cell in cells]
    return np.array(items, dtype=object).reshape(value.shape)
