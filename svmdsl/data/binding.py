"""Matching a source's columns and arrays to the names that a model declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.data.libsvm import aligned, index_base
from svmdsl.data.loaded import Loaded, SparseRows, Table
from svmdsl.data.request import DataOptions, Request
from svmdsl.data.roles import Roles, assign_roles, choose_features, match_roles, roles_by_name
from svmdsl.data.selection import Selection, check_lengths
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted, suggest


@dataclass(frozen=True)
class MatrixColumns:
    """A training matrix with no column names: its width, first index and the columns kept."""

    width: int
    base: int = 1
    kept: tuple[int, ...] | None = None

    def names(self, positions: Sequence[int] | None = None) -> tuple[str, ...]:
        return tuple(f"x{k + self.base}" for k in positions or range(self.width))


Origin = Roles | MatrixColumns | None
"""Where the training features were found, so that new data is searched alike."""


def bind_training(
    loaded: Loaded, request: Request, options: DataOptions, spare: bool
) -> tuple[Selection, Origin]:
    loaded = _in_declared_case(loaded, request)
    selection = _by_name(loaded, request, spare)
    if not spare:
        _check_column_option(loaded, request, options)
    given = _given_features(loaded, request)
    origin: Origin = None
    if isinstance(loaded.content, Table):
        unbound = tuple(w for w in request.arrays if w.name not in loaded.arrays)
        asked = replace(request, arrays=unbound) if given is not None else request
        labelled = selection.label is None
        origin = assign_roles(loaded.content, asked, options, loaded.name, labelled)
        selection = _with_table(selection, loaded.content, origin)
    elif isinstance(loaded.content, SparseRows):
        base = index_base(loaded.content.matrix)
        origin = MatrixColumns(loaded.content.matrix.shape[1] - base, base)
        selection = _with_sparse_rows(selection, loaded.content, origin)
    if (
        request.matrix
        and given is not None
        and (selection.columns or isinstance(origin, MatrixColumns))
    ):
        raise _given_twice(request.matrix.name, loaded.name)
    if request.matrix and isinstance(given, Table):
        only = Request((request.matrix,))
        origin = assign_roles(given, only, replace(options, label=None), loaded.name, False)
        selection = _with_table(selection, given, origin)
    elif request.matrix and given is not None:
        matrix = as_numbers(given, request.matrix)
        selection, origin = replace(selection, matrix=matrix), MatrixColumns(matrix.shape[1])
    if isinstance(origin, MatrixColumns) and (options.features or options.drop):
        origin = replace(origin, kept=tuple(choose_features(origin.names(), options, loaded.name)))
        selection = _narrowed(selection, origin)
    _check_complete(selection, loaded)
    check_lengths(selection)
    return selection, origin


def bind_new(loaded: Loaded, request: Request, origin: Origin) -> Selection:
    """Test or new data, which needs the features and nothing else."""
    loaded = _in_declared_case(loaded, request)
    selection = _by_name(loaded, request, spare=True)
    given = _given_features(loaded, request)
    content = loaded.content if given is None else given
    if request.matrix is None or content is None:
        name = request.matrix.name if request.matrix else "a data matrix"
        raise SvmError(f"{loaded.name} has no features", help=f"give them as {name}")
    if isinstance(content, Table):
        roles = _new_roles(content, request, origin, loaded.name, labelled=given is None)
        selection = _with_table(selection, content, roles)
        if content.has_header != (isinstance(origin, Roles) and origin.has_header):
            selection = selection.noting("matched columns to the training data's by position")
    else:
        if isinstance(origin, Roles):
            origin = MatrixColumns(len(origin.features))
        if isinstance(content, SparseRows):
            base = index_base(content.matrix)
            grid = origin or MatrixColumns(content.matrix.shape[1] - base, base)
            selection = _with_sparse_rows(selection, content, grid)
        else:
            selection = replace(selection, matrix=as_numbers(content, request.matrix))
        if origin is not None:
            selection = _narrowed(selection, origin)
    check_lengths(selection)
    return selection


def _in_declared_case(loaded: Loaded, request: Request) -> Loaded:
    """An archive's Y serves as y, unless the archive or the model has both."""
    declared = [wanted.name for wanted in request.arrays]
    arrays, notes = dict(loaded.arrays), loaded.notes
    for name in declared:
        alike = [key for key in loaded.spare - {*declared} if key.casefold() == name.casefold()]
        if name not in arrays and len(alike) == 1 and alike[0] in arrays:
            arrays[name] = arrays.pop(alike[0])
            notes += (f"took {alike[0]} as {name}",)
    return replace(loaded, arrays=arrays, notes=notes)


