"""Places in a model, as an editor counts them.

A span counts the characters of the text that `language.reading.tidy` gives. An editor counts
lines, and the code units in a line, of the text as it was typed.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from lsprotocol import types as lsp

from svmdsl.errors import Edit, Span
from svmdsl.language.reading import tidy

_LINE_END = re.compile(r"\r\n?|\n")
"""The protocol has only these."""
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, typed: str, encoding: str) -> None:
        self._typed = typed
        self._codec, self._width = _CODECS[encoding]
        self._lines = [0, *(each.end() for each in _LINE_END.finditer(typed))]

    def range(self, span: Span) -> lsp.Range:
        start, end = (self._position(self._origins[each]) for each in (span.start, span.end))
        return lsp.Range(start, end)

    def edit(self, edit: Edit) -> lsp.TextEdit:
        line_end = _LINE_END.search(self._typed)
        text = edit.text.replace("\n", line_end[0] if line_end else "\n")
        return lsp.TextEdit(self.range(edit.span), text)

    @property
    def whole(self) -> lsp.Range:
        return lsp.Range(lsp.Position(0, 0), self._position(len(self._typed)))

    def offset(self, position: lsp.Position) -> int:
        """A position past the end of its line is at that end."""
        typed = len(self._typed)
        if position.line < len(self._lines):
            start = self._lines[position.line]
            line_end = _LINE_END.search(self._typed, start)
            ends = range(start, line_end.start() if line_end else typed)
            typed = start + bisect_left(
                ends, position.character, key=lambda e: self._units(start, e)
            )
        return bisect_left(self._origins, typed)

    def _position(self, typed: int) -> lsp.Position:
        line = bisect_right(self._lines, typed) - 1
        return lsp.Position(line, self._units(self._lines[line], typed))

    def _units(self, start: int, end: int) -> int:
        return len(self._typed[start:end].encode(self._codec, "surrogatepass")) // self._width

    @cached_property
    def _origins(self) -> Sequence[int]:
        """Where each character of the tidy text was typed, and then the end."""
        typed = self._typed
        if tidy(typed) == typed:
            return range(len(typed) + 1)
        origins = list[int]()
        for start, end in zip(self._lines, [*self._lines[1:], len(typed)], strict=True):
            start += start == 0 and typed.startswith("\ufeff")
            origins += (
                start + each for each in _origins_in(typed[start:end].replace("\r\n", "\n"))
            )
        return [*origins, len(typed)]


def _origins_in(line: str) -> Iterator[int]:
    """A letter and the accents after it may become one character."""
    if unicodedata.is_normalized("NFC", line):
        yield from range(len(line))
        return
    start = 0
    for end in range(1, len(line) + 1):
        if end == len(line) or not _joins(line, start, end):
            yield from [start] * len(_composed(line[start:end]))
            start = end


def _joins(line: str, start: int, place: int) -> bool:
    if unicodedata.combining(unicodedata.normalize("NFD", line[place])[0]):
        return True
    return _composed(line[start : place + 1]) != _composed(line[start:place]) + _composed(
        line[place]
    )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
