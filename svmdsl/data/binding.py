"""Matching a source's columns and arrays to the names that a model declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any

import numpy as np

from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.data.identifiers import is_identifier
from svmdsl.data.labels import distinct, find_class
from svmdsl.data.loaded import Column, Loaded, SparseRows, Table
from svmdsl.data.notes import Note, columns_left_out
from svmdsl.data.readers.libsvm import aligned, index_base, serial_numbers
from svmdsl.data.request import Request, Wanted
from svmdsl.data.roles import Roles, assign_roles, choose_features
from svmdsl.data.selection import Selection, check_lengths, keep_rows
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted, suggest


@dataclass(frozen=True)
class _NumberedNames(Sequence[str]):
    """The names x1, x2 and so on. There may be millions, so each is spelt when it is asked for."""

    positions: Sequence[int]
    base: int

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, at: Any) -> Any:
        return f"x{self.positions[at] + self.base}"


@dataclass(frozen=True)
class MatrixColumns:
    """A training matrix with no column names: its width, first index and the columns kept."""

    width: int
    base: int = 1
    kept: tuple[int, ...] | None = None

    def names(self, positions: Sequence[int] | None = None) -> Sequence[str]:
        return _NumberedNames(positions or range(self.width), self.base)

    def mismatch(self, found: str) -> SvmError:
        return SvmError(
            f"{found}, but the training data had {self.width}",
            help="give a row for each example, with the training data's features in their order",
        )


Origin = Roles | MatrixColumns | None
"""Where the training features were found, so that new data is searched alike."""


def bind_training(
    loaded: Loaded, request: Request, options: DataOptions, spare: bool
) -> tuple[Selection, Origin]:
    """The rows and columns to learn from, and where the features were found."""
    loaded = in_declared_case(loaded, request)
    selection = by_name(loaded, request, spare)
    if not spare:
        _check_column_option(loaded, request, options)
    given = loaded.arrays.get(request.matrix.name) if request.matrix else None
    content, source = loaded.content, loaded.name
    origin: Origin = None
    if isinstance(content, Table):
        unbound = tuple(w for w in request.arrays if w.name not in loaded.arrays)
        asked = replace(request, arrays=unbound) if given is not None else request
        origin = assign_roles(content, asked, options, source, selection.label is None)
        selection = with_table(selection, content, origin)
    elif isinstance(content, SparseRows):
        origin = _libsvm_columns(content, request, source)
        selection = with_sparse_rows(selection, content, origin)
    if request.matrix and given is not None:
        if selection.has_features:
            raise SvmError(
                f"{request.matrix.name} is given twice: by name, and by the columns of {source}",
                help="give each further array with --data NAME=FILE, and the table without a name",
            )
        if isinstance(given, Table):
            only = Request((request.matrix,))
            origin = assign_roles(given, only, replace(options, label=None), source, False)
            selection = with_table(selection, given, origin)
        else:
            matrix = as_numbers(given, request.matrix)
            selection, origin = replace(selection, matrix=matrix), MatrixColumns(matrix.shape[1])
    if request.matrix and request.matrix.row_axes and selection.has_features:
        selection = replace(selection, row_shape=_row_shape(request.matrix, given, source))
    if isinstance(origin, MatrixColumns):
        if options.features or options.drop:
            origin = replace(origin, kept=tuple(choose_features(origin.names(), options, source)))
        selection = narrowed(selection, origin)
    _check_complete(selection, loaded)
    check_lengths(selection)
    if request.matrix and request.takes_gram and selection.width not in (0, selection.size):
        raise SvmError(
            f"{request.matrix.name} is declared with a column for each row, but {source} gives it "
            f"{count(selection.size, 'row')} and {count(selection.width, 'column')}",
            help="give the kernel of the training rows with themselves, and no other column",
        )
    _check_classes_option(selection, options)
    kept = keep_rows(selection, options)
    if request.takes_gram and kept.size < selection.size:
        return _without_lost_rows(kept, origin, np.isin(selection.row_numbers, kept.row_numbers))
    return kept, origin


def _row_shape(matrix: Wanted, given: Any, source: str) -> tuple[int, ...]:
    """The shape of one example. A table does not say how its columns fold, so the model must."""
    shape = () if given is None or isinstance(given, Table) else np.shape(given)[1:]
    if len(shape) != len(matrix.row_axes):
        shape = tuple(axis for axis in matrix.row_axes if isinstance(axis, int))
    if len(shape) != len(matrix.row_axes):
        raise SvmError(
            f"each row of {matrix.name} is over {matrix.axes[1]}, and {source} gives no such shape",
            help=f"give an array of {len(matrix.row_axes) + 1} dimensions, as in an .npz file; "
            f"or for a table, declare the lengths, as in data {matrix.name}[n, 8, 8]",
        )
    return shape


def _libsvm_columns(content: SparseRows, request: Request, source: str) -> MatrixColumns:
    """The columns of a LIBSVM file. In a precomputed kernel, index 0 says which column belongs to
    the row itself."""
    width, serials = content.matrix.shape[1], serial_numbers(content.matrix)
    if serials is None:
        base = index_base(content.matrix)
        return MatrixColumns(width - base, base)
    if not request.takes_gram:
        raise SvmError(
            f"{source} is a precomputed kernel, with a serial number at index 0, "
            "but the model takes features",
            help="use a model that declares the Gram matrix, as in: data K[n, n]",
        )
    whole = np.array_equal(serials, np.arange(1, width))
    return MatrixColumns(width - 1, 1, None if whole else tuple((serials - 1).tolist()))


def _without_lost_rows(
    selection: Selection, origin: Origin, keep: np.ndarray
) -> tuple[Selection, Origin]:
    """A Gram matrix loses the column of each row that was left out."""
    if selection.matrix is None and isinstance(origin, Roles):
        origin = replace(origin, features=tuple(compress(origin.features, keep)))
        selection = replace(selection, columns=tuple(compress(selection.columns, keep)))
    elif selection.matrix is not None and isinstance(origin, MatrixColumns):
        origin = replace(origin, kept=tuple(compress(origin.kept or range(origin.width), keep)))
        selection = replace(selection, matrix=selection.matrix[:, keep])
    return selection, origin


def in_declared_case(loaded: Loaded, request: Request) -> Loaded:
    """An archive's Y serves as y, unless the archive or the model has both. A LIBSVM file's queries
    serve as the model's only vector of categories, whatever that is called."""
    declared = [wanted.name for wanted in request.arrays]
    arrays, notes = dict(loaded.arrays), loaded.notes
    queries = [w.name for w in request.per_row if w.categories and loaded.content]
    for name in declared:
        free = loaded.spare - {*declared}
        alike = [key for key in free if key.casefold() == name.casefold() or queries == [name]]
        if name not in arrays and len(alike) == 1 and alike[0] in arrays:
            arrays[name] = arrays.pop(alike[0])
            notes += (Note(f"took {alike[0]} as {name}"),)
    return replace(loaded, arrays=arrays, notes=notes)


