"""Values that are given for each row but are no part of the model: its group, or its weight."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from svmdsl.data.arrays import as_column
from svmdsl.data.cells import find_chosen
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.request import Wanted
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, quoted

if TYPE_CHECKING:
    from svmdsl.data.schema import Dataset


@dataclass(frozen=True, eq=False)
class Groups:
    """The group or the weight of each row of a source, before any rows are left out."""

    column: Column
    rows: np.ndarray
    """The number of each entry's row in the source."""
    noun: str
    """Either "group" or "weight"."""

    @classmethod
    def given(cls, values: Any, rows: np.ndarray | None = None, noun: str = "group") -> Self:
        """Take a value for each row of the data. `rows` are the rows' numbers, if it has any."""
        column = as_column(values, Wanted(f"{noun}s", ("n",)))
        size = len(column.values)
        return cls(column, np.arange(size) + 1 if rows is None or len(rows) != size else rows, noun)

    def of(self, data: Dataset) -> np.ndarray:
        """Number the group of each row of the data, in the order of the groups' sorted values."""
        return self.column_for(data).factors[1]

    def column_for(self, data: Dataset) -> Column:
        """Return the values of the rows that the data has kept."""
        noun, flag = self.noun, f"--{self.noun}s"
        if data.features is None:
            raise SvmError(f"{flag} is for rows of data, and there are none", help="add --data")
        size, gone = data.arrays[data.features].shape[0], data.rows_left_out
        rows = data.numbered(np.arange(size))
        if not size <= len(self.rows) <= size + gone or not np.isin(rows, self.rows).all():
            raise SvmError(
                f"{flag} has {count(len(self.rows), 'entry')}, and {data.name} has "
                f"{count(size + gone, 'row')}",
                help=f"give a {noun} for each row",
            )
        column = self.column.take(np.searchsorted(self.rows, rows))
        if (gaps := column.missing()).any():
            message = f"{flag}: row {rows[gaps][0]} of {data.name} has no {noun}"
            raise SvmError(message, help="give every row one")
        return column


def set_aside(
    given: Any, loaded: Loaded, options: DataOptions, declared: Collection[str], noun: str = "group"
) -> tuple[Groups, Loaded, DataOptions]:
    """Take the groups or weights out of the features. `given` is a column, an array's name or the
    values. A model that has `declared` that name still reads them."""
    table = loaded.content if isinstance(loaded.content, Table) else None
    if isinstance(given, str) and given in loaded.arrays:
        rest = {n: each for n, each in loaded.arrays.items() if n != given or n in declared}
        given, loaded = loaded.arrays[given], replace(loaded, arrays=rest)
    elif isinstance(given, str | int):
        tables = (each for each in loaded.arrays.values() if isinstance(each, Table))
        if (table := table or next(tables, None)) is None:
            raise SvmError(
                f"--{noun}s: {loaded.name} has no column or array {quoted(given)}",
                help=f"give one with --data NAME=FILE, and then --{noun}s NAME",
            )
        place = find_chosen(given, table.names, f"--{noun}s", loaded.name)
        options = replace(options, drop=(*options.drop, table.names[place]))
        return Groups(table.columns[place], table.rows, noun), loaded, options
    return Groups.given(given, table.rows if table else loaded.rows, noun), loaded, options
