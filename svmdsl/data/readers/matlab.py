"""MATLAB's .mat files, through SciPy's reader.

One wrong byte in a file can make that reader end its process, so it gets a process of its own.
"""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, Literal

import numpy as np
from scipy.sparse import issparse

from svmdsl import child
from svmdsl.data.guards import check_packing, check_values
from svmdsl.data.loaded import Loaded, left_out
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError

_COMPRESSED = 15
_PLAIN = "in MATLAB, save numbers, or text as cellstr(y); write a table with writetable"


def read_matlab(file: DataFile) -> Loaded:
    with file.binary("MATLAB") as stream:
        if (header := stream.read(128)).startswith(b"MATLAB"):
            _check_unpacking(stream, "little" if header.endswith(b"IM") else "big", file.name)
        return child.call(partial(_load, str(file.path), file.name))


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

    with open(path, "rb") as stream:
        with suppress(TypeError):  # a table, string or categorical has no shape to list
            shapes = [s for _, s, kind in whosmat(stream) if kind not in ("sparse", "logical")]
            check_values(sum(map(math.prod, shapes)), name)
        stored = {k: v for k, v in loadmat(stream).items() if not k.startswith("__")}
        found = {key: _plain(value) for key, value in _variables(stored)}
    arrays = {key: value for key, value in found.items() if value is not None}
    if not arrays:
        raise SvmError(f"{name} holds no arrays of numbers or text", help=_PLAIN)
    unread = [key for key in found if key not in arrays]
    return Loaded(name, arrays=arrays, notes=left_out(unread, "of an unknown kind", "variable"))


def _variables(stored: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """List the variables. A struct's fields count too, under their own names where free."""
    taken = set(stored)
    for key, value in stored.items():
        if type(value) is np.ndarray and value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield f"{key}.{field}" if field in taken else field, value[field].item()
                taken.add(field)
        else:
            yield key, value


def _plain(value: Any) -> Any:
    """Give a variable as numbers or text, or None if it is of any other kind."""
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
