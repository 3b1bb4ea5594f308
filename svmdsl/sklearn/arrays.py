"""From the arguments of `fit` to a model's data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from svmdsl.data import DataOptions, Dataset, Wanted
from svmdsl.errors import SvmError
from svmdsl.model import Model
from svmdsl.sklearn.parameters import declared_as
from svmdsl.wording import closest, listing


def further_data(model: Model | None) -> dict[str, Wanted]:
    """Give the data that a model declares beside its features and target, by name."""
    return (
        {w.name: w for w in model.request.others if w.name != model.request.target} if model else {}
    )


def dataset_of(
    model: Model, X: Any, y: Any, given: Mapping[str, Any], features: Iterable[str], classes: Any
) -> Dataset:
    """Prepare the arguments of `fit`. The labels go in as positions among any `classes`, since
    scikit-learn has already said what those are. The names go back on afterwards, so that the
    result speaks of the user's own data."""
    request, further = model.request, further_data(model)
    assert request.matrix
    arrays = {request.matrix.name: X} | ({request.target: y} if request.target else {})
    for keyword, value in ((k, value) for k, value in given.items() if value is not None):
        if (name := declared_as(keyword, further)) is None:
            message = f"{model.name} declares no further data named {keyword}"
            raise SvmError(message, help=_advice(keyword, [*further], model))
        arrays[name] = value
    if absent := [name for name in further if name not in arrays and not further[name].optional]:
        fix = f"give it as in fit(X, y, {absent[0]}=...)"
        raise SvmError(f"{model.name} needs data for {absent[0]}", help=fix)
    dataset = model.prepare(arrays, classes=range(0 if classes is None else len(classes)))
    schema = dataset.schema.named(tuple(features), classes)
    return replace(dataset, schema=replace(schema, options=DataOptions()))


def _advice(keyword: str, names: list[str], model: Model) -> str:
    if keyword in model.parameters:
        return f"{keyword} is a parameter: give it to the estimator, not to fit"
    if meant := closest(keyword, names):
        return f"did you mean {meant}?"
    if names:
        return f"it declares {listing(names)}"
    return f"declare it in a model of your own, as in: data {keyword}[{model.request.row_axis}]"
