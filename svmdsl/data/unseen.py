"""Rows to predict. Their labels never decide which rows stay, and never stop a prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.data.binding import MatrixColumns
from svmdsl.data.cells import number, rounded, spelling
from svmdsl.data.labels import Classes, distinct, in_classes
from svmdsl.data.loaded import Column
from svmdsl.data.notes import Note
from svmdsl.data.request import Wanted
from svmdsl.data.roles import Roles
from svmdsl.data.schema import Dataset, Schema
from svmdsl.data.selection import keep_complete
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions
from svmdsl.wording import count, listing, quoted


@dataclass(frozen=True, eq=False, kw_only=True)
class Unseen(Dataset):
    """The rows that can be predicted, among the source's `size`, with the labels as they came."""

    rows: np.ndarray
    size: int
    label: Column | None
    scorable: Dataset | None = None
    """The rows that also have everything else that a score reads."""


def read_unseen(trained: Schema, width: int, source: Any, options: DataOptions) -> Unseen:
    """`width` is the number of features that the decision takes. `options` say how to read."""
    schema = _for_decision(trained, width)
    selection = schema.select(source, options)
    label, rows, scored = selection.label, selection.row_numbers, schema.request.scored
    whole = replace(selection, label=None, predicting=True)
    needed = replace(
        whole,
        vectors={name: each for name, each in whole.vectors.items() if name not in scored},
        others={name: each for name, each in whole.others.items() if name not in scored},
    )
    complete = keep_complete(needed, options.drop_missing, options.fill_missing)
    if label and complete.size < selection.size:
        label = label.take(np.isin(rows, complete.row_numbers))
    found, scorable = replace(schema.build(complete), rows=complete.row_numbers), None
    if scored:
        try:
            scorable = schema.build(keep_complete(whole, True, options.fill_missing))
        except SvmError as error:
            found = replace(
                found, remarks=(*found.remarks, Note(f"did not score: {error.message}"))
            )
    return Unseen(**vars(found), size=int(rows[-1]), label=label, scorable=scorable)


def _for_decision(trained: Schema, width: int) -> Schema:
    """The schema without the arrays that only training needs. A model that read no features takes a
    matrix."""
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
    if coding and rounded(present.values):  # so one class may pass for another
        codes[:] = np.nan
    if coding and only:
        codes[~in_classes(label, only)] = np.nan
    odd = there & ~np.isfinite(codes)
    if odd.any():
        codes[odd] = np.nan
        names = listing(quoted(spelling(value)) for value in distinct(label.values[odd])[0])
        kind = "one of the fit's classes" if coding else "a number"
        notes.append(f"did not score {count(odd.sum(), 'row')} whose label is not {kind}: {names}")
    return codes, notes
