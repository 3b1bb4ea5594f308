"""One fold's training and held-out rows, prepared as if the held-out ones had never been read."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from svmdsl.data.arrays import Array, cut
from svmdsl.data.features import Encoding, learn_scaling
from svmdsl.data.schema import Dataset


def split(raw: Dataset, held: np.ndarray, standardize: bool) -> tuple[Dataset, Dataset]:
    """`raw` is not standardized, and `held` marks the rows to hold out.

    A category that only held-out rows have loses its 0/1 feature, which is what learning the
    categories from the other rows would give.
    """
    request = raw.schema.request
    assert request.matrix is not None
    name, (down, across) = request.matrix.name, request.matrix.axes
    columns, seen = _seen(raw.schema.columns, raw.arrays[name], ~held)
    marks = {down: ~held} if seen.all() else {across: seen, down: ~held}
    axes = {wanted.name: wanted.axes for wanted in request.arrays}
    train = {key: cut(array, axes[key], marks) for key, array in raw.arrays.items()}
    test = {name: cut(raw.arrays[name][held], ("", across), marks)}
    if request.label:
        test[request.label.name] = raw.arrays[request.label.name][held]
    scaling = learn_scaling(train[name]) if standardize else None
    if scaling:
        train[name], test[name] = scaling.apply(train[name]), scaling.apply(test[name])
    learnt = replace(raw, schema=replace(raw.schema, columns=columns, scaling=scaling))
    rows = np.arange(1, len(held) + 1) if raw.rows is None else raw.rows
    return (
        replace(learnt, arrays=train, rows=rows[~held]),
        replace(learnt, arrays=test, rows=rows[held]),
    )


def _seen(
    columns: tuple[Encoding, ...], matrix: Array, rows: np.ndarray
) -> tuple[tuple[Encoding, ...], np.ndarray]:
    """The columns with only the categories that these rows have, and which features remain."""
    seen = np.ones(matrix.shape[1], dtype=bool)
    found, start = [], 0
    for column in columns:
        own = slice(start, start + len(column.names))
        if column.categories:
            seen[own] = matrix[rows, own].any(axis=0)
        found.append(replace(column, categories=tuple(compress(column.categories, seen[own]))))
        start = own.stop
    return tuple(found), seen
