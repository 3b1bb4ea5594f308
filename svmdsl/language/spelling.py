"""Finding the word that the user meant."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_WORD = 60


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate most like `word`, ignoring case, if any is much like it."""
    folded = {_fold(each): each for each in candidates}
    matches = get_close_matches(_fold(word), folded, n=1, cutoff=0.65)
    return folded[matches[0]] if matches else None


def _fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word[:_LONGEST_WORD]).casefold()
