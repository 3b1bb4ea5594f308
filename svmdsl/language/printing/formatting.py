"""A model's text, laid out as the shipped models are.

Only the white space changes. Every token and comment stays, and so does each line break inside a
statement, since a writer breaks a formula where its sense does.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from svmdsl.errors import Source, SvmError
from svmdsl.language.reading import LINE_END, source_of
from svmdsl.language.syntax.layout import CLOSER, ENDS_VALUE, lay_out
from svmdsl.language.syntax.parser import lex, parse_statements
from svmdsl.language.syntax.tokens import Token

INDENT = 2
KEYWORD = len("kernel ")
_DECLARES = {"KIND", "_LET", "_KERNEL", "_SCORE"}
_PARAGRAPHS = {
    "SENSE": "objective",
    "_SUBJECT_TO": "constraints",
    "_DECISION": "decision",
    "_SCORE": "scores",
    "_THEN": "then",
}
_POSTFIX = {"_COMMA", "_COLON", "SUPERSCRIPT", "_TRANSPOSE", "_PASTED_TRANSPOSE", *CLOSER.values()}


@dataclass(frozen=True)
class _Word:
    type: str
    text: str
    line: int
    spaced: bool
    """Whether the writer left a space before the word."""
    factor: bool
    """Whether the word multiplies by following a transpose, where a space tells it from a call."""


_Statement = list[_Word]


def formatted(text: str, name: str = "<model>") -> str:
    """Lay a model's text out, keeping any byte order mark and Windows line ends. A mistake of
    syntax raises `SvmError`, and other mistakes are ignored."""
    source = source_of(text, name)
    parse_statements(source)
    written = LINE_END.sub("\n", text.removeprefix("\ufeff")).split("\n")
    comments = {
        k: line[line.index("#") :].rstrip() for k, line in enumerate(written) if "#" in line
    }
    lines = _lines(_statements(source), comments, len(written))
    if _content(source_of("\n".join(lines), name)) != _content(source):
        raise SvmError(f"{name} cannot be laid out without changing what it says")
    end = "\r\n" if "\r\n" in text else "\n"
    return "\ufeff" * text.startswith("\ufeff") + "".join(line + end for line in lines)


def _content(source: Source) -> tuple[object, ...]:
    """All that a layout must keep: the characters, and how they are read."""
    return "".join(source.text.split()), [each.kinds for each in lay_out(lex(source))]


def _statements(source: Source) -> list[_Statement]:
    line_ends = [each.start() for each in re.finditer("\n", source.text)]

    def word(before: Token, token: Token) -> _Word:
        line = bisect(line_ends, token.span.start)
        spaced = source.text[token.span.start - 1].isspace()
        text, factor = _squeezed(token.type, token.span.text), before.type == "_ADJACENT"
        return _Word(token.type, text, line, spaced, factor)

    statements = (pairwise([each.tokens[0], *each.tokens]) for each in lay_out(lex(source)))
    return [[word(a, b) for a, b in pairs if b.type != "_ADJACENT"] for pairs in statements]


def _squeezed(kind: str, text: str) -> str:
    """Tidy the space that a few kinds of token may have inside them."""
    if kind == "_DOTS" and "," in text:
        return f", {text.strip(',').strip()},"
    return (" " if kind == "_SUBJECT_TO" else "").join(text.split()).replace(" :", ":")


def _lines(statements: list[_Statement], comments: dict[int, str], count: int) -> list[str]:
    lines: list[str] = []
    done, paragraph, rooms = -1, "", _label_rooms(statements)

    def comments_above(line: int, indent: int, blanks: bool) -> None:
        for place in range(done + 1, line):
            if place in comments:
                lines.append(" " * indent + comments[place])
            elif blanks and lines and lines[-1]:
                lines.append("")

    for place, statement in enumerate(statements):
        before, paragraph = paragraph, _paragraph(statement, paragraph)
        is_row = _is_constraint(statement)
        if lines and lines[-1] and paragraph != before:
            lines.append("")
        follows_heading = place > 0 and statements[place - 1][0].type == "_SUBJECT_TO"
        comments_above(statement[0].line, INDENT * is_row, not follows_heading)
        if place == 0 and lines and "" not in lines:
            lines.append("")  # after the description
        for number, (line, text) in enumerate(_laid_out(statement, rooms[place])):
            if number:
                comments_above(line, len(text) - len(text.lstrip()), blanks=False)
            shares = place + 1 < len(statements) and statements[place + 1][0].line == line
            lines.append(f"{text}  {comments[line]}" if line in comments and not shares else text)
            done = line
    comments_above(count, 0, blanks=True)
    return lines[:-1] if lines and not lines[-1] else lines


def _paragraph(statement: _Statement, before: str) -> str:
    """A blank line parts statements of different paragraphs."""
    first = statement[0]
    if first.type == "_LET":
        return before if before in ("inputs", "unknowns") else "lets" if before else "inputs"
    if first.type in ("KIND", "_KERNEL"):
        return "unknowns" if first.text == "var" else "inputs"
    return _PARAGRAPHS.get(first.type, "constraints")


def _is_constraint(statement: _Statement) -> bool:
    return statement[0].type not in {*_DECLARES, *_PARAGRAPHS}


def _label_rooms(statements: list[_Statement]) -> list[int]:
    """For each statement, the length of the longest name among the constraints next to it."""

    def label(statement: _Statement) -> int:
        named = _is_constraint(statement) and statement[1].type == "_COLON"
        return len(statement[0].text) * named

    runs = (list(run) for _, run in groupby(statements, _is_constraint))
    return [room for run in runs for room in [max(map(label, run))] * len(run)]


def _laid_out(statement: _Statement, room: int) -> Iterator[tuple[int, str]]:
    """Each line of the statement, with the number that it had in the text."""
    first, is_row = statement[0], _is_constraint(statement)
    # The word after which the statement's body starts, and the column at which it does.
    if is_row:
        named = statement[1].type == "_COLON"
        head, body = (1, INDENT + room + 2) if named else (-1, INDENT)
    elif first.type == "SENSE":
        head, body = int(statement[1].type == "_COLON"), len(first.text) + 2
    else:
        head, body = (0, KEYWORD) if first.type in _DECLARES else (-1, 0)
    text, looped = " " * INDENT * is_row, False
    brackets: list[tuple[int, int]] = []
    """For each open one, the indents of a line inside it and of one that starts by closing it."""
    for place, word in enumerate(statement):
        closes = word.type in CLOSER.values()
        clause = is_row and not brackets and word.type in ("_FOR", "_IF") and not looped
        if place and word.line > statement[place - 1].line:
            yield statement[place - 1].line, text
            text = " " * (brackets[-1][closes] if brackets else body + INDENT)
        elif place == head + 1:
            text = text.ljust(body)
        elif place:
            text += "  " if clause else " " * _spaced(statement, place)
        text, looped = text + word.text, looped or clause
        if closes:
            brackets.pop()
        elif word.type in CLOSER:
            margin = len(text) - len(text.lstrip())
            hangs = statement[place + 1].line > word.line
            brackets.append((margin + INDENT, margin) if hangs else (len(text), len(text) - 1))
    yield statement[-1].line, text


def _spaced(statement: _Statement, place: int) -> bool:
    """Whether a space goes before a word: by the style, or since two tokens would join."""
    left, right = statement[place - 1].text, statement[place].text
    if not _tight(statement, place):
        return True
    return list(lex(Source("", left + right))) != list(lex(Source("", f"{left} {right}")))


def _tight(statement: _Statement, place: int) -> bool:
    left, right = statement[place - 1], statement[place]
    if left.type == "_COMMA" or (left.type == "_DOTS" and "," in left.text):
        return False
    if (
        left.type in CLOSER
        or right.type in _POSTFIX
        or {left.type, right.type} & {"_DOTS", "_POWER"}
    ):
        return True
    if left.type == "ADD":
        return place == 1 or statement[place - 2].type not in ENDS_VALUE
    if "/" in (left.text, right.text):
        # A fraction such as 1/2 may be written either way.
        slash = place - (left.text == "/")
        return not (statement[slash].spaced or statement[slash + 1].spaced)
    if right.factor or left.type == "COEFFICIENT":
        return not right.spaced
    called = left.type in ("_DECISION", "_DECIDED", *ENDS_VALUE)
    return called and right.type in ("_LPAR", "_LSQB")
