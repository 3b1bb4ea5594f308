"""The parts of a source that a model will use, and the rows that stay."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmdsl.data.arrays import Array, cut, not_finite
from svmdsl.data.labels import in_classes
from svmdsl.data.loaded import Column, Loaded, SparseRows, Table, left_out
from svmdsl.data.request import Request, Wanted
from svmdsl.data.roles import MatrixColumns, Origin, Roles
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import Counted, count, listing, quoted

_CODES = ("-1", "0", "1")
_Gap = tuple[str, np.ndarray]
"""The title of a column, and the positions of its missing or infinite values."""


@dataclass(eq=False)
class Selection:
    """The cells that will become a `Dataset`. It is filled in step by step, and then loses rows.

    The features are either `columns` or a ready `matrix`, and `origin` says where they were found.
    `vectors` have a value for each row. `groups` are categories along any other axis, and `others`
    are arrays of numbers. `rows` is None if the rows are all there and came from no file. When
    `predicting`, every column is needed, so no advice is to leave one out.
    """

    loaded: Loaded
    request: Request
    origin: Origin = None
    columns: tuple[Column, ...] = ()
    matrix: Array | None = None
    label: Column | None = None
    vectors: dict[str, Column] = field(default_factory=dict)
    groups: dict[str, Column] = field(default_factory=dict)
    others: dict[str, Array] = field(default_factory=dict)
    rows: np.ndarray | None = None
    rows_left_out: int = 0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    predicting: bool = False
    unused_classes: tuple[str, ...] = ()
    """The labels that the rows have, if the model takes none."""

    @property
    def source(self) -> str:
        return self.loaded.name

    @property
    def named_matrix(self) -> Any:
        """What was given under the name of the model's matrix, if anything."""
        return self.loaded.arrays.get(self.request.matrix.name) if self.request.matrix else None

    @property
    def has_features(self) -> bool:
        return bool(self.columns) or self.matrix is not None

    @property
    def every_column(self) -> list[Column]:
        return [*self.columns, *([self.label] if self.label else []), *self.vectors.values()]

    @property
    def further(self) -> dict[str, Any]:
        """All the arrays beside the features and the label. Categories are always a `Column`."""
        return {**self.vectors, **self.groups, **self.others}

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

    def has(self, wanted: Wanted) -> bool:
        if wanted is self.request.matrix:
            return self.width > 0
        if wanted is self.request.label:
            return self.label is not None
        return wanted.name in self.further

    def place(self, column: Column, marked: np.ndarray) -> str:
        """Name the first marked cell of a column, for a message."""
        row = self.loaded.row_name(self.row_numbers[marked][0])
        return f"{self.source}: {row}, {column.title}"

    def numbers(self, column: Column) -> np.ndarray:
        """Give the values of one of the selection's columns, which must hold numbers."""
        numbers = column.numbers()
        if column.is_text and (bad := ~np.isfinite(numbers) & ~column.missing()).any():
            drop = "" if self.predicting else f"; or leave the column out with {column.drop_option}"
            raise SvmError(
                f"{self.place(column, bad)}: {quoted(column.values[bad][0])} is not a number",
                help=f"write plain numbers, such as -1234{column.decimal}5, with no thousands "
                f"marks, units or dates{drop}",
            )
        return numbers

    def add_table(self, table: Table, roles: Roles) -> None:
        """Take a table's columns. An array that was given by name goes before its column."""
        vectors = {name: k for name, k in roles.vectors.items() if name not in self.further}
        label = None if self.label else roles.label
        used = replace(roles, label=label, vectors=vectors).used
        self.notes += left_out(name for k, name in enumerate(roles.names) if k not in used)
        self.origin, self.columns = roles, tuple(table.columns[k] for k in roles.features)
        self.label = self.label if label is None else table.columns[label]
        self.vectors |= {name: table.columns[k] for name, k in vectors.items()}
        self.rows, self.rows_left_out = table.rows, table.empty_rows

    def add_sparse_rows(self, content: SparseRows, known: MatrixColumns) -> None:
        """Take a LIBSVM file's labels, and its features at the indices that training has."""
        whole, end = content.matrix, known.base + known.width
        outside = np.unique(whole.indices[(whole.indices < known.base) | (whole.indices >= end)])
        if self.request.takes_gram and 0 in outside:
            self.notes += ("read index 0 as a precomputed kernel's serial number",)
            outside = outside[1:]
        names = (f"x{k}" for k in outside)
        self.notes += left_out(names, "that the training data lacks", "feature")
        self.label, self.rows = self.label or content.labels, np.arange(whole.shape[0]) + 1
        if self.request.matrix:
            self.matrix = whole[:, known.base : end]
            self.matrix.resize((whole.shape[0], known.width))

    def narrow(self, known: MatrixColumns) -> None:
        """Keep only the columns of the matrix that training uses."""
        self.origin = known
        if self.width != known.width:
            raise known.mismatch(f"{self.source} has {count(self.width, 'feature')}")
        if self.matrix is not None and known.kept is not None:
            if lost := np.setdiff1d(np.arange(known.width), known.kept).tolist():
                self.notes += left_out(known.names(lost), noun="feature")
            self.matrix = self.matrix[:, list(known.kept)]

    def keep(self, kept: np.ndarray, which: str, detail: str = "") -> None:
        """Keep only the marked rows, with a note of `which` the others were."""
        axes = {wanted.name: wanted.axes for wanted in self.request.others}
        rows, lost = {self.request.row_axis: kept}, int((~kept).sum())
        self.notes += (Counted.of("left out ", lost, "row", f" {which}", detail),)
        self.rows, self.rows_left_out = self.row_numbers[kept], self.rows_left_out + lost
        self.columns = tuple(column.take(kept) for column in self.columns)
        self.matrix = None if self.matrix is None else self.matrix[kept]
        self.label = self.label and self.label.take(kept)
        self.vectors = {name: column.take(kept) for name, column in self.vectors.items()}
        self.others = {name: cut(array, axes[name], rows) for name, array in self.others.items()}


