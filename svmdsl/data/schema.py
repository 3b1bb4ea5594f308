"""What is learnt from training data, and the `Dataset` that it makes of any data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl import progress
from svmdsl.data.arrays import Array, as_ndarray, is_sparse
from svmdsl.data.binding import MatrixColumns, Origin, bind_new, bind_training
from svmdsl.data.cells import column_of
from svmdsl.data.features import (
    Encoding,
    Scaler,
    as_numbers,
    encode,
    hints,
    leaks,
    learn_feature,
    learn_scaling,
)
from svmdsl.data.labels import Classes, distinct, find_class, learn_classes
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.reading import DEFAULTS, IN_MEMORY, is_source, read
from svmdsl.data.request import DataOptions, Request
from svmdsl.data.selection import Selection, keep_classes, keep_complete
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing


@dataclass(frozen=True, eq=False)
class Dataset:
    """A model's arrays by name: float64 and finite, with the labels as codes.

    `features` names the matrix among them. `rows` holds each row's number in its source, from 1;
    it is None for arrays that are all there, in order.
    """

    name: str
    arrays: Mapping[str, Array] = field(repr=False)
    features: str | None
    rows: np.ndarray | None = field(repr=False)
    schema: Schema = field(repr=False)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def describe(self) -> str:
        """What was read, in one line. What was left out is in `notes`."""
        return f"{'data' if self.name == IN_MEMORY else self.name}: {'; '.join(self.summary)}"

    @property
    def summary(self) -> tuple[str, ...]:
        """A phrase for the features, and one for the labels if there are any."""
        schema = self.schema
        if self.features is None:
            parts = [listing(self.arrays) or "written in the model"]
        else:
            size, width = self.arrays[self.features].shape
            parts = [f"{count(size, 'row')}, {count(width, 'feature')}"]
        if schema.scaling:
            parts[0] += " (standardized)"
        if schema.request.target in self.arrays and schema.label:
            plain = schema.label == "label"
            parts.append("labels" if plain else f"label {schema.label}")
            names = schema.classes
            if schema.coding and schema.coding.binary:
                parts[-1] += f": class {names[1]} is +1, class {names[0]} is -1"
            elif names:
                parts[-1] += f": {count(len(names), 'class')} ({listing(names)})"
        return tuple(parts)


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns, categories, classes and scaling of the training data."""

    request: Request
    options: DataOptions
    origin: Origin = None
    columns: tuple[Encoding, ...] = ()
    label: str | None = None
    coding: Classes | None = None
    scaling: Scaler | None = None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if isinstance(self.origin, MatrixColumns):
            return self.origin.names(self.origin.kept)
        return tuple(name for feature in self.columns for name in feature.names)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes in the order of their codes, so two classes end with the one that is +1."""
        return self.coding.names if self.coding else ()

    def decode(self, codes: Any) -> np.ndarray:
        """The user's own label values for codes of -1 and +1, or of 1..k."""
        return self.coding.decode(np.asarray(codes)) if self.coding else np.asarray(codes)

    def transform(self, source: Any) -> Dataset:
        """Prepare test or new data: any source that `read` takes, or a bare matrix."""
        loaded = self.load(source, replace(self.options, arrays={}))
        selection = bind_new(loaded, self.request, self.origin)
        selection = keep_classes(selection, self.options.classes)
        if self.request.label is None:
            selection = replace(selection, label=None)
        return self.build(keep_complete(selection, self.options.drop_missing))

    def load(self, source: Any, options: DataOptions) -> Loaded:
        return read(source, options) if source is None or is_source(source) else self._bare(source)

    def _bare(self, matrix: Any) -> Loaded:
        if self.request.matrix is None:
            raise SvmError("the model has no data matrix, so it takes no new rows")
        name = self.request.matrix.name
        if not is_sparse(matrix):
            matrix = as_ndarray(matrix, name)
            width = (
                self.origin.width if isinstance(self.origin, MatrixColumns) else len(self.columns)
            )
            if matrix.ndim == 1 and len(matrix) == width:
                matrix = matrix[None, :]
            if matrix.ndim == 2 and self._has_categories:
                columns = (column_of(None, k, values) for k, values in enumerate(matrix.T))
                matrix = Table(tuple(columns), np.arange(1, len(matrix) + 1))
        return Loaded(IN_MEMORY, arrays={name: matrix})

    @property
    def _has_categories(self) -> bool:
        return any(feature.categories for feature in self.columns)

    def build(self, selection: Selection) -> Dataset:
        request, source = self.request, selection.source
        arrays = dict(selection.others)
        matrix, warnings = self._matrix(selection)
        if request.matrix and matrix is not None:
            arrays[request.matrix.name] = self.scaling.apply(matrix) if self.scaling else matrix
        if request.label and selection.label and self.coding:
            arrays[request.label.name] = self.coding.encode(selection.label, source)
        elif request.label and selection.label:
            arrays[request.label.name] = as_numbers(selection.label, selection.row_numbers, source)
        for name, column in selection.vectors.items():
            arrays[name] = as_numbers(column, selection.row_numbers, source)
        features = request.matrix.name if request.matrix and matrix is not None else None
        return Dataset(source, arrays, features, selection.rows, self, selection.notes, warnings)

    def _matrix(self, selection: Selection) -> tuple[Array | None, tuple[str, ...]]:
        if selection.columns:
            features = self.columns or [Encoding(column.name) for column in selection.columns]
            rows = selection.row_numbers
            matrix, warnings = encode(features, selection.columns, rows, selection.source)
            return matrix, tuple(warnings)
        if self._has_categories:
            raise SvmError(
                f"the training data had text columns, but {selection.source} is a bare matrix",
                help="give a file or a data frame with the training data's columns",
            )
        return selection.matrix, ()


