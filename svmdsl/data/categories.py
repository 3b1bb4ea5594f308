"""Vectors whose categories form an axis, as in `data task[n] in T`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from svmdsl.data.arrays import Array, cut
from svmdsl.data.cells import as_integers, refuse_lookalikes, refuse_rounded, spelling
from svmdsl.data.labels import Classes
from svmdsl.data.loaded import Column, distinct
from svmdsl.data.request import Request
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
    parts = [distinct(column.values)[0] for column in columns]
    for part in parts:
        refuse_rounded(part, place, "categories")
    if any(column.is_text for column in columns):
        parts = [np.array([*map(spelling, part)], dtype=object) for part in parts]
    values = as_integers(distinct(np.concatenate(parts))[0])
    if values.dtype.kind == "O":
        refuse_lookalikes(values.tolist(), place)
    others = [(w.axes, selection.others.get(w.name)) for w in selection.request.others]
    lengths = [a.shape[axes.index(axis)] for axes, a in others if a is not None and axis in axes]
    if (order := columns[0].order) and {*map(spelling, values)} <= {*order}:
        values = values[np.argsort([order.index(spelling(each)) for each in values])]
    elif values.dtype.kind in "iu" and values[0] >= 1 and values[-1] in lengths[:1]:
        values = np.arange(1, values[-1] + 1)  # They are positions in another array.
    return Classes.of(values, binary=False)


def encode_categories(known: Mapping[str, Classes], selection: Selection) -> dict[str, Array]:
    """Give each vector of categories as positions from 1. A new category, such as another query,
    has a position past the axis's end, unless the decision would have to look it up."""
    arrays: dict[str, Array] = {}
    for wanted in selection.request.categorical:
        if (column := selection.further.get(wanted.name)) is None:
            continue
        if (categories := known.get(wanted.categories or "")) is None:
            arrays[wanted.name] = selection.numbers(column)  # The model wrote the training values.
            continue
        codes = column.mapped(categories.code)
        if (new := np.isnan(codes)).any():
            if wanted.name in selection.request.arguments:
                word = spelling(column.values[new][0])
                raise SvmError(
                    f"{selection.place(column, new)}: "
                    f"{quoted(word)} is not one of the training data's categories",
                    help=suggest(word, categories.names, "categories"),
                )
            codes[new] = distinct(column.values[new])[1] + (len(categories.values) + 1.0)
        arrays[wanted.name] = codes
    return arrays


def without_absent(
    known: Mapping[str, Classes],
    request: Request,
    fitted: dict[str, Array],
    tested: dict[str, Array],
) -> dict[str, Classes]:
    """Return the categories that a fold's training rows have, and renumber the `fitted` and
    `tested` arrays in place to match. An axis that the decision looks up keeps all its categories,
    so that every held-out row can be scored."""
    remaining = dict(known)
    for axis, categories in known.items():
        names = [w.name for w in request.categorical if w.categories == axis and w.name in fitted]
        seen = np.isin(np.arange(len(categories.values)) + 1, np.hstack([fitted[n] for n in names]))
        lengthwise = [w for w in request.arrays if axis in w.axes]
        if seen.all() or {*names} & {*request.arguments} or any(w.optional for w in lengthwise):
            continue
        codes = np.argsort(np.argsort(~seen, kind="stable")) + 1.0
        for arrays in (fitted, tested):
            arrays |= {n: codes[arrays[n].astype(np.intp) - 1] for n in names if n in arrays}
        fitted |= {w.name: cut(fitted[w.name], w.axes, {axis: seen}) for w in lengthwise}
        remaining[axis] = replace(categories, values=tuple(compress(categories.values, seen)))
    return remaining
