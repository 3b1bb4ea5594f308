"""Binding a source's columns and arrays to the names that a model declares."""

from dataclasses import replace
from itertools import compress, product

import numpy as np

from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.data.kinds import is_identifier
from svmdsl.data.labels import find_class
from svmdsl.data.loaded import Column, Loaded, SparseRows, Table, left_out
from svmdsl.data.readers.libsvm import index_base, serial_numbers
from svmdsl.data.request import Request
from svmdsl.data.roles import MatrixColumns, Roles, assign_roles, choose_features
from svmdsl.data.selection import Selection, check_lengths, keep_rows
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted, suggest


def bind_training(loaded: Loaded, request: Request, options: DataOptions, spare: bool) -> Selection:
    """Select the rows and columns to learn from. With `spare`, the source and the options may name
    arrays that the model does not declare."""
    loaded = in_declared_case(loaded, request)
    if not spare:
        _check_names(loaded, request, options)
    selection = by_name(loaded, request)
    _add_features(selection, options)
    _check_complete(selection)
    check_lengths(selection)
    if request.matrix and request.takes_gram and selection.width not in (0, selection.size):
        raise SvmError(
            f"{request.matrix.name} is declared with a column for each row, but {loaded.name} "
            f"gives it {count(selection.size, 'row')} and {count(selection.width, 'column')}",
            help="give the kernel of the training rows with themselves, and no other column",
        )
    if options.classes and selection.label is None:
        raise SvmError(
            f"--classes needs labels, and {loaded.name} has none",
            help="name the label column with --label",
        )
    if options.classes and selection.label and (present := selection.label.words()):
        for name in options.classes:
            find_class(name, present, "--classes", loaded.name)
    rows = selection.row_numbers
    keep_rows(selection, options)
    if request.takes_gram and selection.size < len(rows):
        _keep_gram_columns(selection, np.isin(rows, selection.row_numbers))
    return selection


def _add_features(selection: Selection, options: DataOptions) -> None:
    """Take the features from the source's own rows, or from the matrix that was given by name."""
    loaded, request, source = selection.loaded, selection.request, selection.source
    content, given = loaded.content, selection.named_matrix
    if isinstance(content, Table):
        unbound = tuple(w for w in request.arrays if w.name not in loaded.arrays)
        asked = request if given is None else replace(request, arrays=unbound)
        roles = assign_roles(content, asked, options, source, selection.label is None)
        selection.add_table(content, roles)
    elif isinstance(content, SparseRows):
        selection.add_sparse_rows(content, _libsvm_columns(content, request, source))
    if request.matrix and given is not None:
        if selection.has_features:
            raise SvmError(
                f"{request.matrix.name} is given twice: by name, and by the columns of {source}",
                help="give each further array with --data NAME=FILE, and the table without a name",
            )
        if isinstance(given, Table):
            only, unlabelled = Request((request.matrix,)), replace(options, label=None)
            selection.add_table(given, assign_roles(given, only, unlabelled, source, False))
        else:
            selection.matrix = as_numbers(given, request.matrix)
            selection.origin = MatrixColumns(selection.width)
    if isinstance(origin := selection.origin, MatrixColumns):
        if options.features or options.drop:
            origin = replace(origin, kept=tuple(choose_features(origin.names(), options, source)))
        selection.narrow(origin)


def _libsvm_columns(content: SparseRows, request: Request, source: str) -> MatrixColumns:
    """Find the columns of a LIBSVM file. In a precomputed kernel, index 0 says which column
    belongs to the row itself."""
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


def _keep_gram_columns(selection: Selection, kept: np.ndarray) -> None:
    """Keep only the columns of a Gram matrix whose rows were kept."""
    origin = selection.origin
    if isinstance(origin, Roles):
        selection.origin = replace(origin, features=tuple(compress(origin.features, kept)))
        selection.columns = tuple(compress(selection.columns, kept))
    elif origin and selection.matrix is not None:
        columns = origin.kept or range(origin.width)
        selection.origin = replace(origin, kept=tuple(compress(columns, kept)))
        selection.matrix = selection.matrix[:, kept]


