"""A file or a string to a checked `Program`."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

from svmdsl.errors import Edit, Source, SvmError
from svmdsl.files import refuse_other_kind
from svmdsl.language.checking.checker import check
from svmdsl.language.checking.limits import MAX_CHARACTERS
from svmdsl.language.syntax.parser import parse_statements
from svmdsl.language.tree import Program

LINE_END = re.compile(r"\r\n?|[\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def parse(text: str, name: str = "<model>", path: str | None = None) -> Program:
    """Parse and check a model. `name` is what error messages call it."""
    return program_of(source_of(text, name, path))


def program_of(source: Source) -> Program:
    """Parse and check a text that `source_of` has tidied."""
    return check(source, _description(source.text), parse_statements(source))


def source_of(text: str, name: str, path: str | None = None) -> Source:
    """Tidy a model's text, or refuse it if it is too long."""
    if len(text) > MAX_CHARACTERS:
        message = f"{name} is longer than the {MAX_CHARACTERS:,} characters that a model may have"
        raise SvmError(message, help="keep large arrays in a data file, and give that with --data")
    return Source(name, tidy(text), path)


def read_text(name: str) -> str:
    """Read a model file's text as it was saved. A file that is too long is read to just past the
    limit, which is enough to refuse it."""
    try:
        refuse_other_kind(name, name, "a model")
        with open(name, encoding="utf-8", newline="") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise SvmError(f"cannot read the model {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        fix = "save it again with the encoding UTF-8"
        raise SvmError(f"the model {name} is not UTF-8 text", help=fix) from None


def tidy(text: str) -> str:
    """Give the text one kind of line end and one form of each accented letter, and replace each
    character that a terminal would obey."""
    text = LINE_END.sub("\n", text.removeprefix("\ufeff"))
    return unicodedata.normalize("NFC", _CONTROL.sub("\ufffd", text))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Make these edits to a tidy text. Their places must not overlap."""
    for edit in sorted(edits, key=lambda edit: -edit.span.start):
        text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    return text


def _description(text: str) -> str:
    """Return the comment at the top of a model."""
    lines = (line.strip() for line in text.lstrip().split("\n"))
    comment = takewhile(lambda line: line.startswith("#"), lines)
    return "\n".join(" ".join(line[1:].split()) for line in comment).strip()
