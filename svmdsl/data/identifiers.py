"""Columns that name the rows, and must not be learnt from.

In a file that is sorted by class, a serial number predicts perfectly and means nothing.
"""

from __future__ import annotations

import re

import numpy as np

from svmdsl.data.cells import folded
from svmdsl.data.loaded import Column, Table

_INDEX = re.compile(r"id|rownames|unnamed:0(\.\d+)?")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z]{2})(?=Id)")
_IDENTIFIER = re.compile(
    r"(.+ )?(id|uuid|guid)( \d+| no| number)?|id .+|index|idx|row|level 0|(s|sr|sl) ?no|serial"
    r"|(user|patient|customer|client|passenger|subject|student|employee|sample|record|row|case"
    r"|serial) ?(id|no|num|number|index)"
)
_FEW_VALUES = 20
"""A `store_id` with so few values can be a real feature. With more, its size means nothing."""
_HEAD = 10_000
"""Enough rows to tell whether values repeat."""


def is_index(table: Table, k: int) -> bool:
    """An `id` column, the unnamed index that pandas and R write, or a gap in the table."""
    column = table.columns[k]
    if column.named:
        return bool(_INDEX.fullmatch(folded(column.name)))
    if k == 0 and table.has_header:
        return len(set(column.values.tolist())) > 2 or len(column.values) <= 2
    return bool(column.missing().all())


def is_identifier(table: Table, k: int) -> bool:
    """An index, or a column whose name and values are both an identifier's."""
    column = table.columns[k]
    if is_index(table, k):
        return True
    if not _IDENTIFIER.fullmatch(_WORD_BREAK.sub(" ", column.name).strip().casefold()):
        return False
    values = column.present()
    size = len(set(values.tolist()))
    mostly_distinct = size > max(2, len(values) / 2)
    if column.is_text or column.categorical:
        return mostly_distinct
    return (mostly_distinct or size > _FEW_VALUES) and bool((values == np.round(values)).all())


def may_be_identifier(column: Column) -> bool:
    """Whole numbers that seldom repeat, with no name to go by."""
    head = column.values[:_HEAD]
    whole = not column.named and head.dtype.kind in "iu"
    return whole and len(head) >= _FEW_VALUES and len(np.unique(head)) > 0.9 * len(head)
