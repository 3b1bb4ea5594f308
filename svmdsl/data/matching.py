"""Finding the training data's columns and arrays in test or new data."""

from collections.abc import Sequence
from dataclasses import replace

from svmdsl.data.arrays import as_numbers
from svmdsl.data.binding import by_name, in_declared_case, not_a_table
from svmdsl.data.cells import find_chosen, find_name, folded, spelling
from svmdsl.data.kinds import is_index
from svmdsl.data.loaded import Loaded, SparseRows, Table
from svmdsl.data.readers.layout import unsure_header
from svmdsl.data.readers.libsvm import check_base, index_base
from svmdsl.data.request import Request
from svmdsl.data.roles import LABEL_NAMES, MatrixColumns, Origin, Roles, assign_roles
from svmdsl.data.selection import Selection, check_lengths
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted


def match(
    loaded: Loaded, request: Request, origin: Origin, options: DataOptions, words: Sequence[str]
) -> Selection:
    """Select the parts of test or new data that match the training data's. Only the features must
    be there. `words` are the training data's classes and categories."""
    loaded = _lone_array_as_features(in_declared_case(loaded, request), request)
    table, label = loaded.content, options.label
    if isinstance(table, Table) and isinstance(origin, Roles) and options.header is None:
        _check_first_row(table, origin, words, loaded.name)
    if label is None:
        return _bind(loaded, request, origin)
    if not isinstance(table, Table):
        raise not_a_table("--label chooses a table's column", loaded, request)
    k = find_chosen(label, table.names, "--label", loaded.name)
    rest = replace(table, columns=table.columns[:k] + table.columns[k + 1 :])
    try:
        selection = _bind(replace(loaded, content=rest), request, origin)
    except SvmError as error:
        raise SvmError(f"without its --label, {error.message}", help=error.help) from None
    return replace(selection, label=table.columns[k])


def _lone_array_as_features(loaded: Loaded, request: Request) -> Loaded:
    """Take an archive's only array as the features, since an .npy file has no key to go by."""
    matrix = request.matrix
    if not matrix or loaded.content or matrix.name in loaded.arrays or len(loaded.spare) != 1:
        return loaded
    arrays = {matrix.name if k in loaded.spare else k: each for k, each in loaded.arrays.items()}
    return replace(loaded, arrays=arrays)


def _check_first_row(table: Table, trained: Roles, words: Sequence[str], source: str) -> None:
    """Refuse a first row that may be misjudged, since that would shift every prediction."""
    if table.has_header == trained.has_header:
        return
    if table.has_header:
        cells = table.names
        mistaken = bool({*map(folded, cells)} & {*map(folded, words)})
    else:
        cells = tuple(spelling(cell) for column in table.columns for cell in column.values[:1])
        mistaken = {folded(trained.names[k]) for k in trained.features} <= {*map(folded, cells)}
    if mistaken:
        raise unsure_header(source, "the first row", cells)


def _bind(loaded: Loaded, request: Request, origin: Origin) -> Selection:
    """Select the features as `origin` says that training found them, and any label and vectors."""
    selection, source = by_name(loaded, request), loaded.name
    labelled = selection.named_matrix is None
    content = loaded.content if labelled else selection.named_matrix
    if request.matrix is None or content is None:
        name = request.matrix.name if request.matrix else "a data matrix"
        raise SvmError(f"{source} has no features", help=f"give them as {name}")
    if not labelled and isinstance(loaded.content, Table):
        selection.add_table(loaded.content, _roles_beside_features(loaded.content, request, source))
    if isinstance(content, Table):
        if isinstance(origin, Roles):
            roles = _same_roles(content, origin, source, labelled)
        else:
            roles = _roles_for_matrix(content, request, origin, source, labelled)
        selection.add_table(content, _with_named_vectors(roles, request, source))
        if content.has_header != (isinstance(origin, Roles) and origin.has_header):
            selection.notes += ("matched columns to the training data's by position",)
    else:
        if isinstance(origin, Roles):
            origin = MatrixColumns(len(origin.features))
        if isinstance(content, SparseRows):
            base = index_base(content.matrix)
            origin = origin or MatrixColumns(content.matrix.shape[1] - base, base)
            if not request.takes_gram:
                check_base(content.matrix, origin.base, origin.width, source)
            selection.add_sparse_rows(content, origin)
        else:
            selection.matrix = as_numbers(content, request.matrix)
        if origin:
            selection.narrow(origin)
    check_lengths(selection)
    for name in request.arguments:
        if name not in selection.further:
            raise SvmError(
                f"{loaded.name} has no {name}, which the decision takes from each row",
                help=f"give it a column, or an array, named {name}",
            )
    return selection


