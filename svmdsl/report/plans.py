"""An explanation or an export as text."""

from __future__ import annotations

from svmdsl.explaining import Explanation, Export
from svmdsl.report import text

TERM_WIDTH = 11


def explanation(found: Explanation, width: int) -> str:
    blocks = (found.outline(), found.plan())
    return text.paragraphs(*(text.definitions(block, width, TERM_WIDTH) for block in blocks))


def export(done: Export, width: int) -> str:
    data = done.data
    read = [data.describe()] if data.arrays else []
    read += [f"note: {note}" for note in data.notes]
    read += [f"warning: {warning}" for warning in data.warnings]
    lines = [*read, f"Wrote {text.joined(map(str, done.files))}.", *done.notes]
    return "\n".join(text.wrapped(line, width) for line in lines)
