"""Encoding columns to a matrix: numbers, and one-hot categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmdsl.data.arrays import Array
from svmdsl.data.cells import COUNT_WORDS, folded, refuse_lookalikes
from svmdsl.data.kinds import holds_sentences, is_mostly_numeric, may_be_identifier
from svmdsl.data.loaded import Column
from svmdsl.data.selection import Selection
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted

MAX_CATEGORIES = 200
GAP = "(missing)"
"""The category of the cells that are missing."""

_BAND = 2048
"""The number of rows that fit in the cache together."""


@dataclass(frozen=True)
class Encoding:
    """A column that is one feature, or one for each of its categories."""

    column: str
    categories: tuple[str, ...] = ()

    @classmethod
    def fit(cls, column: Column, selection: Selection) -> Self:
        """Learn whether a training column holds numbers or categories, and refuse free text."""
        if not column.categorical and (not column.is_text or is_mostly_numeric(column)):
            if column.is_text:
                selection.numbers(column)  # This passes if the rows with words were left out.
            return cls(column.name)
        words, present = column.words, column.present()
        place, size, rows = f"{selection.source}: {column.title}", len(words), len(present)
        seldom_repeat = not column.categorical and (size > max(10, rows / 2) or size == rows > 3)
        if size > MAX_CATEGORIES or seldom_repeat:
            what = f"has over {MAX_CATEGORIES}" if column.categorical else "is free text, not"
            drop = f"leave it out with {column.drop_option}"
            raise SvmError(
                f"{place} {what} categories: {size} different values "
                f"in {rows} rows, such as {quoted(present[0])}",
                help=f"{COUNT_WORDS}; or {drop}" if holds_sentences(column) else drop,
            )
        refuse_lookalikes(words, place)
        has_gaps = rows < len(column.values) and GAP not in words
        return cls(column.name, (*words, GAP) if has_gaps else words)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={word}" for word in self.categories) or (self.column,)

    def vectors(self, column: Column, selection: Selection) -> list[np.ndarray]:
        """Give the column's features. A category that training did not see adds a warning."""
        if not self.categories:
            return [selection.numbers(column) if column.is_text else column.values]
        known = {folded(word): k for k, word in enumerate(self.categories)}
        codes = column.mapped(lambda word: known.get(folded(word)), known.get(GAP, np.nan))
        if (new := np.isnan(codes)).any():
            words = (GAP,) * bool(column.missing()[new].any()) + column.take(new).words
            selection.warnings += (
                f"{count(new.sum(), 'row')} in {column.title} fit none of the training "
                f"data's categories: {listing(map(quoted, words))}",
            )
        return [codes == k for k in range(len(self.categories))]


def encode(features: Sequence[Encoding], selection: Selection) -> Array | None:
    """Give the selection's features as a matrix, if it has any."""
    if not selection.columns:
        if any(feature.categories for feature in features):
            raise SvmError(
                f"the training data had text columns, but {selection.source} is a bare matrix",
                help="give a file or a data frame with the training data's columns",
            )
        return selection.matrix
    features = features or [Encoding(column.name) for column in selection.columns]
    pairs = zip(features, selection.columns, strict=True)
    vectors = [each for feature, column in pairs for each in feature.vectors(column, selection)]
    return _side_by_side(vectors, selection.size)


def _side_by_side(vectors: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Do as `np.column_stack` does, but several times quicker, by copying bands of rows that stay
    in the cache."""
    matrix = np.empty((size, len(vectors)))
    for first in range(0, size, _BAND):
        band = slice(first, first + _BAND)
        matrix[band] = np.array([vector[band] for vector in vectors], dtype=float).T
    return matrix


def hints(selection: Selection, scaled: bool) -> Iterator[str]:
    """Warn of features that may be identifiers, copy the labels, or differ far in scale."""
    label, spans = selection.label, {}
    for column in selection.columns:
        title, values = column.title, column.values
        if may_be_identifier(column):
            yield f"{title} looks like an identifier; if it is one, use {column.drop_option}"
        begins_alike = label and values[:100].tolist() == label.values[:100].tolist()
        if label and begins_alike and np.array_equal(values, label.values):
            yield f"{title} is a copy of the labels; leave it out with {column.drop_option}"
        if not scaled and values.dtype.kind in "iuf" and not column.categorical:
            spans[title] = float(np.nanmax(values)) - float(np.nanmin(values))
    varying = sorted((title for title in spans if spans[title] > 0), key=spans.__getitem__)
    if varying and spans[varying[-1]] > 1000 * spans[varying[0]]:
        yield (
            f"{varying[-1]} spans over 1000 times the range of {varying[0]}; "
            "--standardize puts the features on one scale"
        )
