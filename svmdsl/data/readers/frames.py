"""Reading pandas and Polars frames, and Parquet files, as a table."""

from dataclasses import replace
from typing import Any

from svmdsl.data.cells import spelling, tidy
from svmdsl.data.guards import check_values
from svmdsl.data.loaded import Column, Loaded, Table, left_out
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "to_numpy")


def table_of(frame: Any) -> Table:
    """Convert a pandas or Polars frame. pandas' default names 0, 1, 2 count as no names."""
    names = list(frame.columns)
    series = [s for _, s in frame.items()] if hasattr(frame, "items") else frame.get_columns()
    unnamed = names == list(range(len(names)))
    columns = []
    for k, (name, values) in enumerate(zip(names, series, strict=True)):
        column = Column.at(k, None if unnamed else tidy(str(name)), values.to_numpy())
        columns.append(declared_categories(column, values))
    return Table.of(columns, len(frame))


def declared_categories(column: Column, series: Any) -> Column:
    """Give the column the categories that a pandas Categorical or a Polars Enum declares. An Enum
    always has an order."""
    dtype: Any = getattr(series, "dtype", None)
    kind = type(dtype).__name__
    if kind not in ("CategoricalDtype", "Categorical", "Enum"):
        return column
    ordered = kind == "Enum" or getattr(dtype, "ordered", False)
    order = tuple(map(spelling, dtype.categories)) if ordered else ()
    return replace(column, categorical=True, order=order)


def read_parquet(file: DataFile) -> Loaded:
    try:
        from pyarrow import parquet
    except ImportError:
        raise SvmError(
            f"{file.name} is a Parquet file, and reading one needs pyarrow",
            help='install it with pip install "pyarrow>=16", or with svmdsl\'s parquet extra',
        ) from None
    with file.binary("Parquet") as stream:
        stored = parquet.ParquetFile(stream, page_checksum_verification=True)
        check_values(stored.metadata.num_rows * stored.metadata.num_columns, file.name)
        frame = stored.read(use_threads=False).to_pandas(use_threads=False)
    indices = [str(index) for index in frame.index.names if index is not None]
    return Loaded(file.name, table_of(frame), notes=left_out(indices, "saved as the frame's index"))
