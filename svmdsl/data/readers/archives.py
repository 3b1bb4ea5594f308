"""NumPy's .npy and .npz files, which are never unpickled."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.sparse import load_npz

from svmdsl.data.guards import check_packing, check_sparse_shape, check_values, damaged, reading_as
from svmdsl.data.loaded import Loaded
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

_SPARSE_KEYS = {"format", "shape", "data"}


def read_npy(path: Path, name: str) -> Loaded:
    with reading_as(".npy", name), path.open("rb") as stream:
        arrays = {Path(name).stem: _array(stream, path.stat().st_size, name)}
    return Loaded(name, arrays=arrays, spare=frozenset(arrays))


def read_npz(path: Path, name: str) -> Loaded:
    arrays = {}
    with reading_as(".npz", name), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        fix = "save it with numpy.savez, which does not compress, or in LIBSVM format"
        check_packing(unpacked, path.stat().st_size, name, fix)
        for member in archive.infolist():
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[key] = _array(stream, member.file_size, f"{name}: {quoted(key)}")
        if arrays.keys() >= _SPARSE_KEYS:
            check_sparse_shape(tuple(arrays["shape"].tolist()), name)
            arrays = {Path(name).stem: _sparse(path)}
    return Loaded(name, arrays=arrays, spare=frozenset(arrays))


def _array(stream: IO[bytes], size: int, place: str) -> np.ndarray:
    """Read one array. NumPy sets aside the memory that the header claims, so the claim is checked
    first."""
    npy = np.lib.format
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise SvmError(
            f"{place} holds Python objects, which are never loaded",
            help="save arrays of numbers or strings, as X.astype(float) and y.astype(str) are",
        )
    check_values(math.prod(shape), place)
    if stream.tell() + math.prod(shape) * dtype.itemsize != size:
        raise damaged(".npy", place)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _sparse(path: Path) -> Any:
    """The matrix that `scipy.sparse.save_npz` wrote."""
    matrix = load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
