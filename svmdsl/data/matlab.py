"""MATLAB's .mat files, through SciPy's reader."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from svmdsl.data.arrays import is_sparse
from svmdsl.data.guards import check_packing, check_values, reading_as
from svmdsl.data.loaded import Loaded
from svmdsl.data.wording import listing
from svmdsl.errors import SvmError

_PLAIN = "in MATLAB, save numbers, or text as cellstr(y); write a table with writetable"


def read_matlab(path: Path, name: str) -> Loaded:
    from scipy.io import matlab

    with reading_as("MATLAB", name), path.open("rb") as stream:
        if matlab.matfile_version(stream)[0] == 2:
            raise SvmError(
                f"{name} is in MATLAB's version 7.3 format, which svmdsl does not read",
                help="save it again with save('data.mat', 'X', 'y', '-v7')",
            )
        _check_size(stream, path.stat().st_size, name)
        stored = {k: v for k, v in matlab.loadmat(stream).items() if not k.startswith("__")}
        found = {key: _plain(value) for key, value in _variables(stored)}
    arrays = {key: value for key, value in found.items() if value is not None}
    if not arrays:
        raise SvmError(f"{name} holds no arrays of numbers or text", help=_PLAIN)
    unread = [key for key in found if key not in arrays]
    notes = (f"left out {listing(unread)}: not arrays of numbers or text",) if unread else ()
    return Loaded(name, arrays=arrays, notes=notes, spare=frozenset(arrays))


def _check_size(stream: Any, size: int, name: str) -> None:
    from scipy.io.matlab import whosmat

    try:
        listed = whosmat(stream)
    except TypeError:  # a table, string or categorical has no shape to list
        return
    values = sum(math.prod(shape) for _, shape, kind in listed if kind not in ("sparse", "logical"))
    check_values(values, name)
    check_packing(8 * values, size, name, "save it with '-v6', or make the matrix sparse")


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
    if is_sparse(value):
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
