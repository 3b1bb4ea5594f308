"""Vectors whose categories form an axis, as in `data task[n] in T`."""

from collections.abc import Mapping

import numpy as np

from svmdsl.data.cells import as_integers, refuse_lookalikes, refuse_rounded, spelling
from svmdsl.data.labels import Classes
from svmdsl.data.loaded import Column
from svmdsl.data.selection import Selection
from svmdsl.errors import SvmError
from svmdsl.wording import quoted, suggest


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
    parts = [column.factors[0] for column in columns]
    for part in parts:
        refuse_rounded(part, place, "categories")
    if any(column.is_text for column in columns):
        parts = [np.array([*map(spelling, part)], dtype=object) for part in parts]
    values = as_integers(np.unique(np.concatenate(parts)))
    if values.dtype.kind == "O":
        refuse_lookalikes(values.tolist(), place)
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