def _with_named_vectors(roles: Roles, request: Request, source: str) -> Roles:
    """Add the columns named as the label or the vectors that training took from other files."""
    vectors, label = dict(roles.vectors), roles.label
    for wanted in filter(None, (request.label, *request.per_row)):
        k = find_name(wanted.name, roles.names, source) if roles.has_header else None
        if k is None or k in (*roles.features, label, *vectors.values()):
            continue
        if wanted != request.label:
            vectors.setdefault(wanted.name, k)
        elif label is None:
            label = k
    return replace(roles, vectors=vectors, label=label)


def _roles_beside_features(table: Table, request: Request, source: str) -> Roles:
    """Find the label and the vectors in a table, when the features were given by name. If only one
    column is left over, that is the label."""
    found = _roles_by_name(table, request.target)
    roles = _with_named_vectors(replace(found, features=()), request, source)
    rest = [k for k in found.features if k not in roles.vectors.values()]
    return replace(roles, label=rest[0]) if roles.label is None and len(rest) == 1 else roles


def _roles_for_matrix(
    table: Table, request: Request, origin: MatrixColumns | None, source: str, labelled: bool
) -> Roles:
    """Find the features in a table by their number, since training had no column names."""
    names = table.names
    if origin and not labelled and len(names) == origin.width:
        roles = Roles(names, table.has_header, tuple(range(origin.width)))
    else:
        roles = _roles_by_name(table, request.target)
        if not origin or len(roles.features) > origin.width:
            roles = assign_roles(table, request, DataOptions(), source, labelled)
    if origin and len(roles.features) != origin.width:
        others = [name for k, name in enumerate(names) if k not in roles.features]
        beside = f" beside {listing(map(quoted, others))}" if others else ""
        raise origin.mismatch(f"{source} has {count(len(roles.features), 'feature')}{beside}")
    if origin and origin.kept:
        return replace(roles, features=tuple(roles.features[k] for k in origin.kept))
    return roles


def _roles_by_name(table: Table, target: str | None) -> Roles:
    """Take every column as a feature, except an index and one with a label's name."""
    names = table.names
    keys = [folded(name) for name in names]
    known = {*LABEL_NAMES, folded(target or "y")} - ({"y"} if "x" in keys else set())
    labels = [k for k, key in enumerate(keys) if key in known]
    label = labels[0] if len(labels) == 1 else None
    features = [k for k in range(len(names)) if k != label and not is_index(table, k)]
    return Roles(names, table.has_header, tuple(features), label)


def _same_roles(table: Table, trained: Roles, source: str, labelled: bool) -> Roles:
    """Find the training columns in new data: by name where both have names, else by position.

    Unless `labelled`, the table was given as the features alone.
    """
    names, used = table.names, {*trained.features, trained.label, *trained.vectors.values()}
    places: dict[int | None, int | None]
    if table.has_header and trained.has_header:
        exact = {name: k for k, name in enumerate(names)} if len(set(names)) == len(names) else {}
        places = {
            k: exact[name] if name in exact else find_name(name, names, source)
            for k, name in enumerate(trained.names)
            if k in used
        }
    else:
        places = {k: at for at, k in enumerate(_positions(trained, len(names), source, labelled))}
    features = [place for k in trained.features if (place := places[k]) is not None]
    if len(features) < len(trained.features):
        absent = [trained.names[k] for k in trained.features if places[k] is None]
        raise SvmError(
            f"{source} lacks {count(len(absent), 'column')} of the training data: "
            f"{listing(map(quoted, absent))}",
            help=f"its columns are {listing(names, 12)}",
        )
    vectors = {name: at for name, k in trained.vectors.items() if (at := places.get(k)) is not None}
    return Roles(names, table.has_header, tuple(features), places.get(trained.label), vectors)


def _positions(trained: Roles, width: int, source: str, labelled: bool) -> Sequence[int]:
    """List the training columns in a table of this width: all, all but the label, or features."""
    every = range(len(trained.names))
    as_filed = [every, [k for k in every if k != trained.label]]
    # Where `--features` only changed the columns' order, the features fit a file's width too.
    for layout in [*as_filed, trained.features] if labelled else [trained.features, *as_filed]:
        if len(layout) == width:
            return layout
    raise SvmError(
        f"{source} has {count(width, 'column')}, but the training data had {len(every)}, "
        f"with {count(len(trained.features), 'feature')} among them",
        help="give the same columns in the same order, with or without the label",
    )