def _given_features(loaded: Loaded, request: Request) -> Any:
    return loaded.arrays.get(request.matrix.name) if request.matrix else None


def _by_name(loaded: Loaded, request: Request, spare: bool) -> Selection:
    """The label and the other arrays that were given by name."""
    declared = [wanted.name for wanted in request.arrays]
    unused = [name for name in loaded.arrays if name not in declared]
    for name in unused:
        if not spare and name not in loaded.spare:
            raise SvmError(
                f"the model declares no data named {quoted(name)}",
                help=suggest(name, declared, "data names"),
            )
    given = {name: value for name, value in loaded.arrays.items() if value is not None}
    label = request.label
    return Selection(
        loaded.name,
        request,
        label=as_column(given[label.name], label) if label and label.name in given else None,
        others={w.name: as_numbers(given[w.name], w) for w in request.others if w.name in given},
        notes=loaded.notes + ((f"left out {listing(unused)}: not in the model",) if unused else ()),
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
        raise SvmError(
            f"--label and --column choose a table's columns, but {loaded.name} is not a table",
            help=f"name its array of labels with --column {request.target}=KEY"
            if loaded.spare and request.target
            else "leave the option out",
        )


def _with_table(selection: Selection, table: Table, roles: Roles) -> Selection:
    columns = table.columns
    if roles.unused:
        unused = roles.unused
        selection = selection.noting(f"left out {count(len(unused), 'column')}: {listing(unused)}")
    vectors = {
        name: columns[k] for name, k in roles.vectors.items() if name not in selection.others
    }
    return replace(
        selection,
        columns=tuple(columns[k] for k in roles.features),
        label=selection.label or (None if roles.label is None else columns[roles.label]),
        vectors={**selection.vectors, **vectors},
        rows=table.rows,
    )


def _with_sparse_rows(selection: Selection, content: SparseRows, grid: MatrixColumns) -> Selection:
    matrix, outside = aligned(content.matrix, grid.base, grid.width)
    if len(outside):
        selection = selection.noting(
            f"left out {count(len(outside), 'feature')} that the training data lacks: "
            f"index {listing(outside)}"
        )
    return replace(
        selection,
        matrix=matrix if selection.request.matrix else None,
        label=selection.label or content.labels,
        rows=np.arange(1, matrix.shape[0] + 1),
    )


def _narrowed(selection: Selection, grid: MatrixColumns) -> Selection:
    matrix = selection.matrix
    if matrix is None:
        return selection
    if matrix.shape[1] != grid.width:
        raise SvmError(
            f"{selection.source} has {count(matrix.shape[1], 'feature')}, "
            f"but the training data had {grid.width}",
            help="give a row for each example, with the training data's features in their order",
        )
    if grid.kept is None:
        return selection
    note = f"left out {count(grid.width - len(grid.kept), 'feature')}"
    return replace(selection, matrix=matrix[:, list(grid.kept)]).noting(note)


def _new_roles(
    table: Table, request: Request, origin: Origin, source: str, labelled: bool
) -> Roles:
    if isinstance(origin, Roles):
        return match_roles(table, origin, source, labelled)
    names = tuple(column.name for column in table.columns)
    if origin and not labelled and len(names) == origin.width:
        roles = Roles(names, table.has_header, tuple(range(origin.width)))
    else:
        roles = roles_by_name(table, request.target)
        if not origin or len(roles.features) > origin.width:
            roles = assign_roles(table, request, DataOptions(), source, labelled)
    if origin and len(roles.features) != origin.width:
        others = [names[k] for k in sorted({*range(len(names))} - {*roles.features})]
        beside = f" beside {listing(map(quoted, others))}" if others else ""
        raise SvmError(
            f"{source} has {count(len(roles.features), 'feature')}{beside}, "
            f"but the training data had {origin.width}",
            help="give the training data's features in their order",
        )
    if origin and origin.kept:
        return replace(roles, features=tuple(roles.features[k] for k in origin.kept))
    return roles


def _given_twice(name: str, source: str) -> SvmError:
    return SvmError(
        f"{name} is given twice: by name, and by the columns of {source}",
        help="give each further array with --data NAME=FILE, and the table without a name",
    )


def _check_complete(selection: Selection, loaded: Loaded) -> None:
    request = selection.request
    bound = {*selection.vectors, *selection.others}
    if request.label and selection.label:
        bound.add(request.label.name)
    if request.matrix:
        if selection.columns or (selection.matrix is not None and selection.matrix.shape[1]):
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
