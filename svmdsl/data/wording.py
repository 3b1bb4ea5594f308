"""Phrases that the messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending}"


def listing(items: Iterable[object], most: int = 8) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def quoted(value: object) -> str:
    """A user's text in quotes, cut short and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def suggest(word: object, known: Iterable[str], noun: str) -> str:
    """The known name nearest to `word`, or else the list of them."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(str(word).casefold(), folded, n=1)
    if near:
        return f"did you mean {quoted(folded[near[0]])}?"
    return f"the {noun} are {listing(names, 12)}" if names else f"there are no {noun}"
