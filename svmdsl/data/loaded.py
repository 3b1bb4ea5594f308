"""Data as it was read, before any model has a say."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl.data.notes import Note
from svmdsl.wording import quoted


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN for a missing one; or text, with None for a missing one.

    A `categorical` column was declared to hold categories, though they may be numbers. `order` has
    their spellings, lowest first, if they were declared to have one.
    """

    name: str
    values: np.ndarray
    named: bool = True
    decimal: str = "."
    categorical: bool = False
    order: tuple[str, ...] = ()
    is_output: bool = False
    """Whether its file says that it is the label."""

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind not in "biuf"

    @property
    def title(self) -> str:
        return f"column {self.name!r}" if self.named else self.name

    @property
    def drop_option(self) -> str:
        name = self.name if self.named else self.name.split()[-1]
        return f"--drop {name if name.isalnum() else quoted(name)}"

    def missing(self) -> np.ndarray:
        if self.values.dtype.kind == "O":
            return np.equal(self.values, np.array(None))
        if self.values.dtype.kind == "f":
            return np.isnan(self.values)
        return np.zeros(len(self.values), dtype=bool)

    def present(self) -> np.ndarray:
        return self.values[~self.missing()]

    def take(self, keep: np.ndarray) -> Column:
        return replace(self, values=self.values[keep])


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and each row's number in the file."""

    columns: tuple[Column, ...]
    rows: np.ndarray

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def has_header(self) -> bool:
        return any(column.named for column in self.columns)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A LIBSVM file. Column k of `matrix` is the index k as written, whatever the file's base."""

    matrix: csr_array
    labels: Column


@dataclass(frozen=True, eq=False)
class Loaded:
    """A source's rows, if it has any, and the arrays given by name.

    `spare` names the arrays that a model may leave unused, as those that came in one archive.
    `renamed` ones came under another key. `paths` are the files that were read.
    """

    name: str
    content: Table | SparseRows | None = None
    arrays: Mapping[str, Any] = field(default_factory=dict, repr=False)
    notes: tuple[Note, ...] = ()
    spare: frozenset[str] = frozenset()
    renamed: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()
