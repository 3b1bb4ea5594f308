"""From the arguments of `fit` to a model's data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array, compute_class_weight

from svmdsl.data import DataOptions, Dataset, Request, Schema, Wanted
from svmdsl.data.cells import as_integers
from svmdsl.data.labels import Classes
from svmdsl.data.reading import IN_MEMORY
from svmdsl.data.roles import MatrixColumns
from svmdsl.data.schema import are_unbalanced
from svmdsl.data.weights import SAMPLE_WEIGHT
from svmdsl.errors import SvmError
from svmdsl.fitting.fitter import copied
from svmdsl.kernels import PRECOMPUTED
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.problem.operators import as_dense
from svmdsl.problem.operators.pairwise.gram import is_semidefinite_matrix
from svmdsl.sklearn.parameters import declared_as
from svmdsl.wording import closest, listing


def further_data(model: Model | None) -> dict[str, Wanted]:
    """Give the data that a model declares beside its features and target, by name."""
    others, target = (model.request.others, model.request.target) if model else ((), None)
    return {each.name: each for each in others if each.name != target}


def is_plain(X: Any) -> bool:
    """Whether X is a matrix of finite doubles. scikit-learn's checks would pass it as it is, and
    they take as long as a small fit."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64
    return bool(is_matrix and X.size and np.isfinite(X).all())


def are_classes(y: Any, rows: int) -> bool:
    """Whether y is an array of a few whole numbers or words, with one for each row."""
    if type(y) is not np.ndarray or y.shape != (rows,) or y.dtype.kind not in "biufU":
        return False
    values = np.unique(y)
    return 2 * len(values) <= rows and as_integers(values).dtype.kind != "f"


def accuracy(y: Any, predicted: Any, sample_weight: Any) -> float:
    """Do as `accuracy_score` does, without its checks where they are sure to pass."""
    is_usual = sample_weight is None and predicted.ndim == 1
    if is_usual and are_classes(y, len(predicted)) and y.dtype == predicted.dtype:
        return float(np.mean(y == predicted))
    return accuracy_score(y, predicted, sample_weight=sample_weight)


def dataset_of(
    model: Model, X: Any, y: Any, given: Mapping[str, Any], features: Iterable[str], classes: Any
) -> Dataset:
    """Prepare the arguments of `fit`. The labels go in as positions among any `classes`, since
    scikit-learn has already said what those are. The names go back on afterwards, so that the
    result speaks of the user's own data."""
    request, further = model.request, further_data(model)
    assert request.matrix
    given, is_gram = dict(given), model.kernel == PRECOMPUTED and bool(model.plain.written)
    weights = None if SAMPLE_WEIGHT in further else given.pop(SAMPLE_WEIGHT, None)
    X = as_dense(X) if is_gram else X
    arrays = {request.matrix.name: X} | ({request.target: y} if request.target else {})
    for keyword, value in ((k, value) for k, value in given.items() if value is not None):
        if (name := declared_as(keyword, further)) is None:
            message = f"{model.name} declares no further data named {keyword}"
            raise SvmError(message, help=_advice(keyword, [*further], model))
        arrays[name] = value
    if absent := [name for name in further if name not in arrays and not further[name].optional]:
        fix = f"give it as in fit(X, y, {absent[0]}=...)"
        raise SvmError(f"{model.name} needs data for {absent[0]}", help=fix)
    if classes is not None and (plain := _plain_dataset(request, arrays, len(classes))):
        dataset = copied(plain)
    else:
        dataset = model.prepare(arrays, classes=range(0 if classes is None else len(classes)))
    if is_gram and not is_semidefinite_matrix(dataset.arrays[request.matrix.name]):
        raise SvmError(
            "the kernel's matrix is not symmetric and semidefinite, so the model has no optimum",
            help="give dot products, not distances, or set its negative eigenvalues to 0",
        )
    schema = replace(dataset.schema.named(tuple(features), classes), options=DataOptions())
    weights = None if weights is None else _checked(weights, SAMPLE_WEIGHT, X.shape[0])
    return replace(dataset, schema=schema, weights=weights)


def class_weights(given: Any, classes: Array, y: Array) -> Array:
    """Return the weight of each of the sorted classes, as SVC reads its `class_weight`."""
    if given is None:
        return np.ones(len(classes))
    given = given if isinstance(given, str) else dict(given)
    return _checked(compute_class_weight(given, classes=classes, y=y), "class_weight", len(classes))


def _checked(weights: Any, name: str, size: int) -> Array:
    """Return a copy of the weights as an array of this size. A single number serves for all."""
    weights = np.full(size, weights) if np.isscalar(weights) else weights
    if not (type(weights) is np.ndarray and is_plain(weights[None])):
        weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if weights.shape != (size,):
        raise SvmError(f"{name} has the shape {weights.shape}, and X has {size} rows")
    if weights.min() < 0:
        fix = "a weight is 0 or more, and 0 leaves its rows out"
        raise SvmError(f"{name} has the negative weight {weights.min():g}", help=fix)
    return weights.copy()


def _plain_dataset(request: Request, arrays: Mapping[str, Any], classes: int) -> Dataset | None:
    """Make the data of a model that takes just a dense matrix and a class for each row. That has
    been checked already, so it needs no reading. None for any other model or matrix."""
    matrix, label = request.matrix, request.label
    if not (matrix and label) or request.others or request.unlabelled or matrix.row_axes:
        return None
    X, y, is_binary = arrays[matrix.name], arrays[label.name], request.labels == "binary"
    is_free = all(isinstance(axis, str) for axis in matrix.axes) and not matrix.is_square
    if not (is_free and label.axes == matrix.axes[:1] and type(X) is np.ndarray and X.ndim == 2):
        return None
    coding, sizes = Classes.of(np.arange(classes), is_binary and classes == 2), np.bincount(y)
    about = MatrixColumns(X.shape[1]), (), label.name, coding
    schema = Schema(request, DataOptions(), *about, unbalanced=are_unbalanced(sizes))
    codes = 2.0 * y - 1 if coding.binary else y + 1.0
    return Dataset(IN_MEMORY, {matrix.name: X, label.name: codes}, matrix.name, None, schema)


def _advice(keyword: str, names: list[str], model: Model) -> str:
    if keyword in model.parameters:
        return f"{keyword} is a parameter: give it to the estimator, not to fit"
    if meant := closest(keyword, names):
        return f"did you mean {meant}?"
    if names:
        return f"it declares {listing(names)}"
    return f"declare it in a model of your own, as in: data {keyword}[{model.request.row_axis}]"