def check_lengths(selection: Selection) -> None:
    """Refuse a selection with no rows, or whose arrays differ in their number of rows."""
    request, size = selection.request, selection.size
    if selection.matrix is None and not selection.every_column:
        return
    if size == 0:
        raise SvmError(f"{selection.source} has no rows", help="it needs a row for each example")
    lengths = [(column.name, len(column.values)) for column in selection.every_column]
    for wanted in (w for w in request.others if w.name in selection.others):
        shape = zip(wanted.axes, selection.others[wanted.name].shape, strict=True)
        lengths += [(wanted.name, length) for axis, length in shape if axis == request.row_axis]
    first = request.matrix.name if request.matrix and selection.has_features else lengths[0][0]
    for name, length in lengths:
        if length != size:
            raise SvmError(
                f"{first} has {count(size, 'row')}, but {name} has {length}",
                help="they need one row each for every example",
            )


def keep_rows(selection: Selection, options: DataOptions) -> None:
    """Keep the training or test rows that the options leave, and labels if the model has some."""
    label, classes = selection.label, options.classes
    # Labels of -1, 0 and 1 are already the model's own codes.
    if selection.request.unlabelled and label and not label.is_text and label.words == _CODES:
        selection.label = replace(label, values=np.where(label.values == 0, np.nan, label.values))
        selection.notes += (f"read 0 in {label.title} as no label",)
    if selection.label and classes and not (kept := in_classes(selection.label, classes)).all():
        if not (kept.any() or selection.loaded.is_block):
            names = listing(map(quoted, classes))
            raise SvmError(f"{selection.source} has no rows of the classes {names}")
        selection.keep(kept, "of other classes", f": {listing(selection.label.take(~kept).words)}")
    if label and selection.label and selection.request.label is None:
        selection.unused_classes, selection.label = selection.label.words, None
        selection.notes += (f"left out the labels in {label.title}: the model has no target",)
    keep_complete(selection, options.drop_missing, options.fill_missing)


def keep_complete(selection: Selection, drop: bool, fill: bool) -> None:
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
    if gaps := _gaps(selection, fill):
        kept = np.ones(selection.size, dtype=bool)
        kept[np.concatenate([rows for _, rows in gaps])] = False
        if not (drop and (kept.any() or selection.loaded.is_block)):
            raise _gaps_error(selection, gaps, kept, fill)
        selection.keep(kept, "with missing or infinite values")
    if fill and (sizes := missing_features(selection)):
        where = listing(f"{name} ({size})" for name, size in sizes.items())
        total = sum(sizes.values())
        selection.notes += (Counted.of("filled ", total, "missing value", "", f" in {where}"),)


def missing_features(selection: Selection) -> dict[str, int]:
    """Count the missing values of each feature that has any."""
    if selection.matrix is None:
        return {c.name: size for c in selection.columns if (size := int(c.missing().sum()))}
    sizes = np.bincount(not_finite(selection.matrix)[:, 1])
    return {f"feature {k + 1}": int(sizes[k]) for k in np.flatnonzero(sizes)}


def _gaps_error(selection: Selection, gaps: list[_Gap], kept: np.ndarray, fill: bool) -> SvmError:
    """Describe the first missing value, and advise the options that would deal with them all."""
    title, rows = min(gaps, key=lambda gap: gap[1][0])
    worst = max(gaps, key=lambda gap: len(gap[1]))[0]
    if not kept.any():
        drop_it = "" if selection.predicting else f", or leave out {worst} with --drop"
        advice = f"every row has one; fill them in{drop_it}"
    elif selection.predicting:
        advice = "fill them in; or svmdsl predict --drop-missing gives such rows empty cells"
    else:
        advice = f"fill them in, or leave out {count((~kept).sum(), 'row')} with --drop-missing"
        if not (fill or selection.request.takes_gram or _gaps(selection, fill=True)):
            advice += "; --fill-missing fills them with the median, or a category of their own"
    return SvmError(
        f"{selection.source} has {count(sum(len(gap[1]) for gap in gaps), 'value')} missing "
        f"(empty, NA, ? or NaN) or infinite; the first is in "
        f"{selection.loaded.row_name(selection.row_numbers[rows[0]])}, {title}",
        help=advice,
    )


def _gaps(selection: Selection, fill: bool) -> list[_Gap]:
    """List the missing or infinite values that cannot stay."""
    gaps = []
    if selection.matrix is not None and len(found := not_finite(selection.matrix)):
        if fill:
            found = found[np.isinf(selection.matrix[found[:, 0], found[:, 1]])]
        if len(found):
            gaps.append((f"feature {found[0, 1] + 1}", found[:, 0]))
    for column in selection.every_column:
        floats = column.values.dtype.kind == "f"
        rows = not_finite(column.values)[:, 0] if floats else column.missing().nonzero()[0]
        is_label = column is selection.label
        if selection.request.unlabelled if is_label else fill and column in selection.columns:
            rows = rows[~column.missing()[rows]]
        if len(rows):
            gaps.append((column.title, rows))
    return gaps
