"""Places in a model, as an editor counts them.

A span counts the characters of the text that `language.reading.tidy` gives. An editor counts
lines, and the code units in a line, of the text as it was typed.
"""

import re
from bisect import bisect_right
from functools import cache

from lsprotocol import types as lsp

from svmdsl.errors import Edit, Span
from svmdsl.language.reading import tidy

_LINE_END = re.compile(r"\r\n?|\n")
"""The protocol has only these line ends."""
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    """The places of one text, in the encoding that the editor and the server agreed on."""

    def __init__(self, typed: str, encoding: str) -> None:
        self._typed, self._is_tidy = typed, tidy(typed) == typed
        self._codec, self._width = _CODECS[encoding]
        self._lines = [0, *(each.end() for each in _LINE_END.finditer(typed))]
        self._origin = cache(self._find_origin)

    def range(self, span: Span) -> lsp.Range:
        """Give a span of the tidy text as the editor counts it."""
        return lsp.Range(*(self._position(self._origin(each)) for each in (span.start, span.end)))

    def edit(self, edit: Edit) -> lsp.TextEdit:
        """Give an edit as the editor takes it, with the line ends that the text has."""
        line_end = _LINE_END.search(self._typed)
        text = edit.text.replace("\n", line_end[0] if line_end else "\n")
        return lsp.TextEdit(self.range(edit.span), text)

    @property
    def whole(self) -> lsp.Range:
        return lsp.Range(lsp.Position(0, 0), self._position(len(self._typed)))

    def offset(self, position: lsp.Position) -> int:
        """Find a position in the tidy text. One past the end of its line is at that end."""
        start = (*self._lines, len(self._typed))[min(position.line, len(self._lines))]
        line = _LINE_END.split(self._typed[start:], maxsplit=1)[0]
        before = line.encode(self._codec, "surrogatepass")[: position.character * self._width]
        return self._tidy_length(start + len(before.decode(self._codec, "replace")))

    def _position(self, typed: int) -> lsp.Position:
        line = bisect_right(self._lines, typed) - 1
        before = self._typed[self._lines[line] : typed].encode(self._codec, "surrogatepass")
        return lsp.Position(line, len(before) // self._width)

    def _tidy_length(self, typed: int) -> int:
        return len(tidy(self._typed[:typed]))

    def _find_origin(self, offset: int) -> int:
        """Find where a character of the tidy text was typed. That is after the longest start of the
        typed text that tidies to only the characters before it."""
        if self._is_tidy:
            return offset
        return bisect_right(range(len(self._typed) + 1), offset, key=self._tidy_length) - 1
