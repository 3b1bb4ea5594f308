"""A model's text, laid out as the shipped models are.

Only the white space changes. Every token and comment stays, and so does each line break inside a
statement, since a writer breaks a formula where its sense does.
"""

import re
from itertools import groupby

from svmdsl.errors import Source, SvmError
from svmdsl.language.reading import LINE_END, source_of
from svmdsl.language.syntax.layout import CLOSING, ENDS_VALUE, OPENING, STARTS_VALUE, Token, lay_out
from svmdsl.language.syntax.parser import lex, parse_statements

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
_PREFIX = {*OPENING, "_POWER", "_ADJACENT"}
_POSTFIX = {"_COMMA", "_COLON", "_DOTS", "_POWER", *ENDS_VALUE - STARTS_VALUE}
"""No space follows a token in `_PREFIX`, or goes before one in `_POSTFIX`."""


def formatted(text: str, name: str = "<model>") -> str:
    """Lay a model's text out, keeping any byte order mark and Windows line ends. A mistake of
    syntax raises `SvmError`, and other mistakes are ignored."""
    source = source_of(text, name)
    parse_statements(source)
    # The source has tidied the characters of the comments too, so they come from the text.
    comments = re.finditer("#.*", LINE_END.sub("\n", text))
    new = re.sub("#.*", lambda _: next(comments)[0].rstrip(), _model(source))
    if _content(source_of(new, name)) != _content(source):
        raise SvmError(f"{name} cannot be laid out without changing what it says")
    end = "\r\n" if "\r\n" in text else "\n"
    return "\ufeff" * text.startswith("\ufeff") + new.replace("\n", end)


def _content(source: Source) -> tuple[object, ...]:
    """Give all that a layout must keep: the characters, and how they are read."""
    return "".join(source.text.split()), [each.kinds for each in lay_out(lex(source))]


def _model(source: Source) -> str:
    text, paragraph, end, keeps_blanks = "", "", 0, True
    for is_row, group in groupby((each.tokens for each in lay_out(lex(source))), _is_constraint):
        run = list(group)
        room = max(len(each[0]) if is_row and each[1] == ":" else 0 for each in run)
        for tokens in run:
            before, paragraph = paragraph, _paragraph(tokens[0], paragraph)
            gap = source.text[end : tokens[0].span.start]
            if end:
                trailing, _, above = gap.partition("\n")
                gap = trailing + "\n" * (1 + (paragraph != before)) + above
                text += _line_break(gap, INDENT * is_row, keeps_blanks or paragraph != before)
            else:
                text = _line_break("\n" + gap, 0, blanks=True).lstrip()
                text += "\n" * ("\n\n" not in text)  # A blank line follows the description.
            text += _statement(tokens, room)
            end, keeps_blanks = tokens[-1].span.end, tokens[0].type != "_SUBJECT_TO"
    text += _line_break("\n" * (not end) + source.text[end:] + "\n", 0, blanks=True)
    return (re.sub("\n{3,}", "\n\n", text).strip() + "\n").lstrip()


def _line_break(gap: str, indent: int, blanks: bool = False) -> str:
    """Lay out the comments between two lines of code, and indent the second line."""
    trailing, *above, _ = ("".join(line.partition("#")[1:]) for line in gap.split("\n"))
    lines = [each and " " * indent + each for each in above if each or blanks]
    return "\n".join([trailing and f"  {trailing}", *lines, " " * indent])


def _paragraph(first: Token, before: str) -> str:
    """Name the paragraph of the statement that starts so. A blank line parts two paragraphs."""
    if first.type == "_LET":
        return before if before in ("inputs", "unknowns") else "lets" if before else "inputs"
    if first.type in ("KIND", "_KERNEL"):
        return "unknowns" if first == "var" else "inputs"
    return _PARAGRAPHS.get(first.type, "constraints")


def _is_constraint(tokens: list[Token]) -> bool:
    return tokens[0].type not in {*_DECLARES, *_PARAGRAPHS}


def _statement(tokens: list[Token], room: int) -> str:
    """Lay one statement out. `room` is the length of the longest name of a constraint near it."""
    first, is_row = tokens[0], _is_constraint(tokens)
    # The token after which the statement's body starts, and the column at which it does.
    if is_row:
        head, body = (1, INDENT + room + 2) if tokens[1] == ":" else (-1, INDENT)
    elif first.type == "SENSE":
        head, body = int(tokens[1] == ":"), len(first) + 2
    else:
        head, body = (0, KEYWORD) if first.type in _DECLARES else (-1, 0)
    done, line, looped = "", " " * INDENT * is_row, False
    brackets: list[tuple[int, int]] = []
    """For each open one, the indents of a line inside it and of one that starts by closing it."""
    for place, token in enumerate(tokens):
        closes = token.type in CLOSING
        clause = is_row and not brackets and token.type in ("_FOR", "_IF") and not looped
        if place and "\n" in (gap := _gap(tokens, place)):
            indent = brackets[-1][closes] if brackets else body + INDENT
            done, line = done + line + _line_break(gap, indent).rstrip(" "), " " * indent
        elif place == head + 1:
            line = line.ljust(body)
        elif place:
            line += "  " if clause else " " * _is_spaced(tokens, place)
        line, looped = line + _written(token), looped or clause
        if closes:
            brackets.pop()
        elif token.type in OPENING:
            margin, hangs = len(line) - len(line.lstrip()), "\n" in _gap(tokens, place + 1)
            brackets.append((margin + INDENT, margin) if hangs else (len(line), len(line) - 1))
    return (done + line).lstrip()


def _gap(tokens: list[Token], place: int) -> str:
    """Give the white space and the comments that were written before a token."""
    before, span = tokens[place - 1].span, tokens[place].span
    return span.source.text[before.end : span.start]


def _written(token: Token) -> str:
    """Tidy the space that a few kinds of token may have inside them."""
    if token.type == "_DOTS" and "," in token:
        return f", {token.strip(',').strip()},"
    words = token.span.text.split()
    return " ".join(words).replace(" :", ":") if token.type == "_SUBJECT_TO" else "".join(words)


def _is_spaced(tokens: list[Token], place: int) -> bool:
    """Say whether a space goes before a token: by the style, or since two tokens would join."""
    left, right = map(_written, tokens[place - 1 : place + 1])
    joined, apart = (lex(Source("", left + gap + right)) for gap in ("", " "))
    return not _is_tight(tokens, place) or list(joined) != list(apart)


def _is_tight(tokens: list[Token], place: int) -> bool:
    left, right = tokens[place - 1 : place + 1]
    if left.type in ("_COMMA", "_DOTS"):
        return "," not in left
    if left.type in _PREFIX or right.type in _POSTFIX:
        return True
    if left.type == "ADD":
        return place == 1 or tokens[place - 2].type not in ENDS_VALUE
    if "/" in (left, right):  # A fraction such as 1/2 may be written either way.
        slash = place - (left == "/")
        return not (_gap(tokens, slash) or _gap(tokens, slash + 1))
    if right.type == "_ADJACENT" or left.type == "COEFFICIENT":  # A space tells it from a call.
        return not _gap(tokens, place)
    return left.type in ("_DECISION", "_DECIDED", *ENDS_VALUE) and right in ("(", "[")
