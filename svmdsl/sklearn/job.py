"""What one call of `fit` has to solve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from svmdsl.data import DataOptions, Dataset
from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.data.groups import Groups
from svmdsl.fitting import FitOptions, Fitter
from svmdsl.fitting.pairs import title
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.sklearn.errors import EstimatorError, FitError
from svmdsl.sklearn.parameters import declared_as
from svmdsl.wording import closest, listing


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """With `classes`, `y` holds positions among them. `data` is the model's further arrays."""

    model: Model
    arguments: Mapping[str, Any]
    y: Array
    classes: Array | None
    features: tuple[str, ...]
    data: Mapping[str, Any]
    groups: Any = None

    def solve(self, X: Any) -> Result:
        """A result that can predict."""
        dataset, options = self._dataset(X), dict(self.arguments)
        params, solver = options.pop("params"), options.pop("solver")
        fitter = Fitter(self.model, params, solver, FitOptions(**options), many=True)
        groups = None if self.groups is None else Groups.given(self.groups).of(dataset)
        result = fitter.to_keep(fitter.fit(dataset, None, groups))
        if not result.solved:
            failed = next((p for p in result.pairs or () if p.status == result.status), None)
            where, result = (f"on {title(failed)}", failed) if failed else ("on this data", result)
            error = FitError(
                f"{self.model.name} is {result.status} {where}, so nothing was fitted",
                help=result.reason,
            )
            error.result = result
            raise error
        result.fitted()
        return result

    def _dataset(self, X: Any) -> Dataset:
        """Labels go in as positions, since scikit-learn has already said what the classes are.
        The names go back on afterwards, so that the result speaks of the user's own data."""
        request = self.model.request
        assert request.matrix
        arrays = {request.matrix.name: X, **self._further()}
        arrays |= {request.target: self.y} if request.target else {}
        every = range(0 if self.classes is None else len(self.classes))
        dataset = self.model.prepare(arrays, classes=every)
        schema = dataset.schema.named(self.features, self.classes)
        return replace(dataset, schema=replace(schema, options=DataOptions()))

    def _further(self) -> dict[str, Any]:
        request, arrays = self.model.request, {}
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
            arrays[wanted.name] = array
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
