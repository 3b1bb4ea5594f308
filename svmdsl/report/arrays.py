"""Named values as text. Long arrays are abridged, and the text says so."""

from __future__ import annotations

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
    """Over `rows`, if their columns need one."""
    named: Named | None = None
    abridged: str = ""
    """What is left out, if anything is."""

    def caption(self, where: str = "") -> str:
        """`where` says how to see all of it."""
        return f"{self.title} ({self.abridged}{where})" if self.abridged else self.title

    def as_text(self, width: int, room: int) -> str:
        """With no title, the terms take at least `room` columns."""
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
    """One value in words, or the cells of a small matrix."""
    if is_sparse(value):
        return _abridged(value, labels or [None] * value.ndim, most)
    array = _tidy(value)
    if array.size == 0:
        return "no entries"
    if (
        array.ndim == 2
        and array.size <= most
        and labels
        and labels[0] is not None
        and labels[1] is None
    ):
        return [
            [f"{name}:", *map(text.number, row)] for name, row in zip(labels[0], array, strict=True)
        ]
    if any(axis is not None for axis in labels):
        return _abridged(array, labels, most)
    if array.ndim <= 1 and array.size <= most:
        return ", ".join(map(text.number, array.flat))
    if array.ndim == 2 and array.size <= most:
        return [list(map(text.number, row)) for row in array]
    return _abridged(array, [None] * array.ndim, most)


def by_feature(names: Sequence[str], sizes: Array, most: int, *columns: Array) -> list[list[str]]:
    """A row a feature: all in their order, or else those of the largest size first."""
    order = np.arange(len(sizes))
    if len(sizes) > most:
        order = np.argsort(-np.abs(sizes), kind="stable")[:most]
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
    return (
        laid
        if max(map(len, laid)) <= width
        else [_abridged(_tidy(value), labels or [None, None], most)]
    )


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
