"""An explanation and an export as text."""

from svmdsl.fitting.plans import Explanation, Export
from svmdsl.report import text
from svmdsl.wording import joined

TERM_WIDTH = 11


def explanation(found: Explanation, width: int) -> str:
    return text.paragraphs(*(text.definitions(each, width, TERM_WIDTH) for each in found.blocks()))


def export(done: Export, width: int) -> str:
    data = done.data
    read = [data.describe()] if data.arrays else []
    read += [f"note: {note}" for note in data.notes]
    read += [f"warning: {warning}" for warning in data.warnings]
    return text.sentences([*read, f"Wrote {joined(map(str, done.files))}.", *done.notes], width)
