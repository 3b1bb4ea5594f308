"""Putting any text in a picture: as it is written, in a font that has it, and short enough."""

import os
import re
from bisect import bisect_right
from functools import cache
from itertools import accumulate

import matplotlib
from matplotlib import font_manager
from matplotlib.text import Text
from rich.cells import cell_len

_PIECE = re.compile(r"(?:\b\w{1,12}=)?[-±]?\d[\d.,]{0,20}(?:e[-+]?\d{1,3})?%?|.", re.DOTALL)
"""The smallest part that a text is cut into: a number, with any name that it is the value of, or
else one character. A part of a number would read as another number."""


def write(artist: Text, words: str, width: int, lines: int = 1) -> Text:
    """Set the text, in at most `lines` lines of `width` letters. A letter that cannot be drawn is
    spelt out, as in \\x07."""
    own = tuple(matplotlib.rcParams["font.family"])
    families = {letter: _family_with(letter, own) for letter in words}
    plain = "".join(letter if families[letter] else ascii(letter)[1:-1] for letter in words)
    others = [name for name in dict.fromkeys(families.values()) if name and name not in own]
    artist.set(text="\n".join(fitted(plain, width, lines)), parse_math=False, usetex=False)
    if others:
        artist.set(fontfamily=[*own, *others], fontweight="normal")
    return artist


def fitted(words: str, width: int, lines: int) -> list[str]:
    """Break a text into lines. If they are too many, the last is cut in the middle."""
    if cell_len(words) <= width:
        return [words]
    pieces = _PIECE.findall(words)
    if lines == 1:  # Long names often differ only at the end.
        tail = "".join(_first(pieces[::-1], width // 3)[::-1])
        return [f"{''.join(_first(pieces, width - cell_len(tail) - 1)).rstrip()}…{tail.lstrip()}"]
    most = "".join(_first(pieces, width)) or pieces[0]
    line = words[: len(most) + 1].rpartition(" ")[0] or most
    return [line, *fitted(words[len(line) :].lstrip(), width, lines - 1)]


def _first(pieces: list[str], width: int) -> list[str]:
    """Take as many of the first pieces as fit the width."""
    return pieces[: bisect_right(list(accumulate(map(cell_len, pieces))), width)]


@cache
def _family_with(letter: str, own: tuple[str, ...]) -> str | None:
    if not letter.isprintable():
        return None
    if letter.isascii():
        return own[0]
    regular = {
        font.name
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        and "Last" not in font.name  # Last Resort has a placeholder for every letter
        and os.path.isfile(font.fname)  # matplotlib's list outlives a font that is removed
    }
    for family in (*own, *sorted(regular, key=lambda name: ("Sans" not in name, name))):
        file = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if font_manager.get_font(file).get_char_index(ord(letter)):
            return family
    return None
