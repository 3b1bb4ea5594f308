"""Finding the training data's columns in a table of test or new data."""

from collections.abc import Sequence
from dataclasses import replace

from svmdsl.data.cells import find_name, folded, spelling
from svmdsl.data.kinds import is_index
from svmdsl.data.loaded import Table
from svmdsl.data.readers.layout import unsure_header
from svmdsl.data.roles import LABEL_NAMES, MatrixColumns, Roles, assign_roles
from svmdsl.data.selection import Selection
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted


def check_first_row(table: Table, trained: Roles, words: Sequence[str], source: str) -> None:
    """Refuse a first row that may be misjudged, since that would shift every prediction. `words`
    are the training data's classes and categories."""
    if table.has_header and not trained.has_header:
        if {*map(folded, table.names)} & {*map(folded, words)}:
            raise unsure_header(source, "the first row", table.names)
    elif trained.has_header and not table.has_header:
        cells = [spelling(cell) for column in table.columns for cell in column.values[:1]]
        if {folded(trained.names[k]) for k in trained.features} <= {*map(folded, cells)}:
            raise unsure_header(source, "the first row", cells)


def matching_roles(table: Table, selection: Selection, trained: Roles | MatrixColumns) -> Roles:
    """Find the columns of a table that match the training data's."""
    given = selection.named_matrix
    if given is not None and table is not given:
        # The table stands beside the features. If only one column is left over, it is the label.
        found = _roles_by_name(table, selection)
        roles = _with_named_vectors(replace(found, features=()), selection)
        rest = [k for k in found.features if k not in roles.vectors.values()]
        return replace(roles, label=rest[0]) if roles.label is None and len(rest) == 1 else roles
    if table.has_header != (isinstance(trained, Roles) and trained.has_header):
        selection.notes += ("matched columns to the training data's by position",)
    if isinstance(trained, Roles):
        return _with_named_vectors(_same_roles(table, trained, selection), selection)
    return _with_named_vectors(_roles_for_matrix(table, trained, selection), selection)


def _with_named_vectors(roles: Roles, selection: Selection) -> Roles:
    """Add the columns named as the label or the vectors that training took from other files."""
    request = selection.request
    for wanted in filter(None, (request.label, *request.per_row)):
        k = find_name(wanted.name, roles.names, selection.source)
        if k is not None and k not in roles.used:
            if wanted is not request.label:
                roles = replace(roles, vectors={wanted.name: k, **roles.vectors})
            elif roles.label is None:
                roles = replace(roles, label=k)
    return roles


def _roles_for_matrix(table: Table, trained: MatrixColumns, selection: Selection) -> Roles:
    """Find the features in a table by their number, since training had no column names."""
    names, source, labelled = table.names, selection.source, selection.named_matrix is None
    roles = _roles_by_name(table, selection)
    if not labelled and len(names) == trained.width:
        roles = replace(roles, features=tuple(range(len(names))), label=None)
    if len(roles.features) > trained.width:
        roles = assign_roles(table, selection.request, DataOptions(), source, labelled)
    if len(roles.features) != trained.width:
        others = [name for k, name in enumerate(names) if k not in roles.features]
        beside = f" beside {listing(map(quoted, others))}" if others else ""
        raise trained.mismatch(f"{source} has {count(len(roles.features), 'feature')}{beside}")
    return replace(roles, features=tuple(roles.features[k] for k in trained.used))


def _roles_by_name(table: Table, selection: Selection) -> Roles:
    """Take every column as a feature, except an index and one with a label's name."""
    keys = [folded(name) for name in table.names]
    known = {*LABEL_NAMES, folded(selection.request.target or "y")}
    labels = [k for k, key in enumerate(keys) if key in known and not (key == "y" and "x" in keys)]
    label = labels[0] if len(labels) == 1 else None
    features = [k for k in range(len(keys)) if k != label and not is_index(table, k)]
    return Roles(table.names, table.has_header, tuple(features), label)


def _same_roles(table: Table, trained: Roles, selection: Selection) -> Roles:
    """Find the training columns in new data: by name where both have names, else by position."""
    names, source = table.names, selection.source
    places: dict[int | None, int | None]
    if table.has_header and trained.has_header:
        exact = {name: k for k, name in enumerate(names)} if len(set(names)) == len(names) else {}
        used = ((k, trained.names[k]) for k in trained.used)
        places = {k: exact[n] if n in exact else find_name(n, names, source) for k, n in used}
    else:
        places = {k: at for at, k in enumerate(_positions(trained, len(names), selection))}
    if absent := [trained.names[k] for k in trained.features if places[k] is None]:
        raise SvmError(
            f"{source} lacks {count(len(absent), 'column')} of the training data: "
            f"{listing(map(quoted, absent))}",
            help=f"its columns are {listing(names, 12)}",
        )
    features = tuple(at for k in trained.features if (at := places[k]) is not None)
    vectors = {name: at for name, k in trained.vectors.items() if (at := places.get(k)) is not None}
    return Roles(names, table.has_header, features, places.get(trained.label), vectors)


def _positions(trained: Roles, width: int, selection: Selection) -> Sequence[int]:
    """List the training columns in a table of this width: all, all but the label, or features.

    Where `--features` only changed the columns' order, the features fit a file's width too. They
    come first only for a table that was given by name, as the features alone.
    """
    every = range(len(trained.names))
    layouts = [every, [k for k in every if k != trained.label], trained.features]
    for layout in layouts if selection.named_matrix is None else reversed(layouts):
        if len(layout) == width:
            return layout
    raise SvmError(
        f"{selection.source} has {count(width, 'column')}, but the training data had {len(every)}, "
        f"with {count(len(trained.features), 'feature')} among them",
        help="give the same columns in the same order, with or without the label",
    )
