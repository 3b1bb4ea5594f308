"""Binding a source's columns and arrays to the names that a model declares.

Training, test and new data are bound alike. Training finds the `Origin` of its features, and the
others are searched by that.
"""

from dataclasses import replace
from itertools import compress, product

import numpy as np

from svmdsl.data.arrays import as_column, as_numbers
from svmdsl.data.cells import find_chosen, find_name
from svmdsl.data.kinds import identifiers
from svmdsl.data.labels import find_class
from svmdsl.data.loaded import Loaded, SparseRows, Table, left_out
from svmdsl.data.matching import matching_roles
from svmdsl.data.readers.libsvm import check_base, columns_of
from svmdsl.data.request import Request
from svmdsl.data.roles import MatrixColumns, Origin, Roles, assign_roles, choose_features
from svmdsl.data.selection import Selection, check_lengths, keep_rows
from svmdsl.errors import SvmError
from svmdsl.options import DEFAULTS, DataOptions
from svmdsl.wording import count, listing, quoted, suggest


def bind_training(loaded: Loaded, request: Request, options: DataOptions, spare: bool) -> Selection:
    """Select the rows and columns to learn from. With `spare`, the source and the options may name
    arrays that the model does not declare."""
    if not spare:
        _check_names(loaded, request, options)
    selection = _select(loaded, request, options, None)
    _check_complete(selection)
    if request.matrix and request.takes_gram and selection.width not in (0, selection.size):
        raise SvmError(
            f"{request.matrix.name} is declared with a column for each row, but {loaded.name} "
            f"gives it {count(selection.size, 'row')} and {count(selection.width, 'column')}",
            help="give the kernel of the training rows with themselves, and no other column",
        )
    for name in options.classes:
        if selection.label is None:
            fix = "name the label column with --label"
            raise SvmError(f"--classes needs labels, and {loaded.name} has none", help=fix)
        find_class(name, selection.label.words, "--classes", loaded.name)
    rows = selection.row_numbers
    keep_rows(selection, options)
    if request.takes_gram and selection.size < len(rows):
        _keep_gram_columns(selection, np.isin(rows, selection.row_numbers))
    return selection


def bind_new(loaded: Loaded, request: Request, trained: Origin, options: DataOptions) -> Selection:
    """Select the parts of test or new data that match the training data's. Only the features, and
    the vectors that the decision takes, must be there."""
    source = loaded.name
    if options.label is not None:
        table = _table(loaded, request)
        label = table.columns[find_chosen(options.label, table.names, "--label", source)]
        rest = replace(loaded, name=f"{source} without its --label", content=table.without([label]))
        return replace(bind_new(rest, request, trained, DEFAULTS), loaded=loaded, label=label)
    selection = _select(loaded, request, DEFAULTS, trained)
    if request.matrix and not selection.has_features:
        raise SvmError(f"{source} has no features", help=f"give them as {request.matrix.name}")
    if absent := [name for name in request.arguments if name not in selection.further]:
        raise SvmError(
            f"{source} has no {absent[0]}, which the decision takes from each row",
            help=f"give it a column, or an array, named {absent[0]}",
        )
    return selection


def _select(loaded: Loaded, request: Request, options: DataOptions, trained: Origin) -> Selection:
    """Take the arrays that were given by name, and then the source's own rows. The features are
    found where they were `trained`, or else as the options say."""
    loaded = _as_declared(loaded, request, bool(trained)) if loaded.spare else loaded
    selection = _by_name(loaded, request)
    content, given, source = loaded.content, selection.named_matrix, loaded.name
    known = MatrixColumns(len(trained.features)) if isinstance(trained, Roles) else trained
    own, options = _options_of_each(content, given, options, source)
    for table in (each for each in (content, given) if isinstance(each, Table)):
        if trained:
            selection.add_table(table, matching_roles(table, selection, trained))
        else:
            chosen = options if table is given else own
            selection.add_table(table, _training_roles(table, selection, chosen))
    if isinstance(content, SparseRows):
        if given is not None:
            raise SvmError(
                f"the features are given twice: by name, and by the columns of {source}",
                help="give each further array with --data NAME=FILE, and the table without a name",
            )
        if known and not request.takes_gram:
            check_base(content.matrix, known, source)
        known = known or columns_of(content.matrix, request.takes_gram, source)
        selection.add_sparse_rows(content, known)
    if selection.matrix is not None:
        known = known or MatrixColumns(selection.width)
        if options.features or options.drop:
            known = replace(known, kept=tuple(choose_features(known.names(), options, source)))
        selection.narrow(known)
    check_lengths(selection)
    return selection


