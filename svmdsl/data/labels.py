"""A label column to -1 and +1 or to 1..k, and back."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data.cells import (
    as_integers,
    folded,
    number,
    refuse_lookalikes,
    refuse_rounded,
    spelling,
)
from svmdsl.data.loaded import Column
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import advice, count, listing, quoted, suggest

_FULL = 5
"""Rows of a class."""
_MARKED = re.compile(r"[^\w<>=]*?([-+]?\d+(\.\d+)?)[^\w+]*")
"""A number among punctuation, but not a range such as <5 or 3+."""


@dataclass(frozen=True)
class Classes:
    """The user's label values in the order of their codes, and their NumPy type.

    With `rest`, the first value is a made-up name for every class but the second. Those
    classes are the `others`; where none are listed, any label is one of them.
    """

    values: tuple[Any, ...]
    dtype: str
    binary: bool
    rest: bool = False
    others: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: np.ndarray, binary: bool) -> Classes:
        dtype = "O" if values.dtype.kind == "T" else values.dtype.str
        return cls(tuple(values.tolist()), dtype, binary)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(spelling, np.array(self.values, dtype=self.dtype)))

    def codes(self, names: Iterable[str]) -> list[float | None]:
        """The code of each class, by its name. None for one that is not known."""
        codes = (-1, 1) if self.binary else range(1, len(self.values) + 1)
        known = dict.fromkeys(map(folded, self.others), -1)
        known |= zip(map(folded, self.names), codes, strict=True)
        unknown = -1 if self.rest and not self.others else None
        return [known.get(folded(name), unknown) for name in names]

    def encode(self, column: Column, source: str) -> np.ndarray:
        """The code of each row's label. A row with no label gets 0."""
        if not (there := ~column.missing()).all():
            found = np.zeros(len(there))
            found[there] = self.encode(column.take(there), source) if there.any() else 0
            return found
        values, where = distinct(column.values)
        refuse_rounded(values, f"{source}: the label {column.title}", "classes")
        names = [spelling(value) for value in values]
        codes = self.codes(names)
        if unknown := [name for name, code in zip(names, codes, strict=True) if code is None]:
            words = listing(map(quoted, unknown))
            said = "labels {} are not among" if unknown[1:] else "label {} is not one of"
            raise SvmError(
                f"{source}: the {said.format(words)} the training data's classes",
                help=suggest(unknown[0], (*self.names[self.rest :], *self.others), "classes"),
            )
        return np.array(codes, dtype=float).take(where)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        positions = codes >= 0 if self.binary else np.rint(codes) - 1
        return np.array(self.values, dtype=self.dtype)[positions.astype(np.intp)]


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values and each entry's place among them. Two values need no sort."""
    differs = values != values[0]
    pair = values[[0, differs.argmax()]]
    if differs.any() and np.array_equal(values == pair[1], differs):
        if pair[0] < pair[1]:
            return pair, differs.view(np.int8)
        return pair[::-1], (~differs).view(np.int8)
    if values.dtype.kind == "O":
        words = sorted(set(values.tolist()))
        places = {word: k for k, word in enumerate(words)}
        return np.array(words, dtype=object), np.array([places[w] for w in values.tolist()])
    return np.unique(values, return_inverse=True)


def find_class(wanted: object, values: np.ndarray, option: str, place: str) -> int:
    names = [spelling(value) for value in values]
    keys = [folded(name) for name in names]
    if (key := folded(spelling(wanted))) not in keys:
        raise SvmError(
            f"{option}: {place} has no class {quoted(wanted)}",
            help=suggest(wanted, names, "classes"),
        )
    return keys.index(key)


def in_classes(column: Column, wanted: Sequence[object]) -> np.ndarray:
    """Which rows belong to the wanted classes, or have no label to say."""
    keep = column.missing()
    if not keep.all():
        values, where = distinct(column.present())
        keys = {folded(spelling(value)) for value in wanted}
        keep[~keep] = np.array([folded(spelling(value)) in keys for value in values])[where]
    return keep