def by_name(loaded: Loaded, request: Request, spare: bool) -> Selection:
    """The label and the other arrays that were given by name."""
    declared = [wanted.name for wanted in request.arrays]
    unused = [name for name in loaded.arrays if name not in declared]
    for name in unused:
        if not spare and name not in loaded.spare:
            raise SvmError(
                f"the model declares no data named {quoted(name)}",
                help=suggest(name, declared, "data names"),
            )
    notes = [*loaded.notes]
    if unused:
        notes.append(columns_left_out(unused, "that the model does not declare", "array"))
    label, others, vectors, groups = None, {}, {}, {}
    for wanted in request.arrays:
        if wanted == request.matrix or (value := loaded.arrays.get(wanted.name)) is None:
            continue
        if isinstance(value, Table) and len(value.columns) > 1:
            features = loaded.arrays.get(request.matrix.name) if request.matrix else None
            _check_same_order(value, wanted.name, loaded.content or features)
            if index := _identifiers(value)[: len(value.columns) - 1]:
                notes.append(columns_left_out((c.name for c in index), f"of {wanted.name}"))
                value = replace(value, columns=tuple(c for c in value.columns if c not in index))
        if wanted == request.label:
            label = as_column(value, wanted)
        elif wanted.categories and wanted.axes[0] == request.row_axis:
            vectors[wanted.name] = as_column(value, wanted)
        elif wanted.categories:
            groups[wanted.name] = as_column(value, wanted)
        else:
            others[wanted.name] = as_numbers(value, wanted)
    named = Selection(loaded, request, label=label, others=others, notes=tuple(notes))
    return replace(named, vectors=vectors, groups=groups)


def _identifiers(table: Table) -> list[Column]:
    return [column for k, column in enumerate(table.columns) if is_identifier(table, k)]


def _check_same_order(table: Table, name: str, features: object) -> None:
    """Rows are matched by position, so two files must not list the same rows differently."""
    if isinstance(features, Table):
        for ours, theirs in product(_identifiers(table), _identifiers(features)):
            first, second = ours.values.tolist(), theirs.values.tolist()
            if ours.named and first != second and set(first) == set(second):
                raise SvmError(
                    f"{name} has the features' rows in another order, by its {ours.title}",
                    help="sort both by that column: rows are matched by position",
                )