def _options_of_each(
    content: object, given: object, options: DataOptions, source: str
) -> tuple[DataOptions, DataOptions]:
    """Give the options for the source's own table, and those for features that are `given` by name.
    `--features` chooses among the features, and `--drop` may name a column of either."""
    if given is None or not isinstance(content, Table):
        return options, options
    names = given.names if isinstance(given, Table) else ()
    own = [ref for ref in options.drop if find_name(str(ref), content.names, source) is not None]
    rest = [r for r in options.drop if r not in own or find_name(str(r), names, source) is not None]
    return replace(options, features=(), drop=own), replace(options, drop=rest)


def _training_roles(table: Table, selection: Selection, options: DataOptions) -> Roles:
    """Choose the roles of a training table. If the features are given by name, their table gives
    nothing else, and the source's own table gives only the label and the vectors."""
    request, source, given = selection.request, selection.source, selection.named_matrix
    if request.matrix and table is given:
        only, unlabelled = Request((request.matrix,)), replace(options, label=None)
        return assign_roles(table, only, unlabelled, source, labelled=False)
    if given is not None:
        request = replace(request, arrays=tuple(w for w in request.arrays if len(w.axes) == 1))
    return assign_roles(table, request, options, source, selection.label is None)


def _keep_gram_columns(selection: Selection, kept: np.ndarray) -> None:
    """Keep only the columns of a Gram matrix whose rows were kept."""
    origin = selection.origin
    if isinstance(origin, Roles):
        selection.origin = replace(origin, features=tuple(compress(origin.features, kept)))
        selection.columns = tuple(compress(selection.columns, kept))
    elif origin and selection.matrix is not None:
        selection.origin = replace(origin, kept=tuple(compress(origin.used, kept)))
        selection.matrix = selection.matrix[:, kept]


def _as_declared(loaded: Loaded, request: Request, is_new: bool) -> Loaded:
    """Give a file's spare arrays the names that the model declares, where that is plain.

    An archive's Y is y, unless the archive or the model has both. A LIBSVM file's queries are the
    model's only vector of categories. In new data, a file's only array is the features.
    """
    arrays, notes, free = dict(loaded.arrays), loaded.notes, loaded.spare - {*request.names}
    queries = [wanted for wanted in request.per_row if wanted.categories]
    takers = queries if loaded.content else [request.matrix] if is_new else []
    for wanted in request.arrays:
        name, takes_any = wanted.name, takers == [wanted] and len(loaded.spare) == 1
        alike = [key for key in free if takes_any or key.casefold() == name.casefold()]
        if name not in arrays and len(alike) == 1 and alike[0] in arrays:
            arrays[name] = arrays.pop(alike[0])
            notes += (f"took {alike[0]} as {name}",)
    return replace(loaded, arrays=arrays, notes=notes)


def _by_name(loaded: Loaded, request: Request) -> Selection:
    """Start a selection with the arrays that were given by name, except a table of features."""
    unused = [name for name in loaded.arrays if name not in request.names]
    notes = loaded.notes + left_out(unused, "that the model does not declare", "array")
    selection = Selection(loaded, request, rows=loaded.rows, notes=notes)
    for wanted in request.arrays:
        if (value := loaded.arrays.get(wanted.name)) is None:
            continue
        if wanted is request.matrix:
            selection.matrix = None if isinstance(value, Table) else as_numbers(value, wanted)
            continue
        if isinstance(value, Table) and len(value.columns) > 1:
            _check_same_order(value, wanted.name, loaded.content or selection.named_matrix)
            index = identifiers(value)[: len(value.columns) - 1]
            selection.notes += left_out((column.name for column in index), f"of {wanted.name}")
            value = value.without(index)
        if wanted is request.label:
            selection.label = as_column(value, wanted)
        elif wanted.categories:
            found = selection.vectors if wanted.axes[0] == request.row_axis else selection.groups
            found[wanted.name] = as_column(value, wanted)
        else:
            selection.others[wanted.name] = as_numbers(value, wanted)
    return selection


