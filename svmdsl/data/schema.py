"""What is learnt from training data, and the `Dataset` that it makes of any data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from svmdsl import progress
from svmdsl.data.arrays import Array, as_ndarray, not_finite
from svmdsl.data.binding import MatrixColumns, Origin, bind_training
from svmdsl.data.categories import encode_categories, learn_categories
from svmdsl.data.cells import column_of
from svmdsl.data.features import Encoding, encode, hints
from svmdsl.data.gram import unrounded
from svmdsl.data.labels import Classes, learn_classes
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.matching import match
from svmdsl.data.notes import Note
from svmdsl.data.reading import DEFAULTS, IN_MEMORY, is_source, read
from svmdsl.data.request import Request
from svmdsl.data.roles import Roles
from svmdsl.data.scaling import Scaler, filled, medians
from svmdsl.data.selection import Selection, keep_rows
from svmdsl.errors import SvmError
from svmdsl.options import SCALES, DataOptions
from svmdsl.shifted import as_dense
from svmdsl.wording import count, listing

UNBALANCED = 1.5
"""The largest class over the smallest, from which accuracy alone can mislead."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """A model's arrays by name: float64 and finite, with the labels as codes.

    `features` names the matrix among them. `rows` holds each row's number in its source, from 1;
    it is None for arrays that are all there, in order. `paths` are the files that were read.
    """

    name: str
    arrays: Mapping[str, Array] = field(repr=False)
    features: str | None
    rows: np.ndarray | None = field(repr=False)
    schema: Schema = field(repr=False)
    remarks: tuple[Note, ...] = field(default=(), repr=False)
    paths: tuple[str, ...] = field(default=(), repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note.text for note in self.remarks if not note.warning)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(note.text for note in self.remarks if note.warning)

    @property
    def row_axis(self) -> str | None:
        """The model's axis along which the rows lie."""
        axis = self.schema.request.row_axis
        return axis if isinstance(axis, str) else None

    def numbered(self, places: np.ndarray) -> np.ndarray:
        """The source's number, from 1, for each place on that axis, from 0."""
        return places + 1 if self.rows is None else self.rows[places]

    def describe(self) -> str:
        """What was read, in one line. What was left out is in `notes`."""
        return f"{'data' if self.name == IN_MEMORY else self.name}: {'; '.join(self.summary)}"

    @property
    def summary(self) -> tuple[str, ...]:
        """A phrase for the features, one for the labels if there are any, and one for each axis of
        categories."""
        axes = (
            f"{axis}: {count(len(names), 'category')} ({listing(names)})"
            for axis, names in ((a, each.names) for a, each in self.schema.categories.items())
        )
        return (*self._rows_and_labels(), *axes)

    def _rows_and_labels(self) -> tuple[str, ...]:
        schema, names = self.schema, self.schema.classes
        features = listing(self.arrays) or "written in the model"
        if self.features is not None:
            size, width = self.arrays[self.features].shape
            features = f"{count(size, 'row')}, {count(width, 'feature')}"
            features += f" as {_by(schema.row_shape)}" if schema.row_shape else ""
            features += f" ({SCALES[schema.scaling.kind]})" if schema.scaling else ""
        if schema.request.target not in self.arrays or not schema.label:
            return (features,)
        labels = "labels" if schema.label == "label" else f"label {schema.label}"
        if schema.coding and schema.coding.binary:
            labels += f": class {names[1]} is +1, class {names[0]} is -1"
            if unlabelled := int(np.sum(self.arrays[schema.request.target or ""] == 0)):
                labels += f", {count(unlabelled, 'row')} with no label"
        elif names:
            labels += f": {count(len(names), 'class')} ({listing(names)})"
        return features, labels


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns, categories, classes and scaling of the training data.

    It is learnt in two steps. `fit` learns how cells become numbers. `scaled` learns from those
    numbers, and each fold repeats it on its own rows.
    """

    request: Request
    options: DataOptions
    origin: Origin = None
    columns: tuple[Encoding, ...] = ()
    label: str | None = None
    coding: Classes | None = None
    scaling: Scaler | None = None
    categories: Mapping[str, Classes] = field(default_factory=dict)
    """The categories of each axis that some vectors are declared to be `in`."""
    row_shape: tuple[int, ...] = ()
    """The shape of an example that is a matrix. Its entries are the features, a row after
    another."""
    filling: np.ndarray | None = None
    """For each feature, the number that takes a missing one's place."""
    unbalanced: bool = False

    @classmethod
    def fit(cls, selection: Selection, origin: Origin, options: DataOptions) -> Schema:
        request, label, coding = selection.request, selection.label, None
        if options.fill_missing:
            _refuse_empty_features(selection)
        columns = tuple(Encoding.fit(column, selection) for column in selection.columns)
        if label and request.labels in ("binary", "classes"):
            by_row = bool(request.label and request.label.axes[0] == request.row_axis)
            splittable = by_row and selection.has_features
            coding = learn_classes(label, request, options, selection.source, splittable)
        schema = cls(request, options, origin, columns, label.name if label else None, coding)
        shape = selection.row_shape
        width = sum(len(each.names) for each in columns)
        width = width if selection.matrix is None else selection.matrix.shape[1]
        if shape and np.prod(shape) != width:
            raise SvmError(
                f"a row is {_by(shape)}, but {selection.source} gives {width} features",
                help="give every entry of each row's matrix, and no other column",
            )
        return replace(schema, categories=learn_categories(selection), row_shape=shape)

    def transform(self, source: Any) -> Dataset:
        """Test data: any source that `read` takes, or a bare matrix."""
        selection = self.select(source, replace(self.options, label=None, arrays={}))
        dataset = self.build(keep_rows(selection, self.options))
        return replace(dataset, remarks=tuple(note.about("test data") for note in dataset.remarks))

    def select(self, source: Any, options: DataOptions) -> Selection:
        """The parts of test or new data that training's columns and arrays correspond to."""
        bare = source is not None and not is_source(source)
        loaded = self._bare(source) if bare else read(source, options)
        words = [*self.classes, *(word for each in self.columns for word in each.categories)]
        for array in loaded.arrays.values() if self.row_shape else ():
            shape = getattr(array, "shape", ())[1:]
            if (
                len(shape) > 1
                and np.prod(shape) == np.prod(self.row_shape)
                and shape != self.row_shape
            ):
                message = f"{loaded.name} has rows of {_by(shape)}"
                raise SvmError(f"{message}, but the training data's are {_by(self.row_shape)}")
        return match(loaded, self.request, self.origin, options, words)

    def shaped(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """The arrays, with each row of features in the shape that the model declares."""
        if not (self.row_shape and (matrix := self.request.matrix)):
            return arrays
        rows = as_ndarray(arrays[matrix.name], matrix.name).reshape(-1, *self.row_shape)
        return {**arrays, matrix.name: rows}

    def build(self, selection: Selection) -> Dataset:
        """The selected cells as the model's arrays."""
        request, label, arrays = self.request, selection.label, dict(selection.others)
        matrix, warnings = encode(self.columns, selection)
        features = request.matrix.name if request.matrix and matrix is not None else None
        if features and matrix is not None:
            arrays[features] = matrix
        if request.label and label:
            arrays[request.label.name] = (
                self.coding.encode(label, selection.source)
                if self.coding
                else selection.numbers(label)
            )
        arrays |= encode_categories(self.categories, selection)
        arrays |= {n: selection.numbers(c) for n, c in selection.vectors.items() if n not in arrays}
        loaded, remarks = selection.loaded, (*selection.notes, *warnings)
        arrays = self.scale(arrays)
        return Dataset(loaded.name, arrays, features, selection.rows, self, remarks, loaded.paths)

    def scale(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """The arrays, with the features filled and scaled as the training data's were."""
        found, matrix = dict(arrays), self.request.matrix
        if matrix and self.filling is not None:
            found[matrix.name] = filled(found[matrix.name], self.filling)
        if matrix and self.scaling:
            found[matrix.name] = self.scaling.apply(found[matrix.name])
        return found

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.lazy_names)

    @property
    def lazy_names(self) -> Sequence[str]:
        """The `feature_names`, for looking a few up. A wide matrix's are not all spelt."""
        if self.row_shape and not self.columns:
            places = np.ndindex(self.row_shape)
            return tuple(f"x[{', '.join(str(k + 1) for k in place)}]" for place in places)
        if isinstance(self.origin, MatrixColumns):
            return self.origin.names(self.origin.kept)
        return tuple(name for feature in self.columns for name in feature.names)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes in the order of their codes, so two classes end with the one that is +1."""
        return self.coding.names if self.coding else ()

    @property
    def is_split(self) -> bool:
        """Whether a model of two classes has more, and so is solved in parts."""
        return self.request.labels == "binary" and len(self.classes) > 2

    @property
    def lengths(self) -> dict[str, int]:
        """The number of categories on each of their axes."""
        return {axis: len(each.values) for axis, each in self.categories.items()}

    def decode(self, codes: Any) -> np.ndarray:
        """The user's own label values for codes of -1 and +1, or of 1..k."""
        return self.coding.decode(np.asarray(codes)) if self.coding else np.asarray(codes)

    def named(self, features: Sequence[str], classes: np.ndarray | None) -> Schema:
        """The schema of a fit to a bare matrix and to positions among `classes`, with the user's
        own names for the features and the classes."""
        schema, names = self, tuple(features)
        if classes is not None and self.coding:
            present = Classes.of(
                classes[np.array(self.coding.values, dtype=np.intp)], self.coding.binary
            )
            schema = replace(schema, coding=present)
        if not names:
            return schema
        origin = Roles(names, True, tuple(range(len(names))))
        return replace(schema, origin=origin, columns=tuple(map(Encoding, names)))

    def _bare(self, matrix: Any) -> Loaded:
        if self.request.matrix is None:
            raise SvmError("the model has no data matrix, so it takes no new rows")
        name, origin = self.request.matrix.name, self.origin
        if not issparse(matrix):
            matrix = as_ndarray(matrix, name)
            width = origin.width if isinstance(origin, MatrixColumns) else len(self.columns)
            if matrix.shape == (self.row_shape or (width,)):
                matrix = matrix[None, :]
            if matrix.ndim == 2 and any(feature.categories for feature in self.columns):
                columns = (column_of(None, k, values) for k, values in enumerate(matrix.T))
                matrix = Table(tuple(columns), np.arange(1, len(matrix) + 1))
        return Loaded(IN_MEMORY, arrays={name: matrix})


def _refuse_empty_features(selection: Selection) -> None:
    empty = [column.title for column in selection.columns if column.missing().all()]
    if selection.matrix is not None:
        gaps = np.bincount(not_finite(selection.matrix)[:, 1])
        empty = [f"feature {k + 1}" for k in np.flatnonzero(gaps == selection.size)]
    if empty:
        raise SvmError(
            f"{selection.source}: {empty[0]} is missing in every row, so nothing can fill it",
            help="leave it out with --drop",
        )


def _refuse_other_rows(dataset: Dataset) -> None:
    """A second matrix over the features may hold points, errors or coefficients, and scaling would
    change each in its own way. One of -1, 0 and 1 only picks features out."""
    first = dataset.schema.request.matrix
    for each in dataset.schema.request.others:
        alike = first and not each.is_square and each.axes[1:] == first.axes[1:]
        values = dataset.arrays.get(each.name) if alike and dataset.features else None
        if values is not None and not np.isin(as_dense(values), (-1, 0, 1)).all():
            raise SvmError(
                f"only {dataset.features} would be scaled, but {each.name} has the same features",
                help="scale them both beforehand, or leave out --standardize and --scale",
            )


def _by(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


def prepare(
    loaded: Loaded, request: Request, options: DataOptions = DEFAULTS, *, spare: bool = False
) -> Dataset:
    """Bind training data to a model. With `spare`, arrays that it does not declare are allowed."""
    return scaled(unscaled(loaded, request, options, spare=spare))


def unscaled(loaded: Loaded, request: Request, options: DataOptions, *, spare: bool) -> Dataset:
    """The data prepared but for its filling and scaling, which each fold must learn for itself."""
    loaded = read(loaded, options)
    progress.report("preparing the data")
    selection, origin = bind_training(loaded, request, options, spare)
    schema = Schema.fit(selection, origin, options)
    notes = []
    if one_hot := [f"{f.column} ({len(f.categories)})" for f in schema.columns if f.categories]:
        notes.append(Note(f"made a 0/1 feature for each category of {listing(one_hot)}"))
    warnings = hints(selection, bool(options.scaling))
    if options.positive is not None and not (schema.coding and schema.coding.binary):
        warnings.append("--positive has no effect: the model reads no labels of two classes")
    if options.scaling and not selection.has_features:
        flag = "--standardize" if options.standardize else "--scale"
        warnings.append(f"{flag} has no effect: no features were read")
    notes += [Note(each, warning=True) for each in warnings]
    dataset = schema.build(selection.noting(*notes))
    if options.scaling:
        _refuse_other_rows(dataset)
    for name in (w.name for w in request.arrays if w.is_square and w.name in dataset.arrays):
        if found := unrounded(name, dataset.arrays[name]):
            arrays = {**dataset.arrays, name: found[0]}
            dataset = replace(dataset, arrays=arrays, remarks=(*dataset.remarks, found[1]))
    if schema.coding and (codes := dataset.arrays.get(request.target or "")) is not None:
        sizes = np.unique(codes[codes != 0], return_counts=True)[1]
        unbalanced = bool(sizes.max() >= UNBALANCED * sizes.min())
        dataset = replace(dataset, schema=replace(schema, unbalanced=unbalanced))
    return dataset


def scaled(dataset: Dataset) -> Dataset:
    """The dataset, filled and scaled as its options ask, by what is learnt from its own rows."""
    schema, options = dataset.schema, dataset.schema.options
    if not (options.scaling or options.fill_missing) or dataset.features is None:
        return dataset
    matrix = dataset.arrays[dataset.features]
    if options.fill_missing and not schema.request.takes_gram:
        values = medians(matrix)
        schema, matrix = replace(schema, filling=values), filled(matrix, values)
    if options.scaling:
        scaler = (Scaler.minmax if options.scaling == "minmax" else Scaler.standard)(matrix)
        schema, matrix = replace(schema, scaling=scaler), scaler.apply(matrix)
    arrays = {**dataset.arrays, dataset.features: matrix}
    return replace(dataset, arrays=arrays, schema=schema)
