"""The parts of a source that a model will use, and the rows that stay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.data.arrays import Array, cut, not_finite
from svmdsl.data.cells import number, spelling
from svmdsl.data.labels import distinct, in_classes
from svmdsl.data.loaded import Column, Loaded
from svmdsl.data.notes import Note, rows_left_out
from svmdsl.data.request import Request
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted


@dataclass(frozen=True, eq=False)
class Selection:
    """The features are either `columns` or a ready `matrix`. `rows` is None if nothing has rows.

    `vectors` have a value for each row. `groups` are categories along any other axis.
    When `predicting`, every column is needed, so no advice is to leave one out.
    """

    loaded: Loaded
    request: Request
    columns: tuple[Column, ...] = ()
    matrix: Array | None = None
    label: Column | None = None
    vectors: Mapping[str, Column] = field(default_factory=dict)
    others: Mapping[str, Array] = field(default_factory=dict)
    rows: np.ndarray | None = None
    notes: tuple[Note, ...] = ()
    predicting: bool = False
    row_shape: tuple[int, ...] = ()
    groups: Mapping[str, Column] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return self.loaded.name

    @property
    def has_features(self) -> bool:
        return bool(self.columns) or self.matrix is not None

    @property
    def every_column(self) -> list[Column]:
        return [*self.columns, *([self.label] if self.label else []), *self.vectors.values()]

    @property
    def categorical(self) -> dict[str, Column]:
        """The vectors whose categories form an axis."""
        names = {wanted.name for wanted in self.request.categorical}
        return {n: column for n, column in {**self.vectors, **self.groups}.items() if n in names}

    @property
    def size(self) -> int:
        if self.matrix is not None:
            return self.matrix.shape[0]
        return next((len(column.values) for column in self.every_column), 0)

    @property
    def width(self) -> int:
        """The number of feature columns, before categories are expanded."""
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(1, self.size + 1) if self.rows is None else self.rows

    def noting(self, *notes: Note) -> Selection:
        return replace(self, notes=self.notes + notes)

    def numbers(self, column: Column) -> np.ndarray:
        """The values of one of the selection's columns, which must hold numbers."""
        if not column.is_text:
            return column.values.astype(np.float64, copy=False)
        if (gaps := column.missing()).any():
            found, rest = np.full(len(gaps), np.nan), replace(self, rows=self.row_numbers[~gaps])
            found[~gaps] = np.nan if gaps.all() else rest.numbers(column.take(~gaps))
            return found
        words, where = distinct(column.values)
        if set(words) <= {"True", "False"}:  # words, if a gap was among them
            return (column.values == "True").astype(float)
        numbers = np.array([number(word, column.decimal) for word in words], dtype=float)[where]
        if (bad := ~np.isfinite(numbers)).any():
            drop = "" if self.predicting else f"; or leave the column out with {column.drop_option}"
            raise SvmError(
                f"{self.source}: row {self.row_numbers[bad][0]}, {column.title}: "
                f"{quoted(column.values[bad][0])} is not a number",
                help=f"write plain numbers, such as -1234{column.decimal}5, with no thousands "
                f"marks, units or dates{drop}",
            )
        return numbers

    def take(self, keep: np.ndarray, which: str) -> Selection:
        """The selection with only the rows that `keep` marks. A note says `which` the others
        were."""
        axes = {wanted.name: wanted.axes for wanted in self.request.others}
        rows = {self.request.row_axis: keep}
        others = {name: cut(array, axes[name], rows) for name, array in self.others.items()}
        return replace(
            self.noting(rows_left_out(self.row_numbers[~keep], which)),
            columns=tuple(column.take(keep) for column in self.columns),
            matrix=None if self.matrix is None else self.matrix[keep],
            label=self.label and self.label.take(keep),
            vectors={name: column.take(keep) for name, column in self.vectors.items()},
            others=others,
            rows=self.row_numbers[keep],
        )


def check_lengths(selection: Selection) -> None:
    request, size = selection.request, selection.size
    if selection.matrix is None and not selection.every_column:
        return
    if size == 0:
        raise SvmError(f"{selection.source} has no rows", help="it needs a row for each example")
    lengths = [(column.name, len(column.values)) for column in selection.every_column]
    lengths += [
        (wanted.name, length)
        for wanted in request.others
        if wanted.name in selection.others
        for axis, length in zip(wanted.axes, selection.others[wanted.name].shape, strict=True)
        if axis == request.row_axis
    ]
    first = request.matrix.name if request.matrix and selection.has_features else lengths[0][0]
    for name, length in lengths:
        if length != size:
            raise SvmError(
                f"{first} has {count(size, 'row')}, but {name} has {length}",
                help="they need one row each for every example",
            )


