"""Putting any text in a picture: as it is written, in a font that has it, and short enough."""

from __future__ import annotations

import os
from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.text import Text
from rich.cells import cell_len, chop_cells, set_cell_size


def write(artist: Text, words: str, width: int, lines: int = 1) -> Text:
    """At most `lines` lines of `width` letters. What cannot be drawn is spelt out, as in \\x07."""
    own = tuple(matplotlib.rcParams["font.family"])
    families = {letter: _family_with(letter, own) for letter in words}
    plain = "".join(letter if families[letter] else ascii(letter)[1:-1] for letter in words)
    others = [name for name in dict.fromkeys(families.values()) if name and name not in own]
    artist.set(text="\n".join(fitted(plain, width, lines)), parse_math=False, usetex=False)
    if others:
        artist.set(fontfamily=[*own, *others], fontweight="normal")
    return artist


def fitted(words: str, width: int, lines: int) -> list[str]:
    found: list[str] = []
    for word in words.split(" "):
        if found and cell_len(f"{found[-1]} {word}") <= width:
            found[-1] += f" {word}"
        else:
            found += chop_cells(word, width)
    if len(found) <= lines:
        return found
    rest = words if lines == 1 else " ".join(found[lines - 1 :])
    return [*found[: lines - 1], shortened(rest, width)]


def shortened(words: str, width: int) -> str:
    """Cut in the middle, as long names often differ only at the end."""
    if cell_len(words) <= width:
        return words
    tail = set_cell_size(words[::-1], width // 3)[::-1]
    return f"{set_cell_size(words, width - width // 3 - 1).rstrip()}…{tail.lstrip()}"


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
