"""Numbers, lists, sentences and grids as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import TextWrapper

from rich.cells import cell_len

NOTHING = "-"
LOCAL = "no convex step improves the point, but the model is not convex, so a better one may exist"


def number(value: float | None, digits: int = 6) -> str:
    return NOTHING if value is None else f"{value + 0.0:.{digits}g}"


def percent(share: float | None) -> str:
    """Write a share as a percentage, which is never rounded to 100% or to 0%."""
    if share is None:
        return NOTHING
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 0.00095:
        return f"{max(seconds * 1000, 0.01):.1g}ms"
    return f"{round(seconds * 1000)}ms" if seconds < 0.9995 else f"{seconds:.1f}s"


def assignments(values: Mapping[str, float], digits: int = 10) -> str:
    return ", ".join(f"{name}={number(value, digits)}" for name, value in values.items())


def wrapped(text: str, width: int, lead: str = "", indent: int = 2) -> str:
    """Wrap a text, keeping words and paths whole. The lines after the first are indented."""
    wrapper = TextWrapper(width, lead, " " * indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(text) or lead.rstrip()


def sentences(lines: Iterable[str], width: int) -> str:
    return "\n".join(wrapped(line, width) for line in lines)


def definitions(entries: Iterable[tuple[str, str]], width: int, room: int = 0) -> str:
    """Write each term, with its text wrapped beside it. The terms take at least `room` columns."""
    entries = list(entries)
    room = max([room, *(cell_len(term) for term, _ in entries)])
    return "\n".join(
        wrapped(text, width, _padded(term, room + 2, left=True), room + 2) for term, text in entries
    )


@dataclass(frozen=True)
class Table:
    """Cells of text, under a first row of headings."""

    rows: Sequence[Sequence[str]]
    keys: int = 1
    """How many of the first columns say which row it is."""
    words: frozenset[int] = frozenset({0})
    """The columns that are set to the left. The rest hold numbers."""
    caption: str = ""
    best: frozenset[tuple[int, int]] = frozenset()
    """The cells to be marked, by row and column."""

    @property
    def starred(self) -> Table:
        """The table with a star after each of its best cells."""

        def cell(text: str, row: int, column: int) -> str:
            return text + ("*" if (row, column) in self.best else " " * bool(column and self.best))

        rows = enumerate(self.rows)
        return replace(self, rows=[[cell(t, r, c) for c, t in enumerate(x)] for r, x in rows])

    def columns(self, start: int, stop: int) -> Table:
        """Make a table of the key columns and those from `start` to `stop`."""
        kept = [*range(self.keys), *range(start, stop)]
        words = frozenset(k for k, old in enumerate(kept) if old in self.words)
        return Table([[row[k] for k in kept] for row in self.rows], self.keys, words)

    def fits(self, width: int) -> bool:
        return _span(self._sizes(), 1) <= width

    def grid(self, width: int) -> str:
        """Write the table with no cell cut. Columns that do not fit go in a further grid, after the
        keys again."""
        sizes = self._sizes()
        fitting = len(sizes)
        while fitting > self.keys + 1 and _span(sizes[:fitting], 1) > width:
            fitting -= 1
        gap = " " * (2 if _span(sizes[:fitting], 2) <= width else 1)
        text = "\n".join(
            gap.join(_padded(row[k], sizes[k], k in self.words) for k in range(fitting)).rstrip()
            for row in self.rows
        )
        if fitting == len(sizes):
            return text
        return f"{text}\n\n{self.columns(fitting, len(sizes)).grid(width)}"

    def _sizes(self) -> list[int]:
        return [max(map(cell_len, column)) for column in zip(*self.rows, strict=True)]


def _span(sizes: Sequence[int], gap: int) -> int:
    return sum(sizes) + gap * (len(sizes) - 1)


def grid(rows: Sequence[Sequence[str]], width: int, words: int = 1) -> str:
    """Write a table whose first `words` columns are set to the left, and the rest to the right."""
    return Table(rows, 1, frozenset(range(words))).grid(width)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _padded(text: str, size: int, left: bool) -> str:
    space = " " * (size - cell_len(text))
    return text + space if left else space + text
