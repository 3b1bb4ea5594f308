"""Converting a user's arrays to float64 or to columns. A float64 array is not copied."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from svmdsl.data.cells import interpreted, is_missing, number, rounded, spelling
from svmdsl.data.guards import check_sparse_shape, check_values
from svmdsl.data.loaded import Column, Table
from svmdsl.data.readers.frames import declared_categories
from svmdsl.data.request import Wanted
from svmdsl.errors import SvmError
from svmdsl.wording import count, quoted

Array: TypeAlias = np.ndarray | csr_array


def cut(array: Array, axes: Sequence[object], kept: Mapping[Any, np.ndarray]) -> Array:
    """Keep only the places that `kept` gives, along each of the array's axes that it names."""
    for place, axis in enumerate(axes):
        if axis in kept:
            array = array[(slice(None),) * place + (kept[axis],)]
    return array


def as_numbers(value: Any, wanted: Wanted) -> Array:
    """Convert a value to float64 with as many axes as `wanted` has. Only a matrix stays sparse."""
    if wanted.row_axes and (value := as_ndarray(value, wanted.name)).ndim > 2:
        value = _as_floats(value, wanted.name).reshape(len(value), math.prod(value.shape[1:]))
    if issparse(value) and value.ndim == len(wanted.axes) == 2:
        return _as_csr(value, wanted.name)
    return _shaped(_as_floats(as_ndarray(value, wanted.name), wanted.name), wanted)


def as_column(value: Any, wanted: Wanted) -> Column:
    """Convert labels or categories to a column, in which they keep their own type."""
    if isinstance(value, Table) and len(value.columns) == 1 and len(value.rows):
        return replace(value.columns[0], name=wanted.name, named=True)
    values = _shaped(as_ndarray(value, wanted.name), wanted)
    if values.dtype.kind == "U" and isinstance(value, list | tuple) and "nan" in values:
        values = _shaped(np.array(value, dtype=object), wanted)  # NumPy spelt a NaN as a word
    if values.dtype.kind == "O" and set(map(type, values)) != {str}:
        cells = [None if is_missing(cell) else cell for cell in values.tolist()]
        if all(isinstance(cell, int | float | np.number | np.bool_ | None) for cell in cells):
            numbers = np.array([np.nan if cell is None else cell for cell in cells])
            exact = numbers.dtype.kind != "O" and not rounded(numbers)
            values = numbers if exact else interpreted(values)
        else:
            values = np.array([c if c is None else spelling(c) for c in cells], dtype=object)
    elif values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    elif values.dtype.kind not in "biufOUT":
        raise _not_real(wanted.name, values.dtype)
    return declared_categories(Column(wanted.name, values), value)


def as_ndarray(value: Any, name: str) -> np.ndarray:
    """Convert a table, a sparse matrix or a list to a dense array. Masked entries become None."""
    if isinstance(value, Table) and value.columns:
        return np.column_stack([column.values for column in value.columns])
    if issparse(value):
        check_values(math.prod(value.shape), name)
        return value.toarray()
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(value.mask, np.array(None), value.data)
    try:
        return np.asarray(value)
    except ValueError:
        raise SvmError(
            f"the rows of {name} differ in length", help="give every row the same number of values"
        ) from None


def not_finite(array: Array) -> np.ndarray:
    """List the indices of NaNs and infinities, a row each. Finding none costs only one sum."""
    values = array if isinstance(array, np.ndarray) else array.data
    with np.errstate(over="ignore", invalid="ignore"):
        by_blas = values.ndim == 2 and values.dtype == np.float64 and values.flags.forc
        if np.isfinite((values @ np.ones(values.shape[1]) if by_blas else values).sum()):
            return np.empty((0, array.ndim), dtype=np.intp)
    if isinstance(array, np.ndarray):
        return np.argwhere(~np.isfinite(array))
    entries = array.tocoo()
    return np.column_stack([entries.row, entries.col])[~np.isfinite(entries.data)]


def _as_csr(value: Any, name: str) -> csr_array:
    if value.dtype.kind == "c":
        raise _not_real(name, value.dtype)
    check_sparse_shape(value.shape, name)
    matrix = csr_array(value, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _as_floats(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind not in "OUT":
        raise _not_real(name, values.dtype)
    floats = np.empty(values.shape)
    for index, cell in np.ndenumerate(values):
        if isinstance(cell, bool | np.bool_):
            cell = int(cell)
        value = np.nan if is_missing(cell) else number(str(cell))
        if value is None:
            place = f"{name}[{', '.join(str(k + 1) for k in index)}]" if index else name
            raise SvmError(
                f"{place} is {quoted(cell)}, not a number", help=f"{name} must hold numbers only"
            )
        floats[index] = value
    return floats


def _shaped(values: np.ndarray, wanted: Wanted) -> np.ndarray:
    """Give the values as many axes as the model declares, by adding or dropping one of length 1."""
    rank = len(wanted.axes)
    if values.size == 0:
        raise SvmError(f"{wanted.name} is empty", help="give it at least one value")
    if rank == 0 and values.size == 1:
        return values.reshape(())
    if rank == 1 and values.ndim == 2 and 1 in values.shape:
        return values.reshape(-1)
    if rank == 2 and values.ndim == 1:
        return values[:, None]
    if values.ndim != rank:
        axes = f"[{', '.join(map(str, wanted.axes))}]" if rank else ""
        raise SvmError(
            f"{wanted.name} has shape {values.shape}, but the model declares {wanted.name}{axes}",
            help=f"give an array of {count(rank, 'dimension')}" if rank else "give one number",
        )
    return values


def _not_real(name: str, dtype: np.dtype) -> SvmError:
    return SvmError(f"{name} holds values of type {dtype}", help="convert it to real numbers")