def prepare(
    loaded: Loaded, request: Request, options: DataOptions = DEFAULTS, *, spare: bool = False
) -> Dataset:
    """Bind training data to a model. With `spare`, arrays that it does not declare are allowed."""
    return scaled(unscaled(loaded, request, options, spare=spare))


def unscaled(loaded: Loaded, request: Request, options: DataOptions, *, spare: bool) -> Dataset:
    """All of `prepare` but the standardizing, which each fold does for itself."""
    selection, origin = bind_training(read(loaded, options), request, options, spare)
    progress.report("preparing the data")
    selection = keep_complete(_choose_rows(selection, options), options.drop_missing)
    source, label = selection.source, selection.label
    columns = tuple(learn_feature(c, selection.row_numbers, source) for c in selection.columns)
    coding = None
    if label and request.labels in ("binary", "classes"):
        binary = request.labels == "binary"
        coding = learn_classes(label, binary, options.positive, options.classes, source)
    if one_hot := [f"{f.column} ({len(f.categories)})" for f in columns if f.categories]:
        selection = selection.noting(f"made a 0/1 feature for each category of {listing(one_hot)}")
    name = label.name if label else None
    schema = Schema(request, options, origin, columns, name, coding)
    dataset = schema.build(selection)
    warnings = hints(selection.columns, options.standardize)
    warnings += leaks(selection.columns, label) if label else []
    if options.positive is not None and not (coding and coding.binary):
        warnings.append("--positive has no effect: the model reads no labels of two classes")
    return replace(dataset, warnings=tuple(warnings))


def _choose_rows(selection: Selection, options: DataOptions) -> Selection:
    label = selection.label
    if options.classes and label is None:
        raise SvmError(
            f"--classes needs labels, and {selection.source} has none",
            help="name the label column with --label",
        )
    if options.classes and label and len(present := label.present()):
        values, _ = distinct(present)
        for name in options.classes:
            find_class(name, values, "--classes", selection.source)
    selection = keep_classes(selection, options.classes)
    if label and selection.request.label is None:
        note = f"left out the labels in {label.title}: the model has no target"
        return replace(selection, label=None).noting(note)
    return selection


def scaled(dataset: Dataset) -> Dataset:
    """Standardized, if its options ask for that."""
    if not dataset.schema.options.standardize:
        return dataset
    if dataset.features is None:
        return replace(
            dataset,
            warnings=(*dataset.warnings, "--standardize has no effect: no features were read"),
        )
    matrix = dataset.arrays[dataset.features]
    scaling = learn_scaling(matrix)
    sparse = ("scaled the features without centring, to keep them sparse",) * is_sparse(matrix)
    return replace(
        dataset,
        arrays={**dataset.arrays, dataset.features: scaling.apply(matrix)},
        schema=replace(dataset.schema, scaling=scaling),
        notes=dataset.notes + sparse,
    )