def keep_rows(selection: Selection, options: DataOptions) -> Selection:
    """The training or test rows that the options leave, with labels only if the model has some."""
    selection = _keep_classes(_zeros_as_unlabelled(selection), options.classes)
    if (label := selection.label) and selection.request.label is None:
        text = f"left out the labels in {label.title}: the model has no target"
        selection = replace(selection, label=None).noting(Note(text, columns=(label.name,)))
    return keep_complete(selection, options.drop_missing, options.fill_missing)


def _zeros_as_unlabelled(selection: Selection) -> Selection:
    """Labels of -1, 0 and 1 are already the model's own codes."""
    label = selection.label
    if not (selection.request.unlabelled and label) or label.is_text:
        return selection
    if np.unique(label.present()).tolist() != [-1, 0, 1]:
        return selection
    label = replace(label, values=np.where(label.values == 0, np.nan, label.values))
    return replace(selection, label=label).noting(Note(f"read 0 in {label.title} as no label"))


def _keep_classes(selection: Selection, classes: Sequence[object]) -> Selection:
    if not classes or selection.label is None:
        return selection
    keep = in_classes(selection.label, classes)
    if not keep.any():
        raise SvmError(
            f"{selection.source} has no rows of the classes {listing(map(quoted, classes))}"
        )
    if keep.all():
        return selection
    others = map(spelling, distinct(selection.label.values[~keep])[0])
    return selection.take(keep, f"of other classes: {listing(others)}")


def keep_complete(selection: Selection, drop: bool, fill: bool) -> Selection:
    """Refuse missing and infinite values, or with `drop` leave out the rows that have them. With
    `fill`, a missing feature stays."""
    for name, array in selection.others.items():
        if len(found := not_finite(array)):
            place = f"{name}[{', '.join(map(str, found[0] + 1))}]" if array.ndim else name
            raise SvmError(
                f"{place} is missing (NaN) or infinite", help=f"{name} must hold finite numbers"
            )
    for name, column in selection.groups.items():
        if (absent := column.missing()).any():
            raise SvmError(f"{name}[{absent.argmax() + 1}] is missing", help="give it a category")
    fill = fill and not selection.request.takes_gram
    gaps = _gaps(selection, fill)
    if not gaps:
        return _noting_gaps(selection) if fill else selection
    keep = np.ones(selection.size, dtype=bool)
    for _, rows in gaps:
        keep[rows] = False
    if drop and keep.any():
        kept = selection.take(keep, "with missing or infinite values")
        return _noting_gaps(kept) if fill else kept
    title, rows = min(gaps, key=lambda gap: gap[1][0])
    worst = max(gaps, key=lambda gap: len(gap[1]))[0]
    if not keep.any():
        drop_it = "" if selection.predicting else f", or leave out {worst} with --drop"
        advice = f"every row has one; fill them in{drop_it}"
    elif selection.predicting:
        advice = "fill them in; or svmdsl predict --drop-missing gives such rows empty cells"
    else:
        advice = f"fill them in, or leave out {count((~keep).sum(), 'row')} with --drop-missing"
        if not (fill or selection.request.takes_gram or _gaps(selection, fill=True)):
            advice += "; --fill-missing fills them with the median, or a category of their own"
    raise SvmError(
        f"{selection.source} has {count(sum(len(gap[1]) for gap in gaps), 'value')} missing "
        f"(empty, NA, ? or NaN) or infinite; the first is in "
        f"row {selection.row_numbers[rows[0]]}, {title}",
        help=advice,
    )


def _noting_gaps(selection: Selection) -> Selection:
    sizes = {column.name: int(column.missing().sum()) for column in selection.columns}
    if selection.matrix is not None:
        places, counts = np.unique(not_finite(selection.matrix)[:, 1], return_counts=True)
        sizes = {f"feature {k + 1}": int(size) for k, size in zip(places, counts, strict=True)}
    if not (where := [f"{name} ({size})" for name, size in sizes.items() if size]):
        return selection
    total = count(sum(sizes.values()), "missing value")
    return selection.noting(Note(f"filled {total} in {listing(where)}"))


def _gaps(selection: Selection, fill: bool) -> list[tuple[str, np.ndarray]]:
    """Each place that has missing or infinite values, and their positions among the rows."""
    gaps = []
    if selection.matrix is not None and len(found := not_finite(selection.matrix)):
        if fill:
            found = found[np.isinf(selection.matrix[found[:, 0], found[:, 1]])]
        if len(found):
            gaps.append((f"feature {found[0, 1] + 1}", found[:, 0]))
    for column in selection.every_column:
        floats = column.values.dtype.kind == "f"
        rows = not_finite(column.values)[:, 0] if floats else np.flatnonzero(column.missing())
        is_label = column is selection.label
        if selection.request.unlabelled if is_label else fill and column in selection.columns:
            rows = rows[~column.missing()[rows]]
        if len(rows):
            gaps.append((column.title, rows))
    return gaps
