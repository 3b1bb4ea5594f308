"""Judging what a column holds: identifiers, classes, measurements or sentences.

An identifier must not be learnt from. In a file that is sorted by class, a serial number predicts
perfectly and means nothing.
"""

import re
from collections.abc import Sequence

import numpy as np

from svmdsl.data.cells import SENTENCE, folded, number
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
_RANGE = re.compile(r"\d{1,3}-\d{1,3}|[<>]=?\d+|\d+\+|'?(\(.+[-,].+\]|\[.+[-,].+\))'?")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(rf"(\d+\W*{_MONTH}|{_MONTH}\W*\d)[\d\W]*", re.IGNORECASE)
_FORMATTED_NUMBER = re.compile(r"\W*\d[\d\W]*(T[\d\W]+Z?)?|[-+]?\d+([.,]\d+ ?| )[^\W\d]{1,3}")
_MARKED = re.compile(r"[^\w<>=]*?([-+]?\d+(\.\d+)?)[^\w+]*")
"""A number among punctuation, but not a range such as <5 or 3+."""


def is_index(table: Table, k: int) -> bool:
    """Whether column k is named `id`, is the unnamed index of pandas and R, or is blank."""
    column = table.columns[k]
    if column.named:
        return bool(_INDEX.fullmatch(folded(column.name)))
    if k == 0 and table.has_header:
        return len(set(column.values.tolist())) > 2 or len(column.values) <= 2
    return bool(column.missing().all())


def is_identifier(table: Table, k: int) -> bool:
    """Whether column k is an index, or has both the name and the values of an identifier."""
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


def identifiers(table: Table) -> list[Column]:
    return [column for k, column in enumerate(table.columns) if is_identifier(table, k)]


def may_be_identifier(column: Column) -> bool:
    """Whether a column with no name holds whole numbers that seldom repeat."""
    head = column.values[:_HEAD]
    whole = not column.named and head.dtype.kind in "iu"
    return whole and len(head) >= _FEW_VALUES and len(np.unique(head)) > 0.9 * len(head)


def could_be_classes(column: Column) -> bool:
    """Whether a column holds declared categories, just two numbers, or words that are not
    measurements with a fault among them."""
    if column.categorical:
        return not column.missing().all()
    if not column.is_text:
        head = column.values[:100]
        return len(np.unique(head[head == head])) <= 2 and len(column.factors[0]) == 2
    words = column.words
    few = len(words) - len(marked_numbers(words)) <= 3
    return bool(words) and (few or not is_mostly_numeric(column))


def has_few_values(column: Column) -> bool:
    """Whether a column holds text, two numbers, or a few whole numbers that repeat."""
    if column.is_text or len(values := column.factors[0]) <= 2:
        return True
    few = len(values) <= min(_FEW_VALUES, len(column.values) / 2)
    return few and bool((values == np.round(values)).all())


def holds_sentences(column: Column) -> bool:
    """Whether most of a column's first cells are sentences that differ from each other."""
    cells = column.values[:100].tolist()
    return 2 * sum(bool(SENTENCE.search(str(cell))) for cell in set(cells)) > len(cells) > 4


def is_mostly_numeric(column: Column) -> bool:
    """Whether at least half of a text column's cells are numbers, dates or amounts."""
    return bool(np.nanmean(column.mapped(_is_numeric)) >= 1 / 2)


def _is_numeric(word: str) -> bool:
    """Whether a word is a number, or a date or an amount, which must not become a category."""
    formatted = _FORMATTED_NUMBER.fullmatch(word) and not _RANGE.fullmatch(word)
    return bool(formatted or _DATE.fullmatch(word)) or number(word) is not None


def marked_numbers(words: Sequence[str]) -> dict[str, str]:
    """Map words such as 1.0* or the accountant's (1) to their plain numbers among the words."""
    plain = {number(word): word for word in words}
    found = (_MARKED.fullmatch(word) for word in words if number(word) is None)
    return {each[0]: plain[number(each[1])] for each in found if each and number(each[1]) in plain}
