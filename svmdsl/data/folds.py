"""One fold's training and held-out rows, prepared as if the held-out ones had never been read."""

from dataclasses import replace
from itertools import compress

import numpy as np

from svmdsl.data.arrays import Array, cut
from svmdsl.data.features import Encoding
from svmdsl.data.parts import cut_down
from svmdsl.data.schema import Dataset, scaled


def prepared(raw: Dataset, held_out: Dataset) -> tuple[Dataset, Dataset]:
    """Fill and scale the training and held-out rows, by what is learnt from the training rows."""
    train = scaled(raw)
    return train, replace(held_out, arrays=train.schema.scale(held_out.arrays), schema=train.schema)


def cut_out(raw: Dataset, held: np.ndarray) -> tuple[Dataset, Dataset]:
    """Split data from `unscaled` into the training rows and those that `held` marks.

    A category that only held-out rows have loses its 0/1 feature, which is what learning the
    categories from the other rows would give. A held-out row of a Gram matrix keeps the columns
    of the training rows.
    """
    matrix = raw.schema.request.matrix
    assert matrix is not None
    down, across = matrix.axes
    columns, seen = _seen(raw.schema.columns, raw.arrays[matrix.name], ~held)
    marks = {down: ~held} if seen.all() else {across: seen, down: ~held}
    tested = {
        w.name: cut(raw.arrays[w.name][held], ("", *w.axes[1:]), marks)
        for w in raw.schema.request.arrays
        if w.name in raw.arrays and w.axes[:1] == (down,)
    }
    train = cut_down(replace(raw, schema=replace(raw.schema, columns=columns)), marks, tested)
    weights, rows = None if raw.weights is None else raw.weights[held], np.flatnonzero(held)
    return train, replace(train, arrays=tested, rows=raw.numbered(rows), weights=weights)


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