def _check_same_order(table: Table, name: str, features: object) -> None:
    """Refuse two tables with the same identifiers in different orders. Rows go by position."""
    if isinstance(features, Table):
        for ours, theirs in product(identifiers(table), identifiers(features)):
            first, second = ours.values.tolist(), theirs.values.tolist()
            if ours.named and first != second and set(first) == set(second):
                raise SvmError(
                    f"{name} has the features' rows in another order, by its {ours.title}",
                    help="sort both by that column: rows are matched by position",
                )


def _check_names(loaded: Loaded, request: Request, options: DataOptions) -> None:
    """Refuse an array, a `--column` or a `--label` that the model or the source has no use for."""
    for name in loaded.arrays:
        if name not in request.names and name not in loaded.spare:
            fix = suggest(name, request.names, "data names")
            raise SvmError(f"the model declares no data named {quoted(name)}", help=fix)
    columns = {name: key for name, key in options.columns.items() if name not in loaded.renamed}
    for name, key in columns.items():
        if loaded.spare:
            fix = suggest(key, loaded.arrays, "arrays")
            raise SvmError(f"--column: {loaded.name} has no array {quoted(key)}", help=fix)
        if name not in (vectors := [wanted.name for wanted in request.per_row]):
            raise SvmError(
                f"--column: the model has no further vector {quoted(name)} with a value a row",
                help="name the label column with --label"
                if name == request.target
                else suggest(name, vectors, "such vectors"),
            )
    if columns or options.label is not None:
        _table(loaded, request)


def _table(loaded: Loaded, request: Request) -> Table:
    """Give the source's table, for an option that chooses columns. Refuse a source with none."""
    if isinstance(loaded.content, Table):
        return loaded.content
    raise SvmError(
        f"--label and --column choose a table's columns, but {loaded.name} is not a table",
        help=f"name its array of labels with --column {request.target}=KEY"
        if loaded.spare and request.target and not loaded.content
        else "leave the option out",
    )


def _check_complete(selection: Selection) -> None:
    """Refuse a selection that lacks data which the model needs, or that has none of the source."""
    loaded, request, matrix = selection.loaded, selection.request, selection.request.matrix
    is_needed = matrix and loaded.content and not matrix.optional
    if not selection.width and (is_needed or selection.matrix is not None):
        raise SvmError(
            f"{loaded.name} has no columns left to use as features",
            help="it needs a column beside the label, separated by commas, semicolons, "
            "tabs or spaces, and not left out by --drop",
        )
    if absent := [w for w in request.arrays if not (w.optional or selection.has(w))]:
        name = absent[0].name
        fix = f"give it with --data {name}=FILE"
        if not loaded.content and not loaded.arrays:
            fix = "give a file or a sample with --data, or arrays by name in Python"
        elif not loaded.content:
            fix = f"{loaded.name} has only {listing(map(quoted, loaded.arrays))}"
            if loaded.spare:
                fix += f"; choose with --column {name}=KEY, or add a file with --data {name}=FILE"
        elif absent[0] in request.per_row and isinstance(loaded.content, Table):
            fix += f", or name its column with --column {name}=COLUMN"
        raise SvmError(f"the model needs data for {listing(w.name for w in absent)}", help=fix)
    if loaded.content and not any(map(selection.has, request.arrays)):
        raise SvmError(
            f"the model takes nothing from {loaded.name}",
            help="leave out --data, or name the columns as the model names its data",
        )
