"""Reading pandas and Polars frames, and Parquet files, as a table."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from svmdsl.data.cells import spelling, tidy
from svmdsl.data.guards import check_values
from svmdsl.data.loaded import Column, Loaded, Table, left_out
from svmdsl.data.readers.file import DataFile
from svmdsl.errors import SvmError

BUFFER_BYTES = 1 << 16
"""Each column of a row group is read through a buffer of this size, and so is never held whole."""


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "to_numpy")


def table_of(frame: Any) -> Table:
    """Convert a pandas or Polars frame. pandas' default names 0, 1, 2 count as no names."""
    series = [s for _, s in frame.items()] if hasattr(frame, "items") else frame.get_columns()
    return _table(list(frame.columns), series, len(frame))


def _table(names: list[Any], series: list[Any], size: int) -> Table:
    unnamed = names == list(range(len(names)))
    columns = []
    for k, (name, values) in enumerate(zip(names, series, strict=True)):
        column = Column.at(k, None if unnamed else tidy(str(name)), values.to_numpy())
        columns.append(declared_categories(column, values))
    return Table.of(columns, size)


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
    with _parquet(file) as stored:
        check_values(stored.metadata.num_rows * stored.metadata.num_columns, file.name)
        return next(_loaded(stored, [stored.read(use_threads=False)], file.name))


def parquet_groups(file: DataFile) -> tuple[list[int], int]:
    """Give the number of rows in each of a Parquet file's row groups, and the number of columns."""
    with _parquet(file) as stored:
        about = stored.metadata
        return [about.row_group(k).num_rows for k in range(about.num_row_groups)], about.num_columns


def parquet_blocks(file: DataFile, size: int, groups: range) -> Iterator[Loaded]:
    """Read these row groups in blocks of so many rows, which are numbered from the first group."""
    with _parquet(file, buffer_size=BUFFER_BYTES, pre_buffer=False) as stored:
        yield from _loaded(stored, stored.iter_batches(size, groups, use_threads=False), file.name)


@contextmanager
def _parquet(file: DataFile, **settings: Any) -> Iterator[Any]:
    try:
        from pyarrow import parquet
    except ImportError:
        raise SvmError(
            f"{file.name} is a Parquet file, and reading one needs pyarrow",
            help='install it with pip install "pyarrow>=16", or with svmdsl\'s parquet extra',
        ) from None
    with file.binary("Parquet") as stream:
        yield parquet.ParquetFile(stream, page_checksum_verification=True, **settings)


def _loaded(stored: Any, batches: Iterable[Any], name: str) -> Iterator[Loaded]:
    """Convert a file's Arrow batches, and number their rows in turn. pandas says which columns are
    the index and what the others are called, and converts those that are not plain numbers."""
    from pyarrow import types

    schema, before = stored.schema_arrow, 0
    frame, index = (
        schema.empty_table().to_pandas(),
        (schema.pandas_metadata or {}).get("index_columns"),
    )
    places = [k for k, each in enumerate(schema.names) if each not in (index or ())]
    indices = [str(each) for each in frame.index.names if each is not None]
    notes = left_out(indices, "saved as the frame's index")

    def series(column: Any) -> Any:
        is_number = types.is_floating(column.type) or types.is_integer(column.type)
        return column if is_number and not column.null_count else column.to_pandas()

    for batch in batches:
        table = _table(list(frame.columns), [series(batch.column(k)) for k in places], len(batch))
        yield Loaded(name, replace(table, rows=table.rows + before), notes=notes)
        before += len(batch)
