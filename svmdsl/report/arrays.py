"""Named values as text. Long arrays are abridged, and the text says so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.data.arrays import is_sparse
from svmdsl.problem import Array
from svmdsl.report import text
from svmdsl.wording import listing

NEGLIGIBLE = 1e-12
"""Beside an array's largest entry, one this small is rounding, and is shown as 0."""

Labels = Sequence[Any] | Array | None
"""What the places on one axis are called, if not 1, 2, 3 and so on."""


@dataclass(frozen=True)
class Named:
    """Values by name, with at most `most` entries shown of each array. `labels` go by axis."""

    values: Mapping[str, Any]
    most: int
    labels: Mapping[str, Sequence[Labels]]

    def as_text(self, width: int) -> str:
        room = max(map(len, self.values)) + 2
        entries = []
        for name, value in self.values.items():
            first, *rest = _lines(value, self.labels.get(name, ()), width - room - 2, self.most)
            entries += [(f"  {name}", first), *(("", line) for line in rest)]
        return text.definitions(entries, width, room)


@dataclass(frozen=True)
class Part:
    """One paragraph of a report: a title over terms and their texts, a grid, or named values."""

    title: str = ""
    entries: Sequence[tuple[str, str]] = ()
    rows: Sequence[Sequence[str]] = ()
    heading: Sequence[str] = ()
    """The headings over `rows`, if their columns need any."""
    named: Named | None = None
    abridged: str = ""
    """What is left out, if anything is."""

    def caption(self, where: str = "") -> str:
        """Give the title, and what is left out. `where` says how to see all of it."""
        return f"{self.title} ({self.abridged}{where})" if self.abridged else self.title

    def as_text(self, width: int, room: int) -> str:
        """Write the paragraph. If it has no title, its terms take at least `room` columns."""
        if self.named:
            return f"{self.title}\n{self.named.as_text(width)}"
        indent = "  " if self.title else ""
        if rows := [[indent + first, *rest] for first, *rest in self.rows]:
            body = text.grid([self.heading, *rows] if self.heading else rows, width)
        else:
            entries = ((indent + term, words) for term, words in self.entries)
            body = text.definitions(entries, width, 0 if self.title else room)
        return "\n".join(filter(None, (self.caption("; --json has all"), body)))


def shown(value: Any, labels: Sequence[Labels], most: int) -> str | list[list[str]]:
    """Write one value in words, or give the cells of a small matrix."""
    array = value if is_sparse(value) else _tidy(value)
    if not is_sparse(array) and array.size <= most:
        named = [axis is not None for axis in labels or [None] * array.ndim]
        if array.size == 0 or named in ([], [False]):
            return ", ".join(map(text.number, array.flat)) or "no entries"
        if named in ([False, False], [True, False]):
            names = [[f"{_label(labels[0], k)}:"] if named[0] else [] for k in range(len(array))]
            return [[*name, *map(text.number, row)] for name, row in zip(names, array, strict=True)]
    return _abridged(array, labels or [None] * array.ndim, most)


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


def _lines(value: Any, labels: Sequence[Labels], width: int, most: int) -> list[str]:
    form = shown(value, labels, most)
    if isinstance(form, str):
        return [form]
    laid = [line[2:] for line in text.grid([["", *row] for row in form], 10**6).split("\n")]
    fits = max(map(len, laid)) <= width
    return laid if fits else [_abridged(_tidy(value), labels or [None, None], most)]


def _abridged(array: Any, labels: Sequence[Labels], most: int) -> str:
    size = " x ".join(map(str, array.shape))
    if is_sparse(array):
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
