"""Encoding the selected columns, other than the label, as numbers.

A feature's categories become 0/1 features. Those of a further vector, as in `data task[n] in T`,
become positions on an axis.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmdsl.data.arrays import Array
from svmdsl.data.cells import COUNT_WORDS, as_integers, folded, refuse_lookalikes, spelling
from svmdsl.data.kinds import holds_sentences, is_mostly_numeric, may_be_identifier
from svmdsl.data.labels import Classes
from svmdsl.data.loaded import Column
from svmdsl.data.selection import Selection
from svmdsl.errors import SvmError
from svmdsl.wording import Counted, listing, quoted, suggest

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
            fault = f" in {column.title} fit none of the training data's categories"
            named = f": {listing(map(quoted, words))}"
            selection.warnings += (Counted.of("", new.sum(), "row", fault, named),)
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


def learn_categories(selection: Selection) -> dict[str, Classes]:
    """Find the categories of each axis. Numbers are sorted by size and words by the alphabet,
    unless a Categorical has an order."""
    found: dict[str, list[Column]] = {}
    for wanted in selection.request.categorical:
        if wanted.categories and (column := selection.further.get(wanted.name)):
            found.setdefault(wanted.categories, []).append(column)
    return {axis: _learnt(axis, columns, selection) for axis, columns in found.items()}


def _learnt(axis: str, columns: list[Column], selection: Selection) -> Classes:
    """Find the categories of one axis, from all the columns that are `in` it."""
    place = f"{selection.source}: {columns[0].title}"
    parts = [column.exact_levels(place, "categories") for column in columns]
    if any(column.is_text for column in columns):
        values = np.array(sorted({word for each in columns for word in each.words}), dtype=object)
        refuse_lookalikes(values, place)
    else:
        values = as_integers(np.unique(np.concatenate(parts)))
    others = [(w.axes, selection.others.get(w.name)) for w in selection.request.others]
    lengths = [a.shape[axes.index(axis)] for axes, a in others if a is not None and axis in axes]
    if (order := columns[0].order) and {*map(spelling, values)} <= {*order}:
        values = values[np.argsort([order.index(spelling(each)) for each in values])]
    elif values.dtype.kind in "iu" and values[0] >= 1 and values[-1] in lengths[:1]:
        values = np.arange(1, values[-1] + 1)  # They are positions in another array.
    return Classes.of(values, binary=False)


def encode_vector(
    name: str, column: Column, known: Mapping[str, Classes], selection: Selection
) -> np.ndarray:
    """Give a further vector as numbers, or its categories as positions from 1. A new category, such
    as another query, has a position past the axis's end, unless the decision would look it up."""
    axis = next((w.categories for w in selection.request.categorical if w.name == name), None)
    if (categories := known.get(axis or "")) is None:
        return selection.numbers(column)
    codes = column.mapped(categories.code)
    if (new := np.isnan(codes)).any() and name in selection.request.arguments:
        word = spelling(column.values[new][0])
        raise SvmError(
            f"{selection.place(column, new)}: "
            f"{quoted(word)} is not one of the training data's categories",
            help=suggest(word, categories.names, "categories"),
        )
    codes[new] = column.take(new).factors[1] + (len(categories.values) + 1.0)
    return codes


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
