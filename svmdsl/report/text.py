"""Numbers, lists, sentences and grids as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len

NOTHING = "-"


def number(value: float | None, digits: int = 6) -> str:
    return NOTHING if value is None else f"{value + 0.0:.{digits}g}"


def percent(share: float | None) -> str:
    """Never rounded to all or to none."""
    if share is None:
        return NOTHING
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def duration(seconds: float) -> str:
    return f"{max(1, round(seconds * 1000))}ms" if seconds < 0.9995 else f"{seconds:.1f}s"


def joined(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def assignments(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={number(value, 10)}" for name, value in values.items())


def wrapped(text: str, width: int, lead: str = "", indent: int = 2) -> str:
    """Words and paths stay whole. The lines after the first are indented."""
    lines = textwrap.wrap(
        text,
        width,
        initial_indent=lead,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines) or lead.rstrip()


def definitions(entries: Iterable[tuple[str, str]], width: int, room: int = 0) -> str:
    """Each term, with its text wrapped beside it. The terms take at least `room` columns."""
    entries = list(entries)
    room = max([room, *(cell_len(term) for term, _ in entries)])
    return "\n".join(
        wrapped(text, width, _padded(term, room + 2, left=True), room + 2) for term, text in entries
    )


def grid(rows: Sequence[Sequence[str]], width: int, words: int = 1) -> str:
    """The first `words` columns are set to the left, and the rest to the right.

    No cell is ever cut. Columns that do not fit go in a further grid, after the first one again.
    """
    sizes = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    fitting = len(sizes)
    while fitting > 2 and sum(sizes[:fitting]) + fitting - 1 > width:
        fitting -= 1
    gap = " " * (2 if sum(sizes[:fitting]) + 2 * (fitting - 1) <= width else 1)
    text = "\n".join(
        gap.join(_padded(row[k], sizes[k], k < words) for k in range(fitting)).rstrip()
        for row in rows
    )
    if fitting == len(sizes):
        return text
    rest = [[row[0], *row[fitting:]] for row in rows]
    return f"{text}\n\n{grid(rest, width, max(1, words - fitting + 1))}"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _padded(text: str, size: int, left: bool) -> str:
    space = " " * (size - cell_len(text))
    return text + space if left else space + text
