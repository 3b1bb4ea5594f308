"""pandas and Polars frames, and Parquet files, to a table."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from svmdsl.data.cells import column_of, spelling, tidy
from svmdsl.data.guards import check_values, reading_as
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.notes import columns_left_out
from svmdsl.errors import SvmError

_NESTED = (np.ndarray, list, dict)


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "to_numpy")


def table_of(frame: Any) -> Table:
    """A pandas or Polars frame. pandas' default names 0, 1, 2 count as no names."""
    names = list(frame.columns)
    series = [s for _, s in frame.items()] if hasattr(frame, "items") else frame.get_columns()
    unnamed = names == list(range(len(names)))
    columns = []
    for k, (name, values) in enumerate(zip(names, series, strict=True)):
        column = column_of(None if unnamed else tidy(str(name)), k, _cells(values.to_numpy()))
        columns.append(declared_categories(column, values))
    return Table(tuple(columns), np.arange(1, len(frame) + 1))


def declared_categories(column: Column, series: Any) -> Column:
    """The column with the categories that a pandas Categorical or a Polars Enum declares. An Enum
    always has an order."""
    dtype: Any = getattr(series, "dtype", None)
    kind = type(dtype).__name__
    if kind not in ("CategoricalDtype", "Categorical", "Enum"):
        return column
    ordered = kind == "Enum" or getattr(dtype, "ordered", False)
    order = tuple(map(spelling, dtype.categories)) if ordered else ()
    return replace(column, categorical=True, order=order)


def clock(duration: timedelta) -> str:
    """A duration as hours:minutes:seconds, which is refused as a feature just as dates are."""
    minutes, seconds = divmod(duration.total_seconds(), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"


def _cells(values: np.ndarray) -> np.ndarray:
    """A series' values, one a row. Lists and durations become text, so that a message can show
    them."""
    if values.dtype.kind == "m":
        durations = values.astype("m8[us]").tolist()
        return np.array([None if d is None else clock(d) for d in durations], dtype=object)
    if values.dtype.kind == "M":
        return np.where(np.isnat(values), np.array(None), values.astype(str))
    if values.dtype.kind == "O" and values.ndim == 1:
        kinds = set(map(type, values))
        if any(issubclass(kind, (bytes, *_NESTED)) for kind in kinds):
            return np.array([_text(cell) for cell in values], dtype=object)
    return np.array([_text(row) for row in values], dtype=object) if values.ndim > 1 else values


def _text(cell: Any) -> Any:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return " ".join(str(cell).split()) if isinstance(cell, _NESTED) else cell


def read_parquet(path: Path, name: str) -> Loaded:
    try:
        from pyarrow import parquet
    except ImportError:
        raise SvmError(
            f"{name} is a Parquet file, and reading one needs pyarrow",
            help='install it with pip install "pyarrow>=16", or with svmdsl\'s parquet extra',
        ) from None
    with reading_as("Parquet", name), path.open("rb") as stream:
        file = parquet.ParquetFile(stream, page_checksum_verification=True)
        check_values(file.metadata.num_rows * file.metadata.num_columns, name)
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    indices = [str(index) for index in frame.index.names if index is not None]
    notes = (columns_left_out(indices, "saved as the frame's index"),) if indices else ()
    return Loaded(name, table_of(frame), notes=notes)
