"""Rows to predict. Their labels never decide which rows stay, and never stop a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data.cells import as_text, find_chosen, rounded
from svmdsl.data.labels import Classes, in_classes
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.outliers import code_outliers
from svmdsl.data.request import Wanted
from svmdsl.data.roles import MatrixColumns, Roles
from svmdsl.data.schema import Dataset, Schema
from svmdsl.data.selection import keep_complete
from svmdsl.errors import SvmError
from svmdsl.options import ColumnRef, DataOptions
from svmdsl.wording import Counted, listing, quoted


@dataclass(frozen=True, eq=False, kw_only=True)
class Unseen(Dataset):
    """The rows that can be predicted, with the labels as they came."""

    rows: np.ndarray
    last: int
    """The number of the source's last row, which may be one that cannot be predicted."""
    label: Column | None
    scorable: Dataset | None = None
    """The rows that also have everything else that a score reads."""


def read_unseen(trained: Schema, width: int, source: Any, options: DataOptions) -> Unseen:
    """Read rows to predict, for a decision that takes `width` features."""
    schema = _for_decision(trained, width)
    whole = schema.select(source, options)
    if schema.request.target is None:
        code_outliers(whole, options)
    elif options.positive != trained.options.positive:
        raise SvmError("--positive names the normal class among outliers, and this fit finds none")
    label, rows, scored = whole.label, whole.row_numbers, schema.request.scored
    whole.label, whole.predicting = None, True
    vectors = {name: each for name, each in whole.vectors.items() if name not in scored}
    others = {name: each for name, each in whole.others.items() if name not in scored}
    needed = replace(whole, vectors=vectors, others=others, rows=rows)
    keep_complete(needed, options.drop_missing, options.fill_missing)
    if label and needed.size < len(rows):
        label = label.take(np.isin(rows, needed.row_numbers))
    found = Unseen(**vars(schema.build(needed)), last=int(rows[-1]), label=label)
    if not scored:
        return found
    try:
        keep_complete(whole, True, options.fill_missing)
        return replace(found, scorable=schema.build(whole))
    except SvmError as error:
        return replace(found, notes=(*found.notes, f"did not score: {error.message}"))


def kept_cells(loaded: Loaded, chosen: Sequence[ColumnRef], size: int) -> dict[str, list[str]]:
    """Give the text of the chosen columns, by their names, for each of the source's `size` rows."""
    if not isinstance(table := getattr(loaded, "content", None), Table):
        name = getattr(loaded, "name", "the data")
        raise SvmError(f"--keep chooses a table's columns, but {name} is not a table")
    found = {}
    for column in (
        table.columns[find_chosen(e, table.names, "--keep", loaded.name)] for e in chosen
    ):
        cells = np.full(size, "", dtype=object)
        cells[table.rows - 1] = [
            *map(as_text, column.values if column.text is None else column.text)
        ]
        found[column.name] = cells.tolist()
    return found


def _for_decision(trained: Schema, width: int) -> Schema:
    """Leave out of the schema the arrays that only training needs. A model that read no features
    takes a matrix."""
    request, origin = trained.request, trained.origin
    matrix = request.matrix or Wanted("X", ("n", "d"))
    further = [w for w in request.others if w.name in (*request.arguments, *request.scored)]
    if isinstance(origin, Roles):
        vectors = {w.name: origin.vectors[w.name] for w in further if w.name in origin.vectors}
        origin = replace(origin, vectors=vectors) if origin.features else None
    if origin is None or request.matrix is None:
        origin = MatrixColumns(width)
    arrays = (matrix, *([request.label] if request.label else []), *further)
    return replace(trained, request=replace(request, arrays=arrays), origin=origin)


def label_codes(
    label: Column, coding: Classes | None, only: Sequence[object]
) -> tuple[np.ndarray, list[str]]:
    """Give each row's code, or its value with no `coding`. A row that cannot be scored gets NaN,
    and a note says why. `only` are the classes that training kept, if it did not keep all."""
    codes = label.mapped(coding.code) if coding else label.numbers()
    known, gaps, notes = np.isfinite(codes), label.missing(), list[str]()
    if gaps.any():
        notes.append(Counted.of("did not score ", gaps.sum(), "row", " with no label"))
    if coding and rounded(label.values):  # One class may then pass for another.
        known[:] = False
    if coding and only:
        known &= in_classes(label, only)
    if (odd := ~known & ~gaps).any():
        names = listing(map(quoted, label.take(odd).words))
        kind = "one of the fit's classes" if coding else "a number"
        why = f" whose label is not {kind}"
        notes.append(Counted.of("did not score ", odd.sum(), "row", why, f": {names}"))
    return np.where(known, codes, np.nan), notes
