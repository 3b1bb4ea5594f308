"""A report's paragraphs, and arrays as text. Long arrays are abridged, and the text says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from svmdsl.problem import Array
from svmdsl.report import text
from svmdsl.wording import listing

TERM_WIDTH = 10
"""The least room for the terms of a paragraph that has no title."""
NEGLIGIBLE = 1e-12
"""An entry below this share of its array's largest is rounding, and is shown as 0."""

Labels = Sequence[Any] | Array | None
"""What the places on one axis are called, if not 1, 2, 3 and so on."""


class Matrix(NamedTuple):
    """A small matrix, as its cells, and in words for where they do not fit."""

    cells: list[list[str]]
    abridged: str

    def lines(self, width: int) -> list[str]:
        laid = text.grid([["", *row] for row in self.cells], 10**6).split("\n")
        return [line[2:] for line in laid] if max(map(len, laid)) <= width else [self.abridged]


@dataclass(frozen=True)
class Part:
    """One paragraph of a report: a title over terms and their values, or over a grid. An entry with
    no term goes on with the one above."""

    title: str = ""
    entries: Sequence[tuple[str, str | Matrix]] = ()
    rows: Sequence[Sequence[str]] = ()
    heading: Sequence[str] = ()
    """The headings over `rows`, if their columns need any."""
    abridged: str = ""
    """What is left out, if anything is."""

    def caption(self, where: str = "") -> str:
        """Give the title, and what is left out. `where` says how to see all of it."""
        return f"{self.title} ({self.abridged}{where})" if self.abridged else self.title

    def as_text(self, width: int) -> str:
        indent = "  " if self.title else ""
        if rows := [[indent + first, *rest] for first, *rest in self.rows]:
            body = text.grid([self.heading, *rows] if self.heading else rows, width)
        else:
            room = max((len(indent + term) for term, _ in self.entries), default=0)
            entries = []
            for term, value in self.entries:
                first, *rest = [value] if isinstance(value, str) else value.lines(width - room)
                entries += [(indent + term, first), *(("", line) for line in rest)]
            body = text.definitions(entries, width, 0 if self.title else TERM_WIDTH)
        return "\n".join(filter(None, (self.caption("; --json has all"), body)))


def shown(value: Any, labels: Sequence[Labels], most: int) -> str | Matrix:
    """Write one value, with at most so many of its entries. `labels` has an entry for each axis, or
    is empty."""
    array = value if issparse(value) else _tidy(value)
    labels = labels or [None] * array.ndim
    if not issparse(array) and array.size <= most:
        named = [axis is not None for axis in labels]
        if array.size == 0 or named in ([], [False]):
            return ", ".join(map(text.number, array.flat)) or "no entries"
        if named in ([False, False], [True, False]):
            names = [[f"{_label(labels[0], k)}:"] * named[0] for k in range(len(array))]
            cells = [[*names[k], *map(text.number, row)] for k, row in enumerate(array)]
            return Matrix(cells, _abridged(array, labels, most))
    return _abridged(array, labels, most)


def by_feature(names: Sequence[str], sizes: Array, most: int, *columns: Array) -> list[list[str]]:
    """Give a row for each feature: all in their order, or if they are too many, those of the
    largest size first."""
    order = np.arange(len(sizes))
    if len(sizes) > most:
        # Of millions of features, few may have a weight, and only those need sorting.
        order = np.union1d(np.flatnonzero(sizes), order[:most])
        order = order[np.argsort(-np.abs(sizes[order]), kind="stable")[:most]]
    return [[names[k], *(text.number(c[k]) for c in columns)] for k in order.tolist()]


def _tidy(value: Any) -> Array:
    array = np.asarray(value, dtype=float)
    sizes = np.abs(array)
    return np.where(sizes < NEGLIGIBLE * sizes.max(initial=0, where=np.isfinite(sizes)), 0, array)


def _abridged(array: Any, labels: Sequence[Labels], most: int) -> str:
    size = " x ".join(map(str, array.shape))
    if issparse(array):
        stored = array.tocoo()
        numbers = _tidy(np.append(stored.data, 0))
        coordinates = [each[numbers[:-1] != 0] for each in stored.coords]
    else:
        numbers, coordinates = array.ravel(), list(np.nonzero(np.atleast_1d(array)))
    filled = np.count_nonzero(numbers)
    low, high = text.number(numbers.min()), text.number(numbers.max())
    if low == high:
        return f"{size} entries, all {low}"
    if filled > most:
        return f"{size} entries from {low} to {high}; {filled} are not 0"
    entries = (
        f"[{','.join(map(_label, labels, place))}]={text.number(number)}"
        for number, *place in zip(numbers[numbers != 0], *coordinates, strict=True)
    )
    rest = ", 0 except" if filled < numbers.size else ":"
    return f"{size} entries{rest} {listing(entries, most)}"


def _label(labels: Labels, place: int) -> str:
    return str(place + 1 if labels is None else labels[place])
