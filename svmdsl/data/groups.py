"""Which rows belong together, such as those of one patient, so that folds do not part them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmdsl.data.arrays import as_column
from svmdsl.data.cells import find_chosen
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.request import Wanted
from svmdsl.data.schema import Dataset
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, quoted


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each row of a source, before any rows are left out."""

    column: Column
    rows: np.ndarray
    """The number of each entry's row in the source."""

    @classmethod
    def given(cls, values: Any, table: Table | None = None) -> Self:
        """Take a value for each row of the data, whose rows are those of any `table`."""
        column = as_column(values, Wanted("groups", ("n",)))
        size = len(column.values)
        rows = table.rows if table and len(table.rows) == size else np.arange(size) + 1
        return cls(column, rows)

    def of(self, data: Dataset) -> np.ndarray:
        """Number the group of each row of the data, in the order of the groups' sorted values."""
        if data.features is None:
            raise SvmError("--groups is for rows of data, and there are none", help="add --data")
        size, gone = data.arrays[data.features].shape[0], data.rows_left_out
        rows = data.numbered(np.arange(size))
        if not size <= len(self.rows) <= size + gone or not np.isin(rows, self.rows).all():
            raise SvmError(
                f"--groups has {count(len(self.rows), 'entry')}, and {data.name} has "
                f"{count(size + gone, 'row')}",
                help="give a group for each row",
            )
        column = self.column.take(np.searchsorted(self.rows, rows))
        if (gaps := column.missing()).any():
            message = f"--groups: row {rows[gaps][0]} of {data.name} has no group"
            raise SvmError(message, help="give every row one")
        return column.factors[1]


def set_aside(
    given: Any, loaded: Loaded, options: DataOptions, declared: Collection[str]
) -> tuple[Groups, Loaded, DataOptions]:
    """Take the groups out of the features. `given` is a column, an array's name or the values. A
    model that has `declared` that name still reads them."""
    table = loaded.content if isinstance(loaded.content, Table) else None
    if isinstance(given, str) and given in loaded.arrays:
        rest = {n: each for n, each in loaded.arrays.items() if n != given or n in declared}
        given, loaded = loaded.arrays[given], replace(loaded, arrays=rest)
    elif isinstance(given, str | int):
        tables = (each for each in loaded.arrays.values() if isinstance(each, Table))
        if (table := table or next(tables, None)) is None:
            raise SvmError(
                f"--groups: {loaded.name} has no column or array {quoted(given)}",
                help="give one with --data NAME=FILE, and then --groups NAME",
            )
        place = find_chosen(given, table.names, "--groups", loaded.name)
        options = replace(options, drop=(*options.drop, table.names[place]))
        return Groups(table.columns[place], table.rows), loaded, options
    return Groups.given(given, table), loaded, options
