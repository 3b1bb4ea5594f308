"""Phrases that the messages share."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any

_LONGEST_WORD = 60
"""Comparing two words costs the square of their length, so longer ones are cut."""

_as_keywords = ContextVar("as_keywords", default=False)


def count(number: int, noun: str) -> str:
    """Write a number with its noun, as in 1 row or 3 classes."""
    if number != 1 and noun.endswith("ry"):
        return f"{number} {noun[:-1]}ies"
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending}"


class Counted(str):
    """A note that counts rows or cells, and that can be added to the same note on other rows."""

    number: int
    phrase: tuple[str, str, str]
    """The words before the count, its noun, and the words after it."""
    detail: str

    @classmethod
    def of(cls, before: str, number: int, noun: str, after: str, detail: str = "") -> "Counted":
        """Make the note. Any `detail` ends it, and is lost when the note is added up."""
        note = cls(f"{before}{count(number, noun)}{after}{detail}")
        note.number, note.phrase, note.detail = int(number), (before, noun, after), detail
        return note

    def __radd__(self, prefix: str) -> "Counted":
        before, noun, after = self.phrase
        return Counted.of(prefix + before, self.number, noun, after, self.detail)


def added_up(notes: Iterable[str]) -> tuple[str, ...]:
    """Give each different note once, with the counts of like notes added."""
    found: dict[object, Any] = {}
    for note in notes:
        if isinstance(note, Counted):
            before, noun, after = note.phrase
            earlier = found[note.phrase].number if note.phrase in found else 0
            found[note.phrase] = Counted.of(before, earlier + note.number, noun, after)
        else:
            found[note] = note
    return tuple(found.values())


def listing(items: Iterable[object], most: int = 8) -> str:
    """List the first `most` items with commas, and count the rest."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def joined(words: Iterable[str]) -> str:
    """List all the words, as in a, b and c."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def short_numbers(values: Iterable[float]) -> dict[float, str]:
    """Give each value a short text that tells it from the others.

    A whole number, or one of at most six digits, is written in full. The rest get four digits, or
    as many more as it takes for all the texts to differ.
    """
    distinct = [value + 0.0 for value in dict.fromkeys(values)]
    whole = {v: f"{v:.15g}" for v in distinct if float(f"{v:.6g}") == v or v.is_integer()}
    for digits in range(4, 18):
        texts = {v: f"{v:.{digits}g}" for v in distinct} | (whole if digits <= 15 else {})
        if len(set(texts.values())) == len(distinct):
            break
    return texts


def quoted(value: object) -> str:
    """Quote a user's text, cut short and with its control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """Find the candidate most like `word`, ignoring case, or None if none is close."""
    folded = {_folded(each): each for each in candidates}
    matches = get_close_matches(_folded(word), folded, n=1, cutoff=0.65)
    return folded[matches[0]] if matches else None


def suggest(word: object, known: Iterable[str], noun: str) -> str:
    """Write the help for an unknown name: the nearest known one, or else a list of them."""
    names = list(known)
    if near := closest(str(word), names):
        return f"did you mean {quoted(near)}?"
    return f"the {noun} are {listing(names, 12)}" if names else f"there are no {noun}"


def advice(command_line: str, python: str) -> str:
    """Choose the advice that names flags, or inside `in_python` the advice that names keywords."""
    return python if _as_keywords.get() else command_line


@contextmanager
def in_python() -> Iterator[None]:
    """Make `advice` speak of Python's keywords inside the block."""
    token = _as_keywords.set(True)
    try:
        yield
    finally:
        _as_keywords.reset(token)


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word[:_LONGEST_WORD]).casefold()


def restricted_to(landmarks: int) -> str:
    """Say what the optimum of a fit with landmarks is."""
    return f"the optimum is that of the model restricted to {count(landmarks, 'landmark')}"


def titled(model: str, kernel: str | None) -> str:
    """Write a model's name, followed by the name of any kernel that it was given."""
    return f"{model} ({kernel})" if kernel else model
