"""From the arguments of `fit` to a model's data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from svmdsl.data import DataOptions, Dataset, Wanted
from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.sklearn.errors import EstimatorError
from svmdsl.sklearn.parameters import declared_as
from svmdsl.wording import closest, listing


def dataset_of(
    model: Model,
    X: Any,
    y: Array,
    given: Mapping[str, Any],
    features: Sequence[str],
    classes: Array | None,
) -> Dataset:
    """The labels go in as positions among `classes`, since scikit-learn has already said what those
    are. The names go back on afterwards, so that the result speaks of the user's own data."""
    request = model.request
    assert request.matrix
    arrays = {request.matrix.name: X} | ({request.target: y} if request.target else {})
    for wanted, value in _further_data(model, given).items():
        array = as_column(value, wanted).values if wanted.categories else as_numbers(value, wanted)
        for axis, size in zip(wanted.axes, array.shape, strict=False):
            if axis == request.row_axis and size != len(y):
                message = f"{wanted.name} has {size} entries along {axis}, and X has {len(y)} rows"
                raise EstimatorError(message)
        arrays[wanted.name] = array
    dataset = model.prepare(arrays, classes=range(0 if classes is None else len(classes)))
    schema = dataset.schema.named(features, classes)
    return replace(dataset, schema=replace(schema, options=DataOptions()))


def _further_data(model: Model, given: Mapping[str, Any]) -> dict[Wanted, Any]:
    """The keywords of `fit`, by the model's data beyond its features and target."""
    others = {each.name: each for each in model.request.others if each.name != model.request.target}
    data = {}
    for keyword in (keyword for keyword, value in given.items() if value is not None):
        if (name := declared_as(keyword, others)) is None:
            message = f"{model.name} declares no further data named {keyword}"
            raise EstimatorError(message, help=_advice(keyword, [*others], model))
        data[others[name]] = given[keyword]
    for name, wanted in others.items():
        if not wanted.optional and wanted not in data:
            fix = f"give it as in fit(X, y, {name}=...)"
            raise EstimatorError(f"{model.name} needs data for {name}", help=fix)
    return data


def _advice(keyword: str, names: list[str], model: Model) -> str:
    if keyword in model.parameters:
        return f"{keyword} is a parameter: give it to the estimator, not to fit"
    if meant := closest(keyword, names):
        return f"did you mean {meant}?"
    if names:
        return f"it declares {listing(names)}"
    return f"declare it in a model of your own, as in: data {keyword}[{model.request.row_axis}]"
