"""The one exception that svmdsl raises for bad input, and the places it can point at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from svmdsl.wording import closest, listing


@dataclass(frozen=True)
class Source:
    """A model's text, and the name to show for it."""

    name: str
    text: str = field(repr=False)
    path: str | None = field(default=None, compare=False)
    """The absolute path of the file that it was read from, if any."""


@dataclass(frozen=True)
class Span:
    """A place in a model: the characters of its source from `start` up to `end`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def after(self) -> Span:
        """The empty span at this one's end."""
        return Span(self.source, self.end, self.end)

    def part(self, start: int, end: int) -> Span:
        """Give the span of `text[start:end]`."""
        return Span(self.source, self.start + start, self.start + end)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Edit:
    """Text to put in the place of a span, which may be empty."""

    span: Span
    text: str


@dataclass(eq=False, repr=False)
class SvmError(Exception):
    """A bad model, data file or option.

    `message` is the cause, `span` the place in a model, `label` a remark printed beside the
    carets, and `help` the way to mend it. Where that way is definite, `edits` carry it out.
    """

    severity = "error"

    message: str
    span: Span | None = None
    label: str | None = None
    help: str | None = None
    edits: tuple[Edit, ...] = ()

    def __post_init__(self) -> None:
        self.args = self.message, self.span, self.label, self.help, self.edits

    @property
    def start(self) -> int:
        """The position in the text at which the error starts, by which errors are sorted."""
        return self.span.start if self.span else 0

    @property
    def brief(self) -> str:
        """The cause, the place and the fix, on one line."""
        place = f" ({self.span})" if self.span else ""
        return self.message + place + (f"; {self.help}" if self.help else "")

    def __str__(self) -> str:
        lines = [self.message]
        if self.span is not None:
            lines += _excerpt(self.span, self.label)
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class Refusal(SvmError):
    """The solver that was named cannot take this class of problem."""


class OutOfMemory(SvmError):
    """The input may be sound, but this machine has too little memory for it."""


def no_parameter(
    model: str, name: str, declared: Sequence[str], keywords: Iterable[str] = ()
) -> SvmError:
    """Make the error for an unknown parameter, which may be a slip for one of the `keywords`."""
    fix = f"its parameters are {listing(declared, 12)}" if declared else "it has none"
    if meant := closest(str(name), [*keywords, *declared]):
        fix = f"did you mean {meant}?"
    return SvmError(f"{model} has no parameter {name}", help=fix)


_EXCERPT_WIDTH = 120


def _excerpt(span: Span, label: str | None) -> list[str]:
    """Show the span's first line with carets under it. A long line is cut to the span's area."""
    text = span.source.text.split("\n")[span.line - 1].replace("\t", " ").rstrip()
    column = span.column - 1
    if len(text) > _EXCERPT_WIDTH:
        skipped = max(0, column - _EXCERPT_WIDTH // 2)
        text, column = text[skipped : skipped + _EXCERPT_WIDTH], column - skipped
    carets = "^" * max(1, min(span.end - span.start, len(text) - column))
    gutter = " " * (len(str(span.line)) + 1)
    return [
        f"{gutter}--> {span}",
        f"{gutter} |",
        f" {span.line} | {text}",
        f"{gutter} | {' ' * column}{carets} {label or ''}".rstrip(),
    ]