def learn_classes(
    column: Column, request: Request, options: DataOptions, source: str, splittable: bool
) -> Classes:
    """A model of two classes takes more if the rows are `splittable` by class."""
    binary, positive, chosen = request.labels == "binary", options.positive, options.classes
    place = f"{source}: the label {column.title}"
    if request.unlabelled and column.missing().any():
        if column.missing().all():
            raise SvmError(f"{place} is missing in every row", help="label some of each class")
        column = replace(column, values=as_integers(column.present()))
    values, where = distinct(column.values)
    refuse_rounded(values, place, "classes")
    if column.is_text:
        refuse_lookalikes(values.tolist(), place)
        if not chosen:
            _refuse_marked_numbers(values.tolist(), place)
            _refuse_lone_word(values, where, positive, place)
    if len(values) == 1:
        raise SvmError(
            f"{place} has only one class, {quoted(spelling(values[0]))}",
            help="a classifier needs rows of at least two classes",
        )
    fractions = values.dtype.kind == "f" and (values != np.round(values)).any()
    if fractions and not chosen and len(values) > max(2, len(where) / 2):
        raise SvmError(
            f"{place} holds measurements, not classes: {len(values)} different numbers",
            help="name the column of classes with --label",
        )
    if chosen:
        order = [find_class(name, values, "--classes", place) for name in chosen]
        values = values[list(dict.fromkeys(order))]
    elif request.ordered:
        values = in_order(values, column, place)
    if binary and positive is not None:
        k = find_class(positive, values, "--positive", place)
        if len(values) > 2:
            # Through its spelling, so that a float32's 0.7 does not become 0.699999988.
            value = float(spelling(values[k])) if values.dtype.kind == "f" else values.tolist()[k]
            others = tuple(map(spelling, np.delete(values, k)))
            return Classes((f"not {spelling(value)}", value), "O", binary, True, others)
        values = values[[1 - k, k]]
    if binary and len(values) > 2 and splittable:
        if not chosen:
            _refuse_lone_labels(column, place)
        return Classes.of(values, binary=False)
    if binary and len(values) > 2:
        sizes = Counter(map(spelling, column.values))
        names = [spelling(value) for value in values]
        counts = (f"{quoted(name)} ({count(sizes[name], 'row')})" for name in names)
        raise SvmError(
            f"{place} has {len(names)} classes, but the model takes two: {listing(counts)}",
            help=f"set one against the rest with --positive {names[0]}, "
            f"or keep two with --classes {names[0]},{names[1]}",
        )
    return Classes.of(values, binary)


def in_order(values: np.ndarray, column: Column, place: str) -> np.ndarray:
    """The classes in the order that a Categorical declares, or else by size. Words have no order of
    their own."""
    names = [folded(spelling(value)) for value in values]
    ranks: list[Any] = [number(name) for name in names]
    if column.order:
        ranks = list(map([*map(folded, column.order)].index, names))
    if None in ranks:
        raise SvmError(
            f"{place} holds words, and the model needs their order: {listing(values)}",
            help=advice("list them from lowest to highest with --classes A,B,C, or give", "give")
            + " an ordered Categorical",
        )
    return values[np.argsort(ranks, kind="stable")]


def _refuse_lone_labels(column: Column, place: str) -> None:
    """A label that one row has is likelier a typo or a measurement than a class, if it stands
    beside two full classes or among many like it."""
    values, where = distinct(column.values)
    sizes, names = np.bincount(where), np.array([*map(spelling, values)])
    if len(values) > max(2 * _FULL, len(where) / 2):
        raise SvmError(
            f"{place} holds no classes: it has {len(values)} different values in {len(where)} rows",
            help="name the column of classes with --label",
        )
    if np.sum(sizes > 1) == 2 and sizes[sizes > 1].min() >= _FULL:
        first, second = names[sizes > 1]
        raise SvmError(
            f"{place} has the classes {quoted(first)} and {quoted(second)}, "
            f"and just one row of {listing(map(quoted, names[sizes == 1]))}",
            help=f"mend that, or list the classes to keep, as in --classes {first},{second}",
        )


def marked_numbers(words: Sequence[str]) -> dict[str, str]:
    """The words such as 1.0* or the accountant's (1), each with its plain number among them."""
    plain = {number(word): word for word in words}
    found = (_MARKED.fullmatch(word) for word in words if number(word) is None)
    return {each[0]: plain[number(each[1])] for each in found if each and number(each[1]) in plain}


def _refuse_marked_numbers(words: Sequence[str], place: str) -> None:
    if marked := marked_numbers(words):
        raise SvmError(
            f"{place} has {listing(map(quoted, marked))}, nearly numbers, "
            f"beside {listing(map(quoted, dict.fromkeys(marked.values())))}",
            help="write plain numbers: if a label means minus one, write it as -1; or if they "
            "are classes of their own, list all the classes with --classes",
        )


def _refuse_lone_word(words: np.ndarray, where: np.ndarray, positive: object, place: str) -> None:
    """Among numbered classes, a word in a single row is a typo, which must not join the rest."""
    odd = [k for k, word in enumerate(words) if number(word) is None]
    if len(words) > 2 and len(odd) == 1 and np.count_nonzero(where == odd[0]) == 1:
        word = words[odd[0]]
        if folded(word) != folded(spelling(positive)):
            raise SvmError(
                f"{place} holds numbers, but one row has {quoted(word)}",
                help="mend that row, or list the classes to keep with --classes",
            )
