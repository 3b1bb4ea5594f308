"""The weights that a user gives to rows and to classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from svmdsl.data.groups import Groups, set_aside
from svmdsl.data.labels import Classes, find_class
from svmdsl.data.loaded import Loaded
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.flags import names, pairs
from svmdsl.options import DataOptions
from svmdsl.wording import quoted

if TYPE_CHECKING:
    from svmdsl.data.schema import Dataset

SAMPLE_WEIGHT = "sample_weight"
"""A model that declares data of this name says for itself what a weight does."""

ClassWeight: TypeAlias = Literal["balanced"] | tuple[float, ...] | None
"""A weight for each class in their order, or a word for weights that make their totals equal."""


def declares_weights(request: Request) -> bool:
    return any(each.name == SAMPLE_WEIGHT for each in request.per_row)


def without_weights(
    loaded: Loaded, request: Request, options: DataOptions
) -> tuple[Groups | None, Loaded, DataOptions]:
    """Take any weights out of the features and the options. A model that declares `sample_weight`
    gets them as that data."""
    given, declared = options.weights, [each.name for each in request.arrays]
    if given is None and options.class_weight is None:
        return None, loaded, options
    options = replace(options, weights=None, class_weight=None)
    if given is None:
        return None, loaded, options
    if not declares_weights(request):
        return set_aside(given, loaded, options, declared, "weight")
    if isinstance(given, str | int):
        return None, loaded, replace(options, columns={**options.columns, SAMPLE_WEIGHT: given})
    return None, replace(loaded, arrays={**loaded.arrays, SAMPLE_WEIGHT: given}), options


def with_weights(data: Dataset, weights: Groups | None, class_weight: Any) -> Dataset:
    """Return the data with these weights, which are checked."""
    if weights:
        column = weights.column_for(data)
        numbers = np.asarray(column.numbers(), dtype=float)
        if (bad := np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))).size:
            place = f"--weights: row {data.numbered(bad)[0]} of {data.name}"
            message = f"{place} has the weight {quoted(column.values[bad[0]])}"
            raise SvmError(message, help="a weight is a number, 0 or more")
        data = replace(data, weights=numbers.copy())
    return (
        data
        if class_weight is None
        else replace(data, class_weight=_class_weight(class_weight, data))
    )


def _class_weight(given: Any, data: Dataset) -> ClassWeight:
    """Read `balanced`, or weights by the names of classes. A class with none has the weight 1."""
    flag, classes = "--class-weight", data.schema.classes
    if not classes:
        raise SvmError(f"{flag} is for classes, and this model has none", help="use --weights")
    if given == "balanced":
        return "balanced"
    if isinstance(given, str):
        given = pairs(names([given], flag), flag, f"{classes[0]}=10, or balanced")
    if not isinstance(given, Mapping):
        raise SvmError(f'class_weight is "balanced" or a mapping from classes, not {given!r}')
    found = [1.0] * len(classes)
    for name, value in given.items():
        try:
            weight = float(value)
        except (TypeError, ValueError):
            weight = np.nan
        if not 0 <= weight < np.inf:
            message = f"{flag}: the class {quoted(name)} has the weight {quoted(value)}"
            raise SvmError(message, help="a weight is a number, 0 or more")
        found[find_class(name, classes, flag, data.name)] = weight
    return tuple(found)


def described(class_weight: ClassWeight, coding: Classes | None) -> str:
    if not (isinstance(class_weight, tuple) and coding):
        return "balanced"
    return ", ".join(f"{n}={each:g}" for n, each in zip(coding.names, class_weight, strict=True))


def total_weights(data: Dataset) -> np.ndarray | None:
    """Return each row's own weight times that of its class, or None if there are neither."""
    weights = data.weights
    if weights is not None and not weights.any():
        raise SvmError(f"every row of {data.name} has a weight of zero")
    if not data.schema.coding or (weights is None and data.class_weight is None):
        return weights
    factors = class_factors(data, by_class(data), by_class(data, weights))
    return factors[class_places(data)] * (1.0 if weights is None else weights)


def class_places(data: Dataset) -> np.ndarray:
    """Give the place of each row's class, from 0. A row with none has the place after them all."""
    if not (coding := data.schema.coding):
        return np.zeros(data.arrays[data.features or ""].shape[0], dtype=int)
    codes, size = data.arrays[data.schema.request.target or ""], len(coding.values)
    return np.where(codes == 0, size, codes > 0 if coding.binary else codes - 1).astype(int)


def by_class(data: Dataset, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the rows, or add up their weights, at each of the `class_places`."""
    return np.bincount(class_places(data), weights, len(data.schema.classes) + 1)


def class_factors(data: Dataset, sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Give the weight of the class at each place, where the classes have these numbers of rows and
    these total weights. A row with no class has a factor of 1."""
    sizes, totals = sizes[:-1], totals[:-1]
    if data.class_weight == "balanced":
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    else:
        factors = np.array(data.class_weight or [1.0] * len(sizes))
    if np.count_nonzero(totals * factors) < 2 <= np.count_nonzero(sizes):
        raise SvmError(f"only one class of {data.name} has rows with a weight above 0, or none")
    return np.append(factors, 1.0)
