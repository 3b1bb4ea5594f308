"""What is learnt from training data, and the `Dataset` that it makes of any data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from svmdsl import progress
from svmdsl.data.arrays import Array, as_ndarray
from svmdsl.data.binding import bind_new, bind_training
from svmdsl.data.features import Encoding, encode, encode_vector, hints, learn_categories
from svmdsl.data.gram import unrounded
from svmdsl.data.labels import Classes, learn_classes
from svmdsl.data.loaded import Column, Table
from svmdsl.data.matching import check_first_row
from svmdsl.data.outliers import code_outliers
from svmdsl.data.reading import IN_MEMORY, is_source, read
from svmdsl.data.request import Request
from svmdsl.data.roles import MatrixColumns, Origin, Roles
from svmdsl.data.scaling import Scaler, filled, medians
from svmdsl.data.selection import Selection, keep_rows, missing_features
from svmdsl.data.weights import ClassWeight, described, with_weights, without_weights
from svmdsl.errors import SvmError
from svmdsl.options import DEFAULTS, SCALES, DataOptions
from svmdsl.shifted import as_dense
from svmdsl.wording import count, listing

if TYPE_CHECKING:
    from svmdsl.data.blocks import Blocks

UNBALANCED = 1.5
"""The ratio of the largest class to the smallest from which accuracy alone can mislead."""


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
    notes: tuple[str, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)
    paths: tuple[str, ...] = field(default=(), repr=False)
    rows_left_out: int = field(default=0, repr=False)
    weights: np.ndarray | None = field(default=None, repr=False)
    """The weight that the user gave each row, if any."""
    class_weight: ClassWeight = field(default=None, repr=False)
    landmarks: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The landmarks of each kernel by their array's name, once a fit has drawn them. They stay the
    same whichever rows are kept."""
    blocks: Blocks | None = field(default=None, repr=False)
    """All the rows, if they are too many for memory. The arrays are then only a sample of them."""

    @property
    def landmark_count(self) -> int | None:
        """How many landmarks a kernel has, which is also the number of features that it gives a
        row."""
        return max((each.shape[0] for each in self.landmarks.values()), default=None)

    @property
    def size(self) -> int:
        """The number of rows of features."""
        return self.blocks.size if self.blocks else self.arrays[self.features or ""].shape[0]

    @property
    def row_axis(self) -> str | None:
        """The model's axis along which the rows lie."""
        axis = self.schema.request.row_axis
        return axis if isinstance(axis, str) else None

    def numbered(self, places: np.ndarray) -> np.ndarray:
        """Give the row numbers in the source, from 1, of these positions, from 0."""
        return places + 1 if self.rows is None else self.rows[places]

    def describe(self) -> str:
        """Say in one line what was read. What was left out is in `notes`."""
        return f"{'data' if self.name == IN_MEMORY else self.name}: {'; '.join(self.summary)}"

    @property
    def summary(self) -> tuple[str, ...]:
        """A phrase for the features, one for the labels if there are any, and one for each axis of
        categories."""
        schema, names = self.schema, self.schema.classes
        phrases = [listing(self.arrays) or "written in the model"]
        if self.features is not None:
            size, width = self.size, self.arrays[self.features].shape[1]
            phrases[0] = f"{count(size, 'row')}, {count(width, 'feature')}"
            phrases[0] += f" as {_by(schema.row_shape)}" if schema.row_shape else ""
            phrases[0] += f" ({SCALES[schema.scaling.kind]})" if schema.scaling else ""
        if schema.label and (codes := self.arrays.get(schema.request.target or "")) is not None:
            phrases.append("labels" if schema.label == "label" else f"label {schema.label}")
            if schema.coding and schema.coding.binary:
                phrases[1] += f": class {names[1]} is +1, class {names[0]} is -1"
                if unlabelled := int(self.blocks.sizes[-1] if self.blocks else np.sum(codes == 0)):
                    phrases[1] += f", {count(unlabelled, 'row')} with no label"
            elif names:
                phrases[1] += f": {count(len(names), 'class')} ({listing(names)})"
        if self.class_weight:
            phrases.append(f"class weights: {described(self.class_weight, schema.coding)}")
        if self.weights is not None:
            span = f" from {self.weights.min():g} to {self.weights.max():g}"
            phrases.append("row weights" + span * (not self.blocks))
        for axis, each in schema.categories.items():
            phrases.append(f"{axis}: {count(len(each.names), 'category')} ({listing(each.names)})")
        if self.blocks:
            phrases.append(f"read in blocks, in {count(self.blocks.source.passes.made, 'pass')}")
        return tuple(phrases)


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns, categories, classes and scaling of the training data.

    It is learnt in two steps. `unscaled` learns how cells become numbers. `scaled` learns from
    those numbers, and each fold repeats it on its own rows.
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

    def transform(self, source: Any) -> Dataset:
        """Prepare test data, which is any source that `read` takes, or a bare matrix."""
        selection = self.select(source, replace(self.options, label=None, arrays={}))
        if self.request.target is None:
            code_outliers(selection, self.options)
        keep_rows(selection, self.options)
        return self.build(selection, "test data: ")

    def select(self, source: Any, options: DataOptions) -> Selection:
        """Select the parts of test or new data that match training's columns and arrays."""
        if self.request.matrix is None:
            raise SvmError("the model has no data matrix, so it takes no new rows")
        if source is not None and not is_source(source):
            source = {self.request.matrix.name: self._bare(source, self.request.matrix.name)}
        loaded = read(source, options)
        for array in loaded.arrays.values() if self.row_shape else ():
            shape = getattr(array, "shape", ())[1:]
            same_size = len(shape) > 1 and np.prod(shape) == np.prod(self.row_shape)
            if same_size and shape != self.row_shape:
                message = f"{loaded.name} has rows of {_by(shape)}"
                raise SvmError(f"{message}, but the training data's are {_by(self.row_shape)}")
        table, origin = loaded.content, self.origin
        if isinstance(table, Table) and isinstance(origin, Roles) and options.header is None:
            words = [*self.classes, *(word for each in self.columns for word in each.categories)]
            check_first_row(table, origin, words, loaded.name)
        return bind_new(loaded, self.request, origin, options)

    def shaped(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """Return the arrays with each row of features in the shape that the model declares."""
        if not (self.row_shape and (matrix := self.request.matrix)):
            return arrays
        rows = as_ndarray(arrays[matrix.name], matrix.name).reshape(-1, *self.row_shape)
        return {**arrays, matrix.name: rows}

    def build(self, selection: Selection, prefix: str = "") -> Dataset:
        """Turn the selected cells into the model's arrays. Each note begins with `prefix`."""
        request, label, arrays = self.request, selection.label, dict(selection.others)
        matrix, features, source = encode(self.columns, selection), None, selection.source
        if request.matrix and matrix is not None:
            features = request.matrix.name
            arrays[features] = matrix
        if request.label and label:
            codes = self.coding.encode(label, source) if self.coding else selection.numbers(label)
            arrays[request.label.name] = codes
        for name, column in (selection.vectors | selection.groups).items():
            arrays[name] = encode_vector(name, column, self.categories, selection)
        notes = tuple(prefix + note for note in selection.notes)
        warnings = tuple(prefix + note for note in selection.warnings)
        about = notes, warnings, selection.loaded.paths, selection.rows_left_out
        return Dataset(source, self.scale(arrays), features, selection.rows, self, *about)

    def scale(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """Return the arrays with the features filled and scaled as the training data's were."""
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
        """The features' names. Those of a matrix are made only when they are looked up."""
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
        return self.request.labels == "binary" and bool(self.coding and self.coding.values[2:])

    @property
    def lengths(self) -> dict[str, int]:
        """The number of categories on each of their axes."""
        return {axis: len(each.values) for axis, each in self.categories.items()}

    def decode(self, codes: Any) -> np.ndarray:
        """Give the user's own labels for codes of -1 and +1, or of 1..k."""
        return self.coding.decode(np.asarray(codes)) if self.coding else np.asarray(codes)

    def named(self, features: Sequence[str], classes: np.ndarray | None) -> Schema:
        """Put the user's names for the features and classes into a schema that was learnt from a
        bare matrix, with positions among the `classes` for labels."""
        schema, names = self, tuple(features)
        if classes is not None and self.coding:
            present = classes[np.array(self.coding.values, dtype=np.intp)]
            schema = replace(schema, coding=Classes.of(present, self.coding.binary))
        if not names:
            return schema
        origin = Roles(names, True, tuple(range(len(names))))
        return replace(schema, origin=origin, columns=tuple(map(Encoding, names)))

    def _bare(self, matrix: Any, name: str) -> Any:
        """Take a matrix, or a single row, that was given with no name as the features."""
        if issparse(matrix):
            return matrix
        matrix, origin = as_ndarray(matrix, name), self.origin
        width = origin.width if isinstance(origin, MatrixColumns) else len(self.columns)
        if matrix.shape == (self.row_shape or (width,)):
            matrix = matrix[None, :]
        if matrix.ndim == 2 and any(feature.categories for feature in self.columns):
            return Table.of((Column.at(k, None, v) for k, v in enumerate(matrix.T)), len(matrix))
        return matrix


def _learnt(selection: Selection, options: DataOptions) -> Schema:
    """Learn the categories, classes and shape of the selected training data."""
    request, label, coding, unbalanced = selection.request, selection.label, None, False
    for name, size in missing_features(selection).items() if options.fill_missing else ():
        if size == selection.size:
            raise SvmError(
                f"{selection.source}: {name} is missing in every row, so nothing can fill it",
                help="leave it out with --drop",
            )
    if options.positive is None and len(selection.unused_classes) == 1:
        options = replace(options, positive=selection.unused_classes[0])  # It is the normal class.
    columns = tuple(Encoding.fit(column, selection) for column in selection.columns)
    if label and request.label and request.labels in ("binary", "classes"):
        splittable = request.label.axes[0] == request.row_axis and selection.has_features
        coding = learn_classes(label, request, options, selection.source, splittable)
        sides = [coding.code(word) == 1 for word in label.words] if coding.rest else None
        unbalanced = are_unbalanced(np.bincount(sides, label.counts) if sides else label.counts)
    shape = _row_shape(selection, sum(len(each.names) for each in columns) or selection.width)
    about = request, options, selection.origin, columns, label.name if label else None, coding
    categories = learn_categories(selection)
    return Schema(*about, categories=categories, row_shape=shape, unbalanced=unbalanced)


def _row_shape(selection: Selection, width: int) -> tuple[int, ...]:
    """Find the shape of an example that is a matrix. For a table, the model must give it."""
    matrix, source = selection.request.matrix, selection.source
    if not (matrix and matrix.row_axes and selection.has_features):
        return ()
    shape = np.shape(selection.named_matrix)[1:]
    if len(shape) != len(matrix.row_axes):
        shape = tuple(axis for axis in matrix.row_axes if isinstance(axis, int))
    if len(shape) != len(matrix.row_axes):
        raise SvmError(
            f"each row of {matrix.name} is over {matrix.axes[1]}, and {source} gives no such shape",
            help=f"give an array of {len(matrix.row_axes) + 1} dimensions, as in an .npz file; "
            f"or for a table, declare the lengths, as in data {matrix.name}[n, 8, 8]",
        )
    if np.prod(shape) != width:
        raise SvmError(
            f"a row is {_by(shape)}, but {source} gives {width} features",
            help="give every entry of each row's matrix, and no other column",
        )
    return shape


def _refuse_other_rows(dataset: Dataset) -> None:
    """Refuse to scale beside a second matrix over the features. It may hold points, errors or
    coefficients, which scaling changes in different ways. A matrix of -1, 0 and 1 is allowed,
    since it only picks features out."""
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


def prepare(source: Any, request: Request, options: DataOptions = DEFAULTS) -> Dataset:
    """Bind training data, which is any source that `read` takes, to a model."""
    return scaled(unscaled(source, request, options, spare=False))


def unscaled(source: Any, request: Request, options: DataOptions, *, spare: bool) -> Dataset:
    """Prepare data but for its filling and scaling, which each fold must learn for itself. With
    `spare`, arrays that the model does not declare are allowed."""
    loaded = read(source, options)
    progress.report("preparing the data")
    class_weight, (weights, loaded, options) = (
        options.class_weight,
        without_weights(loaded, request, options),
    )
    selection = bind_training(loaded, request, options, spare)
    schema = _learnt(selection, options)
    if one_hot := [f"{f.column} ({len(f.categories)})" for f in schema.columns if f.categories]:
        selection.notes += (f"made a 0/1 feature for each category of {listing(one_hot)}",)
    selection.warnings += tuple(hints(selection, bool(options.scaling)))
    has_sides = request.target is None or (schema.coding and schema.coding.binary)
    if options.positive is not None and not has_sides:
        selection.warnings += ("--positive has no effect: the model has no labels of two classes",)
    if options.scaling and not selection.has_features:
        selection.warnings += ("scaling has no effect: no features were read",)
    dataset = schema.build(selection)
    if options.scaling:
        _refuse_other_rows(dataset)
    for name in (w.name for w in request.arrays if w.is_square and w.name in dataset.arrays):
        if found := unrounded(name, dataset.arrays[name]):
            arrays = {**dataset.arrays, name: found[0]}
            dataset = replace(dataset, arrays=arrays, notes=(*dataset.notes, found[1]))
    return with_weights(dataset, weights, class_weight)


def are_unbalanced(sizes: np.ndarray) -> bool:
    """Whether classes of these sizes are so unequal that accuracy alone can mislead."""
    return bool(max(sizes) >= UNBALANCED * min(sizes))


def scaled(dataset: Dataset) -> Dataset:
    """Fill and scale the dataset as its options ask, by what is learnt from its own rows."""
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
