"""What one call of `fit` has to solve, on all its rows or on those of two classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from svmdsl.data import Dataset
from svmdsl.data.arrays import as_column, as_numbers, cut
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.sklearn.errors import EstimatorError, FitError
from svmdsl.sklearn.parameters import declared_as
from svmdsl.wording import closest, listing, quoted


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """With `classes`, `y` holds positions among them. `data` is the model's further arrays."""

    model: Model
    arguments: Mapping[str, Any]
    y: Array
    classes: Array | None
    features: tuple[str, ...]
    data: Mapping[str, Any]

    def __deepcopy__(self, memo: Any) -> Job:
        """Cloning an estimator copies its parameters, and this one need not be copied."""
        return self

    def solve(self, X: Any, rows: Array | None = None) -> Result:
        """A result that can predict. `rows` says which of the job's rows X holds, if not all."""
        result = self.model.solve(self._dataset(X, rows), **self.arguments)
        if not result.solved:
            classes = " and ".join(map(quoted, result.data.schema.classes))
            where = "on this data" if rows is None else f"on the classes {classes}"
            error = FitError(
                f"{self.model.name} is {result.status} {where}, so nothing was fitted",
                help=result.reason,
            )
            error.result = result
            raise error
        result.fitted()
        return result

    def _dataset(self, X: Any, rows: Array | None) -> Dataset:
        """Labels go in as positions, since scikit-learn has already said what the classes are.
        The names go back on afterwards, so that the result speaks of the user's own data."""
        request = self.model.request
        assert request.matrix
        y = self.y if rows is None else self.y[rows]
        arrays = {request.matrix.name: X, **self._further(rows)}
        arrays |= {request.target: y} if request.target else {}
        dataset = self.model.prepare(arrays)
        schema = dataset.schema.named(self.features, self.classes)
        return replace(dataset, schema=schema, rows=None if rows is None else rows + 1)

    def _further(self, rows: Array | None) -> dict[str, Any]:
        request, arrays = self.model.request, {}
        kept = {} if rows is None else {request.row_axis: rows}
        for wanted in request.others:
            if wanted.name not in self.data:
                continue
            given = self.data[wanted.name]
            array = (
                as_column(given, wanted).values if wanted.categories else as_numbers(given, wanted)
            )
            for number, axis in enumerate(wanted.axes):
                if axis == request.row_axis and array.shape[number] != len(self.y):
                    raise EstimatorError(
                        f"{wanted.name} has {array.shape[number]} entries along {axis}, "
                        f"and X has {len(self.y)} rows"
                    )
            arrays[wanted.name] = cut(array, wanted.axes, kept)
        return arrays


def further_data(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `fit`, by the names of the model's data beyond its features and target."""
    others = [each for each in model.request.others if each.name != model.request.target]
    names = [wanted.name for wanted in others]
    data = {}
    for keyword, value in given.items():
        if value is None:
            continue
        if (name := declared_as(keyword, names)) is None:
            raise EstimatorError(
                f"{model.name} declares no further data named {keyword}",
                help=_advice(keyword, names, model),
            )
        data[name] = value
    for wanted in others:
        if not wanted.optional and wanted.name not in data:
            raise EstimatorError(
                f"{model.name} needs data for {wanted.name}",
                help=f"give it as in fit(X, y, {wanted.name}=...)",
            )
    return data


def _advice(keyword: str, names: list[str], model: Model) -> str:
    if keyword in model.parameters:
        return f"{keyword} is a parameter: give it to the estimator, not to fit"
    if meant := closest(keyword, names):
        return f"did you mean {meant}?"
    if names:
        return f"it declares {listing(names)}"
    return f"declare it in a model of your own, as in: data {keyword}[{model.request.row_axis}]"
