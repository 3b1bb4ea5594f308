"""Coding a label column as -1 and +1 or as 1..k, and decoding it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmdsl.data.cells import as_integers, folded, number, refuse_lookalikes, spelling
from svmdsl.data.kinds import marked_numbers
from svmdsl.data.loaded import Column
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import advice, count, listing, quoted, suggest

_FULL = 5
"""The number of rows from which a class is surely no typo."""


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
    def of(cls, values: np.ndarray, binary: bool) -> Self:
        dtype = "O" if values.dtype.kind == "T" else values.dtype.str
        return cls(tuple(values.tolist()), dtype, binary)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(spelling, np.array(self.values, dtype=self.dtype)))

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = (-1, 1) if self.binary else range(1, len(self.values) + 1)
        named = dict(zip(map(folded, self.names), codes, strict=True))
        return dict.fromkeys(map(folded, self.others), -1) | named

    def code(self, name: str) -> int | None:
        """Give the code of the class of this name, or None if there is no such class."""
        return self._codes.get(folded(name), -1 if self.rest and not self.others else None)

    def encode(self, column: Column, source: str) -> np.ndarray:
        """Give the code of each row's label. A row with no label gets 0."""
        column.exact_levels(f"{source}: the label {column.title}", "classes")
        if unknown := [word for word in column.words if self.code(word) is None]:
            words = listing(map(quoted, unknown))
            said = "labels {} are not among" if unknown[1:] else "label {} is not one of"
            raise SvmError(
                f"{source}: the {said.format(words)} the training data's classes",
                help=suggest(unknown[0], (*self.names[self.rest :], *self.others), "classes"),
            )
        return column.mapped(self.code, gap=0)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Give the user's label for each code."""
        positions = codes >= 0 if self.binary else np.rint(codes) - 1
        return np.array(self.values, dtype=self.dtype)[positions.astype(np.intp)]


def find_class(wanted: object, values: Sequence[str] | np.ndarray, option: str, place: str) -> int:
    """Find the position among the values of the class that an option names."""
    names = [spelling(value) for value in values]
    keys = [folded(name) for name in names]
    if (key := folded(spelling(wanted))) not in keys:
        raise SvmError(
            f"{option}: {place} has no class {quoted(wanted)}",
            help=suggest(wanted, names, "classes"),
        )
    return keys.index(key)


def in_classes(column: Column, wanted: Sequence[object]) -> np.ndarray:
    """Mark the rows that belong to the wanted classes, or have no label."""
    keys = {folded(spelling(value)) for value in wanted}
    return column.mapped(lambda word: folded(word) in keys) != 0


def learn_classes(
    column: Column, request: Request, options: DataOptions, source: str, splittable: bool
) -> Classes:
    """Find the classes and their order. A model of two takes more if the rows are `splittable`."""
    binary, positive, chosen = request.labels == "binary", options.positive, options.classes
    place = f"{source}: the label {column.title}"
    values, sizes = column.exact_levels(place, "classes"), column.counts.tolist()
    if not len(values):
        raise SvmError(f"{place} is missing in every row", help="label some of each class")
    if sum(sizes) < len(column.values):  # The missing labels made whole numbers floating point.
        values = as_integers(values)
    splitting = binary and positive is None and splittable
    if column.is_text:
        refuse_lookalikes(column.words, place)
    if column.is_text and not chosen:
        _refuse_marked_numbers(column.words, place)
    if len(values) == 1:
        raise SvmError(
            f"{place} has only one class, {quoted(spelling(values[0]))}",
            help="a classifier needs rows of at least two classes",
        )
    fractions = values.dtype.kind == "f" and (values != np.round(values)).any()
    most = 2 if fractions else 2 * _FULL if splitting else np.inf
    if not chosen and len(values) > max(most, sum(sizes) / 2):
        what = "measurements, not classes" if fractions else "no classes"
        raise SvmError(
            f"{place} holds {what}: it has {len(values)} different values in {sum(sizes)} rows",
            help="name the column of classes with --label",
        )
    if not chosen and len(values) > 2:
        _refuse_lone_labels(column, splitting, positive, place)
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
    if binary and len(values) > 2 and not splittable:
        pairs = zip(column.words, sizes, strict=True)
        counts = listing(f"{quoted(name)} ({count(size, 'row')})" for name, size in pairs)
        message = f"{place} has {len(sizes)} classes, but the model takes two: {counts}"
        raise SvmError(message, help=choosing_two(column.words))
    return Classes.of(values, binary and len(values) <= 2)


def choosing_two(names: Sequence[str]) -> str:
    """Advise how to make two classes of these."""
    first, second = names[:2]
    against = f"set one against the rest with --positive {first}"
    return f"{against}, or keep two with --classes {first},{second}"


def in_order(values: np.ndarray, column: Column, place: str) -> np.ndarray:
    """Sort classes as a Categorical declares, or else by size. Words have no order of their own."""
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


def _refuse_lone_labels(column: Column, splitting: bool, positive: object, place: str) -> None:
    """Refuse labels that one row each has, where they are likely typos: a word among numbers, or
    any beside two large classes that would be split into pairs with them."""
    names, sizes = np.array(column.words), column.counts
    lone = np.array([column.is_text and number(name) is None for name in names])
    if splitting and np.sum(sizes > 1) == 2 and sizes[sizes > 1].min() >= _FULL:
        lone = sizes == 1
    elif sizes[lone].sum() != 1 or folded(names[lone][0]) == folded(spelling(positive)):
        return
    raise SvmError(
        f"{place} has the classes {listing(map(quoted, names[~lone]))}, "
        f"and just one row of {listing(map(quoted, names[lone]))}",
        help=f"mend that, or list the classes to keep, as in --classes {','.join(names[~lone])}",
    )


def _refuse_marked_numbers(words: Sequence[str], place: str) -> None:
    """Refuse labels such as 1* beside 1."""
    if marked := marked_numbers(words):
        raise SvmError(
            f"{place} has {listing(map(quoted, marked))}, nearly numbers, "
            f"beside {listing(map(quoted, dict.fromkeys(marked.values())))}",
            help="write plain numbers: if a label means minus one, write it as -1; or if they "
            "are classes of their own, list all the classes with --classes",
        )
