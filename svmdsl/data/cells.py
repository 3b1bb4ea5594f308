"""What a cell's text means: a number, a word or a missing value."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.wording import quoted, suggest

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
)

QUOTED = "|".join(rf"{mark}(?:[^{mark}\\\n]|\\.)*{mark}" for mark in "'\"")
"""The pattern of a value as Weka quotes it, with a backslash before any quotation mark inside."""
SENTENCE = re.compile(r"(\b[^\W\d]+\b[^\w\s]* +){3}")
"""The pattern of running text: three words in a row, with more to come."""
COUNT_WORDS = (
    "a model needs numbers: count the words first, as scikit-learn's TfidfVectorizer does, "
    "and save the counts with its dump_svmlight_file"
)

_EXACT = 2**53
"""Floating point tells whole numbers apart only below this."""
_NUMBER = re.compile(
    r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII
)
_WHOLE = re.compile(r"[-+]?[0-9]{1,300}")
_PLAIN_DIGITS = str.maketrans("−–０１２３４５６７８９．＋－", "--0123456789.+-")
_SWAP_MARKS = str.maketrans(",.", ".,")
_NESTED = (np.ndarray, list, dict)


def tidy(text: str) -> str:
    """Strip a cell's padding, and give each accented letter one form."""
    return unicodedata.normalize("NFC", text).strip()


def unquoted(word: str) -> str:
    """Give the text inside a `QUOTED` word. Any other word is returned as it is."""
    if len(word) < 2 or not word[0] == word[-1] in "'\"":
        return word
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "nrt" else found[1], word[1:-1])


def number(text: str, decimal: str = ".") -> float | None:
    """Read a plain number with this decimal mark, or give None if the text is not one."""
    text = text.strip() if text.isascii() else text.strip().translate(_PLAIN_DIGITS)
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    return float(text) if _NUMBER.fullmatch(text) else None


def spelling(value: object) -> str:
    """Write a value as text, in which 1 and 1.0 are the same."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value)) if abs(float(value)) < _EXACT else str(value)
    return str(value)


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    """Give the key by which names are compared, which ignores case, spaces and a number's form."""
    value = number(text)
    if value is None:
        return "".join(unicodedata.normalize("NFKC", unquoted(text)).casefold().split()).rstrip(".")
    is_huge = _EXACT <= abs(value) < np.inf
    return str(int(Decimal(text.translate(_PLAIN_DIGITS)))) if is_huge else spelling(value)


def refuse_lookalikes(words: Iterable[str], place: str) -> None:
    """Refuse two words that are probably one word typed in two ways."""
    seen: dict[str, str] = {}
    for word in words:
        first = seen.setdefault(folded(word), word)
        if first != word:
            raise SvmError(
                f"{place} has both {quoted(first)} and {quoted(word)}, "
                "which differ only in letter case, spaces or punctuation",
                help="spell them alike if they are the same, or rename one if they are not",
            )


def is_missing(value: Any) -> bool:
    """Whether a Python object is None, NaN or pandas' NA."""
    return value is None or (value == value) is not True and (value == value) is not np.True_


def as_text(cell: Any, decimal: str = ".") -> str:
    """Write a cell of a frame or a sheet as a text file would have it.

    A duration becomes hours:minutes:seconds, which is refused as a feature just as dates are.
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"
    if isinstance(cell, _NESTED):
        return " ".join(str(cell).split())
    return "" if is_missing(cell) else spelling(cell).replace(".", decimal)


def interpreted(
    values: np.ndarray, decimal: str = ".", missing: Collection[str] = MISSING
) -> np.ndarray:
    """Give numbers if every cell is one or is missing, and otherwise tidy text."""
    if values.dtype.kind in "biuf" and values.ndim == 1:
        return values
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), "", values.astype(str))
    elif values.dtype.kind == "m":  # Python's durations have no nanoseconds.
        values = values.astype("m8[us]")
    places: dict[str, int] = {}
    texts = (as_text(cell, decimal) for cell in values.tolist())
    where = np.array([places.setdefault(text, len(places)) for text in texts], dtype=np.intp)
    words = [None if word in missing else word for word in map(tidy, places)]
    numbers = [np.nan if word is None else number(word, decimal) for word in words]
    if None not in numbers:
        floats = np.array(numbers, dtype=float)
        if not (rounded(floats) and all(w is None or _WHOLE.fullmatch(w) for w in words)):
            return floats[where]
        whole = np.array([word and int(word) for word in words])
        if whole.dtype.kind in "iu":  # and otherwise text keeps their digits
            return whole[where]
    if set(words) <= {"True", "False"}:
        return np.array([word == "True" for word in words])[where]
    return np.array(words, dtype=object)[where]


def as_integers(values: np.ndarray) -> np.ndarray:
    """Make numbers integers if all are whole, so that a file's labels come back as 1, not 1.0."""
    if values.dtype.kind != "f" or not len(values) or not float(values[0]).is_integer():
        return values
    whole = (values == np.round(values)) & (np.abs(values) < _EXACT)
    return values.astype(np.int64) if whole.all() else values


def rounded(values: np.ndarray) -> bool:
    """Whether whole numbers that differed may have become equal among these."""
    return values.dtype.kind == "f" and bool((np.abs(values.astype(float)) >= _EXACT).any())


def find_name(name: str, names: Sequence[str], source: str, noun: str = "column") -> int | None:
    """Find a column or a sheet by its exact name, or else by its `folded` name."""
    found = [k for k, other in enumerate(names) if other == name]
    if not found:
        key = folded(name)
        found = [k for k, other in enumerate(names) if folded(other) == key]
    if len(found) > 1:
        raise SvmError(
            f"{source}: {noun}s {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}",
            help="rename one of them",
        )
    return found[0] if found else None


def find_chosen(
    ref: str | int, names: Sequence[str], option: str, source: str, noun: str = "column"
) -> int:
    """Find the column or sheet that an option gives by its name, or else by its number: from 1, or
    from -1 for the last."""
    if isinstance(ref, str) and (found := find_name(ref, names, source, noun)) is not None:
        return found
    fix = suggest(ref, names, f"{noun}s")
    if re.fullmatch(r"-?\d{1,20}", str(ref).strip()):
        if 1 <= abs(place := int(ref)) <= len(names):
            return place - 1 if place > 0 else place + len(names)
        fix = f"{noun}s count from 1 to {len(names)}, or back from -1"
    raise SvmError(f"{option}: {source} has no {noun} {quoted(ref)}", help=fix)
