"""From places in the model's arrays to rows of the user's file."""

from __future__ import annotations

from svmdsl.data import Dataset
from svmdsl.problem import Array


def row_axis(dataset: Dataset) -> str | None:
    """The axis along which the data's rows lie."""
    axis = dataset.schema.request.row_axis
    return axis if isinstance(axis, str) else None


def row_numbers(dataset: Dataset, places: Array) -> Array:
    """The file's number, from 1, for each place on the rows' axis, from 0."""
    return places + 1 if dataset.rows is None else dataset.rows[places]
