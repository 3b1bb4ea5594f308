"""Encoding columns to a matrix: numbers, and one-hot categories."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.data.arrays import Array
from svmdsl.data.cells import COUNT_WORDS, SENTENCE, folded, number, refuse_lookalikes, spelling
from svmdsl.data.identifiers import may_be_identifier
from svmdsl.data.labels import distinct, marked_numbers
from svmdsl.data.loaded import Column
from svmdsl.data.notes import Note
from svmdsl.data.selection import Selection
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

MAX_CATEGORIES = 200
GAP = "(missing)"
"""The category of the cells that are missing."""

_BAND = 2048
"""Rows that fit in the cache together."""
_RANGE = re.compile(r"\d{1,3}-\d{1,3}|[<>]=?\d+|\d+\+|'?(\(.+[-,].+\]|\[.+[-,].+\))'?")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(rf"(\d+\W*{_MONTH}|{_MONTH}\W*\d)[\d\W]*", re.IGNORECASE)
_FORMATTED_NUMBER = re.compile(r"\W*\d[\d\W]*(T[\d\W]+Z?)?|[-+]?\d+([.,]\d+ ?| )[^\W\d]{1,3}")


@dataclass(frozen=True)
class Encoding:
    """A column that is one feature, or one for each of its categories."""

    column: str
    categories: tuple[str, ...] = ()

    @classmethod
    def fit(cls, column: Column, selection: Selection) -> Encoding:
        if not column.is_text and not column.categorical:
            return cls(column.name)
        words, where = distinct(present := column.present())
        if not column.categorical and _mostly_numeric(words, where):
            selection.numbers(column)  # passes if the rows with words have been left out
            return cls(column.name)
        place, size, rows = f"{selection.source}: {column.title}", len(words), len(where)
        seldom_repeat = not column.categorical and (size > max(10, rows / 2) or size == rows > 3)
        if size > MAX_CATEGORIES or seldom_repeat:
            what = f"has over {MAX_CATEGORIES}" if column.categorical else "is free text, not"
            drop = f"leave it out with {column.drop_option}"
            raise SvmError(
                f"{place} {what} categories: {size} different values "
                f"in {rows} rows, such as {quoted(present[0])}",
                help=f"{COUNT_WORDS}; or {drop}" if holds_sentences(column) else drop,
            )
        categories = tuple(map(spelling, words))
        refuse_lookalikes(categories, place)
        if len(present) < len(column.values) and GAP not in categories:
            categories += (GAP,)
        return cls(column.name, categories)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={word}" for word in self.categories) or (self.column,)


def could_be_classes(column: Column) -> bool:
    """Whether a text column holds words, and is not just measurements with a fault among them."""
    present = column.present()
    if not len(present):
        return False
    words, where = distinct(present)
    few = len(words) - len(marked_numbers(words.tolist())) <= 3
    return column.categorical or few or not _mostly_numeric(words, where)


def holds_sentences(column: Column) -> bool:
    """Whether most of a column's first cells are sentences that differ from each other."""
    cells = column.values[:100].tolist()
    return 2 * sum(bool(SENTENCE.search(str(cell))) for cell in set(cells)) > len(cells) > 4


def _mostly_numeric(words: np.ndarray, where: np.ndarray) -> bool:
    numeric = np.array([_is_numeric(word) for word in words])
    return bool(2 * numeric[where].sum() >= len(where))


def _is_numeric(word: str) -> bool:
    """Whether a word is a number, or a date or an amount, which must not become a category."""
    formatted = _FORMATTED_NUMBER.fullmatch(word) and not _RANGE.fullmatch(word)
    return bool(formatted or _DATE.fullmatch(word)) or number(word) is not None


def encode(features: Sequence[Encoding], selection: Selection) -> tuple[Array | None, list[Note]]:
    """The matrix, and a warning for each column with categories that training did not see."""
    columns = selection.columns
    if not columns:
        if any(feature.categories for feature in features):
            raise SvmError(
                f"the training data had text columns, but {selection.source} is a bare matrix",
                help="give a file or a data frame with the training data's columns",
            )
        return selection.matrix, []
    vectors: list[np.ndarray] = []
    warnings = []
    for feature, column in zip(
        features or [Encoding(c.name) for c in columns], columns, strict=True
    ):
        if not feature.categories:
            vectors.append(selection.numbers(column) if column.is_text else column.values)
            continue
        values, where = distinct(_gaps_named(column).values)
        known = {folded(word): k for k, word in enumerate(feature.categories)}
        places = np.array([known.get(folded(spelling(value)), -1) for value in values])
        codes = places[where]
        vectors += [codes == k for k in range(len(feature.categories))]
        if (places < 0).any():
            warnings.append(
                f"{count((codes < 0).sum(), 'row')} in {column.title} fit none of the training "
                f"data's categories: {listing(map(quoted, values[places < 0]))}"
            )
    return _side_by_side(vectors, selection.size), [Note(text, warning=True) for text in warnings]


def _gaps_named(column: Column) -> Column:
    if not (gaps := column.missing()).any():
        return column
    words = np.full(len(gaps), GAP, dtype=object)
    words[~gaps] = [*map(spelling, column.present())]
    return replace(column, values=words)


def _side_by_side(vectors: Sequence[np.ndarray], size: int) -> np.ndarray:
    """The vectors as columns. They are copied in bands of rows that stay in the cache, which is
    several times quicker than `np.column_stack`."""
    matrix = np.empty((size, len(vectors)))
    for first in range(0, size, _BAND):
        band = slice(first, first + _BAND)
        matrix[band] = np.array([vector[band] for vector in vectors], dtype=float).T
    return matrix


def hints(selection: Selection, scaled: bool) -> list[str]:
    """Features that may be row identifiers, that give the answer away, or differ far in scale."""
    columns, label = selection.columns, selection.label
    found = [
        f"{column.title} looks like an identifier; if it is one, use {column.drop_option}"
        for column in filter(may_be_identifier, columns)
    ]
    found += [
        f"{column.title} is a copy of the labels; leave it out with {column.drop_option}"
        for column in columns
        if label
        and column.values[:100].tolist() == label.values[:100].tolist()
        and np.array_equal(column.values, label.values)
    ]
    numeric = [c for c in columns if c.values.dtype.kind in "iuf" and not c.categorical]
    spans = {c.title: float(np.nanmax(c.values)) - float(np.nanmin(c.values)) for c in numeric}
    varying = sorted((title for title in spans if spans[title] > 0), key=spans.__getitem__)
    if varying and not scaled and spans[varying[-1]] > 1000 * spans[varying[0]]:
        found.append(
            f"{varying[-1]} spans over 1000 times the range of {varying[0]}; "
            "--standardize puts the features on one scale"
        )
    return found
