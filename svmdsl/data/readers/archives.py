"""Zip archives, which are workbooks or .npz files, and .npy files. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.sparse import load_npz

from svmdsl.data.guards import check_packing, check_sparse_shape, check_values
from svmdsl.data.loaded import Loaded
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

UNPACK = "unpack it, and name the file that is inside"
MAPPED_BYTES = 1 << 24


def read_npy(file: DataFile) -> Loaded:
    """Read an array, or map a large one, whose rows may then be read in blocks."""
    size = file.path.stat().st_size
    with file.binary(".npy") as stream:
        if size > MAPPED_BYTES and _shape_of(stream, size, file.name):
            array = np.load(file.path, mmap_mode="r", allow_pickle=False)
        else:
            array = read_array(stream, size, file.name)
    return Loaded(file.name, arrays={Path(file.name).stem: array})


def read_zip(file: DataFile) -> Loaded:
    with file.binary(".xlsx, .npz or zip") as stream, zipfile.ZipFile(stream) as archive:
        members = archive.namelist()
        sizes = sum(each.file_size for each in archive.infolist()), file.path.stat().st_size
        if members and all(member.endswith(".npy") for member in members):
            fix = "save it with numpy.savez, which does not compress, or in LIBSVM format"
            check_packing(*sizes, file.name, fix)
            return Loaded(file.name, arrays=_arrays(archive, file))
    if "xl/workbook.xml" in members:
        from svmdsl.data.readers.workbook import read_workbook

        check_packing(*sizes, file.name, "save the sheet as CSV")
        return read_workbook(file)
    if "content.xml" in members or "xl/workbook.bin" in members:
        raise SvmError(f"{file.name} is a document, but not .xlsx", help="save it as .xlsx or CSV")
    raise SvmError(f"{file.name} is a zip archive, but not an .xlsx or .npz file", help=UNPACK)


def _arrays(archive: zipfile.ZipFile, file: DataFile) -> dict[str, Any]:
    """Read an .npz file's arrays, or the one matrix that `scipy.sparse.save_npz` wrote."""
    arrays = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        with archive.open(member) as stream:
            arrays[key] = read_array(stream, member.file_size, f"{file.name}: {quoted(key)}")
    if not arrays.keys() >= {"format", "shape", "data"}:
        return arrays
    check_sparse_shape(tuple(arrays["shape"].tolist()), file.name)
    matrix = load_npz(file.path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return {Path(file.name).stem: matrix}


def read_array(stream: IO[bytes], size: int, place: str) -> np.ndarray:
    """Read one array. NumPy sets aside the memory that the header claims, so the claim is checked
    first."""
    _shape_of(stream, size, place, check_values)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _shape_of(
    stream: IO[bytes], size: int, place: str, check: Callable[[int, str], None] | None = None
) -> tuple[int, ...]:
    """Read an array's header, and refuse one that is false. Any `check` is of its number of
    values."""
    npy = np.lib.format
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise SvmError(
            f"{place} holds Python objects, which are never loaded",
            help="save arrays of numbers or strings, as X.astype(float) and y.astype(str) are",
        )
    if check:
        check(math.prod(shape), place)
    if stream.tell() + math.prod(shape) * dtype.itemsize != size:
        raise EOFError("the array is not as long as its header says")
    return shape
