"""One fold's training and held-out rows, prepared as if the held-out ones had never been read."""

from dataclasses import replace
from itertools import compress

import numpy as np

from svmdsl.data.arrays import Array, cut
from svmdsl.data.categories import without_absent
from svmdsl.data.features import Encoding
from svmdsl.data.schema import Dataset, scaled


def prepared(raw: Dataset, held_out: Dataset) -> tuple[Dataset, Dataset]:
    """Fill and scale the training and held-out rows, by what is learnt from the training rows."""
    train = scaled(raw)
    return train, replace(train, arrays=train.schema.scale(held_out.arrays), rows=held_out.rows)


def cut_out(raw: Dataset, held: np.ndarray) -> tuple[Dataset, Dataset]:
    """Split data from `unscaled` into the training rows and those that `held` marks.

    A category that only held-out rows have loses its 0/1 feature, which is what learning the
    categories from the other rows would give. A held-out row of a Gram matrix keeps the columns
    of the training rows.
    """
    request = raw.schema.request
    assert request.matrix is not None
    down, across = request.matrix.axes
    columns, seen = _seen(raw.schema.columns, raw.arrays[request.matrix.name], ~held)
    marks = {down: ~held} if seen.all() else {across: seen, down: ~held}
    axes = {w.name: w.axes for w in request.arrays if w.name in raw.arrays}
    fitted = {name: cut(raw.arrays[name], axes[name], marks) for name in axes}
    tested = {
        name: cut(raw.arrays[name][held], ("", *axes[name][1:]), marks)
        for name in axes
        if axes[name][:1] == (down,)
    }
    rows = raw.numbered(np.arange(len(held)))
    categories = without_absent(raw.schema.categories, request, fitted, tested)
    schema = replace(raw.schema, columns=columns, categories=categories)
    train = replace(raw, arrays=fitted, rows=rows[~held], schema=schema)
    return train, replace(train, arrays=tested, rows=rows[held])


def _seen(
    columns: tuple[Encoding, ...], matrix: Array, rows: np.ndarray
) -> tuple[tuple[Encoding, ...], np.ndarray]:
    """Keep only the categories that these rows have, and mark the features that remain."""
    seen = np.ones(matrix.shape[1], dtype=bool)
    found, start = [], 0
    for column in columns:
        own = slice(start, start + len(column.names))
        if column.categories:
            seen[own] = matrix[rows, own].any(axis=0)
        found.append(replace(column, categories=tuple(compress(column.categories, seen[own]))))
        start = own.stop
    return tuple(found), seen
