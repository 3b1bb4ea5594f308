"""NumPy's .npy and .npz files, which are never unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from scipy.sparse import load_npz

from svmdsl.data.guards import check_sparse_shape, check_values
from svmdsl.data.loaded import Loaded
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError
from svmdsl.wording import quoted


def read_npy(file: DataFile) -> Loaded:
    with file.binary(".npy") as stream:
        array = read_array(stream, file.path.stat().st_size, file.name)
    return Loaded(file.name, arrays={Path(file.name).stem: array})


def read_npz(file: DataFile) -> Loaded:
    arrays = {}
    with file.binary(".npz") as packed, zipfile.ZipFile(packed) as archive:
        for member in archive.infolist():
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[key] = read_array(stream, member.file_size, f"{file.name}: {quoted(key)}")
        if arrays.keys() >= {"format", "shape", "data"}:  # as `scipy.sparse.save_npz` writes
            check_sparse_shape(tuple(arrays["shape"].tolist()), file.name)
            matrix = load_npz(file.path)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            arrays = {Path(file.name).stem: matrix}
    return Loaded(file.name, arrays=arrays)


def read_array(stream: IO[bytes], size: int, place: str) -> np.ndarray:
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
        raise EOFError("the array is not as long as its header says")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
