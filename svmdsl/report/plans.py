"""An explanation and an export as text."""

from __future__ import annotations

from svmdsl.fitting.plans import Explanation, Export
from svmdsl.report import text
from svmdsl.wording import joined

TERM_WIDTH = 11


def explanation(found: Explanation, width: int) -> str:
    return text.paragraphs(
        *(text.definitions(block, width, TERM_WIDTH) for block in found.blocks())
    )


def export(done: Export, width: int) -> str:
    data = done.data
    read = [data.describe()] if data.arrays else []
    read += [f"note: {note}" for note in data.notes]
    read += [f"warning: {warning}" for warning in data.warnings]
    lines = [*read, f"Wrote {joined(map(str, done.files))}.", *done.notes]
    return "\n".join(text.wrapped(line, width) for line in lines)
