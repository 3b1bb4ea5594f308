"""Rows to predict. Their labels never decide which rows stay, and never stop a prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data.arrays import Array
from svmdsl.data.binding import MatrixColumns, bind_new
from svmdsl.data.cells import column_of, folded, number, spelling
from svmdsl.data.labels import Classes, distinct, in_classes
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.request import DataOptions, Request, Wanted
from svmdsl.data.roles import Roles, find_column
from svmdsl.data.schema import Schema
from svmdsl.data.selection import Selection, keep_complete
from svmdsl.errors import SvmError
from svmdsl.wording import count, listing, quoted


@dataclass(frozen=True, eq=False)
class Unseen:
    """`points` are prepared, and `rows` are their numbers, from 1, among the source's `size`."""

    name: str
    points: Array
    rows: np.ndarray
    size: int
    label: Column | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def read_unseen(trained: Schema, width: int, source: Any, options: DataOptions) -> Unseen:
    """`width` is the number of features that the decision takes. `options` say how to read."""
    schema = _features_and_label(trained, width)
    loaded = _lone_array_as_features(schema.load(source, options), schema.request)
    if isinstance(loaded.content, Table) and options.header is None:
        _check_first_row(loaded.content, schema, loaded.name)
    selection = _bound(loaded, schema, options)
    label, size = selection.label, int(selection.row_numbers[-1])
    try:
        complete = keep_complete(replace(selection, label=None), options.drop_missing)
        if complete.size < selection.size:
            label = label and label.take(np.isin(selection.row_numbers, complete.row_numbers))
            complete = replace(complete, columns=tuple(map(_read_again, complete.columns)))
        dataset = schema.build(complete)
    except SvmError as error:
        raise SvmError(error.message, help=_for_new_rows(error.help)) from None
    assert dataset.features is not None
    points, rows = dataset.arrays[dataset.features], complete.row_numbers
    return Unseen(dataset.name, points, rows, size, label, dataset.notes, dataset.warnings)


def _features_and_label(trained: Schema, width: int) -> Schema:
    """Without the arrays that only training needs. A model that read no features takes a grid."""
    request, origin = trained.request, trained.origin
    matrix = request.matrix or Wanted("X", ("n", "d"))
    if isinstance(origin, Roles):
        origin = replace(origin, vectors={}) if origin.features else None
    if origin is None or request.matrix is None:
        origin = MatrixColumns(width)
    arrays = (matrix, *([request.label] if request.label else []))
    return replace(trained, request=replace(request, arrays=arrays), origin=origin)


def _lone_array_as_features(loaded: Loaded, request: Request) -> Loaded:
    """An .npy file has no key to go by."""
    assert request.matrix is not None
    name = request.matrix.name
    if loaded.content is not None or name in loaded.arrays or len(loaded.spare) != 1:
        return loaded
    arrays = {name if key in loaded.spare else key: each for key, each in loaded.arrays.items()}
    return replace(loaded, arrays=arrays)


def _check_first_row(table: Table, schema: Schema, source: str) -> None:
    """A header taken for a row, or a row for a header, would shift every prediction."""
    origin = schema.origin
    if not isinstance(origin, Roles) or table.has_header == origin.has_header:
        return
    if table.has_header:
        cells = [column.name for column in table.columns]
        known = [word for each in schema.columns for word in each.categories]
        mistaken = bool({*map(folded, cells)} & {*map(folded, [*known, *schema.classes])})
    else:
        cells = [spelling(cell) for column in table.columns for cell in column.values[:1]]
        mistaken = {folded(origin.names[k]) for k in origin.features} <= {*map(folded, cells)}
    if mistaken:
        raise SvmError(
            f"{source}: cannot tell whether the first row is a header or data: "
            f"{listing(map(quoted, cells))}",
            help="say which with --header or --no-header",
        )


def _bound(loaded: Loaded, schema: Schema, options: DataOptions) -> Selection:
    table, request, origin = loaded.content, schema.request, schema.origin
    if options.label is None:
        selection = bind_new(loaded, request, origin)
        if selection.label is None and isinstance(table, Table) and request.target:
            # Training took its labels from an array, so no column has that role yet.
            used = set(selection.columns)
            free = (c for c in table.columns if c not in used)
            label = next((c for c in free if folded(c.name) == folded(request.target)), None)
            return _bound(loaded, schema, DataOptions(label.name)) if label else selection
        return selection
    if not isinstance(table, Table):
        raise SvmError(
            f"--label chooses a table's column, but {loaded.name} is not a table",
            help=f"name its array of labels with --column {request.target}=KEY"
            if loaded.spare and request.target
            else "leave the option out",
        )
    k = find_column(options.label, [c.name for c in table.columns], "--label", loaded.name)
    rest = replace(table, columns=table.columns[:k] + table.columns[k + 1 :])
    try:
        selection = bind_new(replace(loaded, content=rest), request, origin)
    except SvmError as error:
        raise SvmError(f"without its --label, {error.message}", help=error.help) from None
    return replace(selection, label=table.columns[k])


def _read_again(column: Column) -> Column:
    """True and False are words while there is a gap among them."""
    if column.is_text and set(column.values) <= {"True", "False"}:
        return replace(column, values=column_of(None, 0, column.values).values)
    return column


def _for_new_rows(advice: str | None) -> str | None:
    """Training's advice, less that of leaving out a column, which the fit needs."""
    if advice and "--drop-missing" in advice:
        return "fill them in; or svmdsl predict --drop-missing gives such rows empty cells"
    return advice and advice.partition("; or leave")[0].partition(", or leave")[0]


def label_codes(
    label: Column, coding: Classes | None, only: Sequence[object]
) -> tuple[np.ndarray, list[str]]:
    """Each row's code, or its value with no `coding`; NaN where there is none; and the reasons.

    `only` are the classes that training kept, if it did not keep all.
    """
    codes, there, notes = np.full(len(label.values), np.nan), ~label.missing(), []
    if not there.all():
        notes.append(f"did not score {count((~there).sum(), 'row')} with no label")
    if not there.any():
        return codes, notes
    present = label.take(there)
    if coding is None and not label.is_text:
        codes[there] = present.values
    else:
        values, where = distinct(present.values)
        words = map(spelling, values)
        found = coding.codes(words) if coding else [number(w, label.decimal) for w in words]
        codes[there] = np.array(found, dtype=float)[where]
    if coding and only:
        codes[~in_classes(label, only)] = np.nan
    odd = there & ~np.isfinite(codes)
    if odd.any():
        codes[odd] = np.nan
        names = listing(quoted(spelling(value)) for value in distinct(label.values[odd])[0])
        kind = "one of the fit's classes" if coding else "a number"
        notes.append(f"did not score {count(odd.sum(), 'row')} whose label is not {kind}: {names}")
    return codes, notes
