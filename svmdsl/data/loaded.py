"""Data as it was read, before it is bound to any model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from svmdsl.data.cells import interpreted, number, rounded, spelling
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells: numbers, with NaN for a missing one, or text, with None.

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
    """Whether the file declares this column to be the label, as KEEL's `@outputs` does."""
    text: np.ndarray | None = None
    """The cells as a text file spells them, if they are to be copied to an output."""

    @classmethod
    def at(cls, position: int, name: str | None, cells: np.ndarray, decimal: str = ".") -> Self:
        """Make the column at a table's position, from 0. With no name, it goes by its number."""
        name, named = name or f"column {position + 1}", bool(name)
        return cls(name, interpreted(cells, decimal), named, decimal)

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

    def take(self, keep: np.ndarray | slice) -> Self:
        text = None if self.text is None else self.text[keep]
        return replace(self, values=self.values[keep], text=text)

    @cached_property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values that are present, in sorted order, and each row's position among
        them, which is -1 for a missing value."""
        if self.values.dtype.kind not in "fO" or not (gaps := self.missing()).any():
            return _distinct(self.values)
        places = np.full(len(gaps), -1)
        levels, places[~gaps] = _distinct(self.values[~gaps])
        return levels, places

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The spellings of the distinct values that are present, in sorted order."""
        return tuple(map(spelling, self.factors[0]))

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that have each of the `words`."""
        return np.bincount(self.factors[1] + 1)[1:]

    def exact_levels(self, place: str, kinds: str) -> np.ndarray:
        """Give the distinct values, unless floating point may have merged some of these `kinds`."""
        if rounded(levels := self.factors[0]):
            raise SvmError(
                f"{place} has numbers of over 15 digits in floating point, where {kinds} can merge",
                help="give every row a whole number with no decimal point, or a word",
            )
        return levels

    def mapped(self, meaning: Callable[[str], float | None], gap: float = np.nan) -> np.ndarray:
        """Give each row the number that its cell's spelling means, or NaN if it means none. A
        missing cell gets `gap`."""
        return np.array([*map(meaning, self.words), gap], float).take(self.factors[1])

    def numbers(self) -> np.ndarray:
        """Give the values as float64, with NaN for a cell that is missing or is no number."""
        if not self.is_text:
            return self.values.astype(np.float64, copy=False)
        if set(self.words) <= {"True", "False"}:  # They stay words if a gap is among them.
            return self.mapped(lambda word: word == "True")
        return self.mapped(lambda word: number(word, self.decimal))


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do as `np.unique` with its inverse does, but quicker for two values and for text."""
    if (differs := values != values[:1]).any():
        other = differs.argmax()
        if ((values == values[other]) == differs).all():
            ends = [0, other] if values[0] < values[other] else [other, 0]
            return values.take(ends), (values == values[ends[1]]).view(np.int8)
    if values.dtype.kind == "O":
        words = sorted(set(values.tolist()))
        places = {word: k for k, word in enumerate(words)}
        return np.array(words, dtype=object), np.array([places[w] for w in values.tolist()], int)
    return np.unique(values, return_inverse=True)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and each row's number in the file."""

    columns: tuple[Column, ...]
    rows: np.ndarray
    empty_rows: int = 0
    """The number of rows with no values, which were left out."""

    @classmethod
    def of(cls, columns: Iterable[Column], size: int) -> Self:
        """Make a table that has all its `size` rows."""
        return cls(tuple(columns), np.arange(1, size + 1))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def has_header(self) -> bool:
        return any(column.named for column in self.columns)

    def take(self, places: np.ndarray | slice) -> Self:
        return type(self)(tuple(each.take(places) for each in self.columns), self.rows[places])

    def without(self, columns: Sequence[Column]) -> Self:
        return replace(self, columns=tuple(each for each in self.columns if each not in columns))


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
    notes: tuple[str, ...] = ()
    spare: frozenset[str] = frozenset()
    renamed: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()
    rows: np.ndarray | None = None
    """The number of each row of the arrays, if they are only some of the source's."""
    is_block: bool = False
    """Whether the source has other rows, so that it is no fault if none of these can be used."""
    files: tuple[tuple[int, str], ...] = ()
    """If the rows come from several files: how many come before each file, and its name."""

    def row_name(self, row: int) -> str:
        """Name a row for a message, by its number in its own file."""
        before, name = max((each for each in self.files if each[0] < row), default=(0, ""))
        return f"row {row - before}" + f" of {name}" * bool(name)


def left_out(names: Iterable[str], which: str = "", noun: str = "column") -> tuple[str, ...]:
    """Give the note that these columns were left out, or no note if there are none."""
    names = tuple(names)
    what = f"{count(len(names), noun)} {which}".rstrip()
    return (f"left out {what}: {listing(names)}",) if names else ()