def _check_column_option(loaded: Loaded, request: Request, options: DataOptions) -> None:
    vectors = [wanted.name for wanted in request.per_row]
    columns = [name for name in options.columns if name not in loaded.renamed]
    if columns and loaded.spare:
        key = options.columns[columns[0]]
        raise SvmError(
            f"--column: {loaded.name} has no array {quoted(key)}",
            help=suggest(key, loaded.arrays, "arrays"),
        )
    for name in columns:
        if name not in vectors:
            raise SvmError(
                f"--column: the model has no further vector {quoted(name)} with a value a row",
                help="name the label column with --label"
                if name == request.target
                else suggest(name, vectors, "such vectors"),
            )
    if (columns or options.label is not None) and not isinstance(loaded.content, Table):
        raise not_a_table("--label and --column choose a table's columns", loaded, request)


def not_a_table(option: str, loaded: Loaded, request: Request) -> SvmError:
    return SvmError(
        f"{option}, but {loaded.name} is not a table",
        help=f"name its array of labels with --column {request.target}=KEY"
        if loaded.spare and request.target and not loaded.content
        else "leave the option out",
    )


def _check_classes_option(selection: Selection, options: DataOptions) -> None:
    if options.classes and selection.label is None:
        raise SvmError(
            f"--classes needs labels, and {selection.source} has none",
            help="name the label column with --label",
        )
    if options.classes and selection.label and len(present := selection.label.present()):
        values, _ = distinct(present)
        for name in options.classes:
            find_class(name, values, "--classes", selection.source)


def with_table(selection: Selection, table: Table, roles: Roles) -> Selection:
    """An array that was given by name goes before the column that would fill it."""
    given = {*selection.others, *selection.vectors, *selection.groups}
    roles = replace(
        roles,
        label=None if selection.label else roles.label,
        vectors={name: k for name, k in roles.vectors.items() if name not in given},
    )
    return replace(
        selection.noting(columns_left_out(roles.unused)) if roles.unused else selection,
        columns=tuple(table.columns[k] for k in roles.features),
        label=selection.label if roles.label is None else table.columns[roles.label],
        vectors={**selection.vectors, **{n: table.columns[k] for n, k in roles.vectors.items()}},
        rows=table.rows,
    )


def with_sparse_rows(selection: Selection, content: SparseRows, known: MatrixColumns) -> Selection:
    matrix, outside = aligned(content.matrix, known.base, known.width)
    if selection.request.takes_gram and 0 in outside:
        selection = selection.noting(Note("read index 0 as a precomputed kernel's serial number"))
        outside = outside[1:]
    if len(outside):
        names = (f"x{index}" for index in outside)
        note = columns_left_out(names, "that the training data lacks", "feature")
        selection = selection.noting(note)
    return replace(
        selection,
        matrix=matrix if selection.request.matrix else None,
        label=selection.label or content.labels,
        rows=np.arange(1, matrix.shape[0] + 1),
    )


def narrowed(selection: Selection, known: MatrixColumns) -> Selection:
    """The selection with only the columns of its matrix that training kept."""
    matrix = selection.matrix
    if matrix is not None and matrix.shape[1] != known.width:
        raise known.mismatch(f"{selection.source} has {count(matrix.shape[1], 'feature')}")
    if matrix is None or known.kept is None:
        return selection
    if lost := np.setdiff1d(np.arange(known.width), known.kept).tolist():
        selection = selection.noting(columns_left_out(known.names(lost), noun="feature"))
    return replace(selection, matrix=matrix[:, list(known.kept)])


def _check_complete(selection: Selection, loaded: Loaded) -> None:
    request = selection.request
    bound = {*selection.vectors, *selection.others, *selection.groups}
    if request.label and selection.label:
        bound.add(request.label.name)
    if request.matrix:
        if selection.width:
            bound.add(request.matrix.name)
        elif selection.matrix is not None or (loaded.content and not request.matrix.optional):
            raise SvmError(
                f"{loaded.name} has no columns left to use as features",
                help="it needs a column beside the label, separated by commas, semicolons, "
                "tabs or spaces, and not left out by --drop",
            )
    absent = [w for w in request.arrays if not w.optional and w.name not in bound]
    if not absent:
        if loaded.content is not None and not bound:
            raise SvmError(
                f"the model takes nothing from {loaded.name}",
                help="leave out --data, or name the columns as the model names its data",
            )
        return
    name = absent[0].name
    if loaded.content is None and not loaded.arrays:
        fix = "give a file or a sample with --data, or arrays by name in Python"
    elif loaded.content is None:
        fix = f"{loaded.name} has only {listing(map(quoted, loaded.arrays))}"
        if loaded.spare:
            fix += f"; choose with --column {name}=KEY, or add a file with --data {name}=FILE"
    elif absent[0] in request.per_row and isinstance(loaded.content, Table):
        fix = f"name its column with --column {name}=COLUMN, or its file with --data {name}=FILE"
    else:
        fix = f"give it with --data {name}=FILE"
    raise SvmError(f"the model needs data for {listing(w.name for w in absent)}", help=fix)