def in_declared_case(loaded: Loaded, request: Request) -> Loaded:
    """Rename an archive's Y to y, unless the archive or the model has both. Rename a LIBSVM file's
    queries to the model's only vector of categories."""
    declared = [wanted.name for wanted in request.arrays]
    arrays, notes = dict(loaded.arrays), loaded.notes
    queries = [w.name for w in request.per_row if w.categories and loaded.content]
    for name in declared:
        free = loaded.spare - {*declared}
        alike = [key for key in free if key.casefold() == name.casefold() or queries == [name]]
        if name not in arrays and len(alike) == 1 and alike[0] in arrays:
            arrays[name] = arrays.pop(alike[0])
            notes += (f"took {alike[0]} as {name}",)
    return replace(loaded, arrays=arrays, notes=notes)


def by_name(loaded: Loaded, request: Request) -> Selection:
    """Start a selection with the label and the further arrays that were given by name."""
    declared = [wanted.name for wanted in request.arrays]
    unused = [name for name in loaded.arrays if name not in declared]
    notes = loaded.notes + left_out(unused, "that the model does not declare", "array")
    selection = Selection(loaded, request, notes=notes)
    for wanted in request.arrays:
        if wanted == request.matrix or (value := loaded.arrays.get(wanted.name)) is None:
            continue
        if isinstance(value, Table) and len(value.columns) > 1:
            _check_same_order(value, wanted.name, loaded.content or selection.named_matrix)
            index = _identifiers(value)[: len(value.columns) - 1]
            selection.notes += left_out((column.name for column in index), f"of {wanted.name}")
            value = replace(value, columns=tuple(c for c in value.columns if c not in index))
        if wanted == request.label:
            selection.label = as_column(value, wanted)
        elif wanted.categories:
            found = selection.vectors if wanted.axes[0] == request.row_axis else selection.groups
            found[wanted.name] = as_column(value, wanted)
        else:
            selection.others[wanted.name] = as_numbers(value, wanted)
    return selection


def _identifiers(table: Table) -> list[Column]:
    return [column for k, column in enumerate(table.columns) if is_identifier(table, k)]


def _check_same_order(table: Table, name: str, features: object) -> None:
    """Refuse two tables with the same identifiers in different orders. Rows go by position."""
    if isinstance(features, Table):
        for ours, theirs in product(_identifiers(table), _identifiers(features)):
            first, second = ours.values.tolist(), theirs.values.tolist()
            if ours.named and first != second and set(first) == set(second):
                raise SvmError(
                    f"{name} has the features' rows in another order, by its {ours.title}",
                    help="sort both by that column: rows are matched by position",
                )


def _check_names(loaded: Loaded, request: Request, options: DataOptions) -> None:
    """Refuse an array, a `--column` or a `--label` that the model or the source has no use for."""
    declared = [wanted.name for wanted in request.arrays]
    for name in loaded.arrays:
        if name not in declared and name not in loaded.spare:
            fix = suggest(name, declared, "data names")
            raise SvmError(f"the model declares no data named {quoted(name)}", help=fix)
    vectors = [wanted.name for wanted in request.per_row]
    columns = {name: key for name, key in options.columns.items() if name not in loaded.renamed}
    for name, key in columns.items():
        if loaded.spare:
            fix = suggest(key, loaded.arrays, "arrays")
            raise SvmError(f"--column: {loaded.name} has no array {quoted(key)}", help=fix)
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
    """Make the error for an option that chooses columns, given with a source that has none."""
    return SvmError(
        f"{option}, but {loaded.name} is not a table",
        help=f"name its array of labels with --column {request.target}=KEY"
        if loaded.spare and request.target and not loaded.content
        else "leave the option out",
    )


def _check_complete(selection: Selection) -> None:
    """Refuse a selection that lacks data which the model needs, or that has none of the source."""
    loaded, request, bound = selection.loaded, selection.request, set(selection.further)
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
