"""Text to statements, by the grammar in `grammars/svm.lark`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any
from zlib import crc32

import lark
from lark import Lark, Tree, UnexpectedToken
from lark.grammar import Rule
from lark.lexer import TerminalDef

from svmdsl.atoms import FUNCTIONS
from svmdsl.errors import Edit, Source, Span, SvmError
from svmdsl.files import replacing
from svmdsl.language import tree as t
from svmdsl.language.syntax.builder import build
from svmdsl.language.syntax.habits import habit
from svmdsl.language.syntax.layout import STARTS_STATEMENT, Parsed, Token, lay_out
from svmdsl.language.syntax.syntax_errors import Stop, stray_character
from svmdsl.language.walk import literal

_OPTIONS: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "propagate_positions": True}


@cache
def _lark() -> Lark:
    """Return the parser. Its tables take a tenth of a small solve's whole process to build, so they
    are kept beside this file's bytecode, under a name that changes with the grammar and with Lark.
    They are kept as JSON, since Lark's own cache is a pickle.
    """
    grammar = files("svmdsl.grammars").joinpath("svm.lark").read_text(encoding="utf-8")
    key = crc32(f"{lark.__version__}{_OPTIONS}{grammar}".encode())
    kept = Path(cache_from_source(__file__)).with_suffix(f".{key:x}.json")
    with suppress(Exception):  # The file may be missing or damaged.
        return Lark.load(dict(json.loads(kept.read_bytes(), object_hook=_with_numbered_keys)))
    parser = Lark(grammar, **_OPTIONS)
    data, memo = parser.memo_serialize([TerminalDef, Rule])
    with suppress(SvmError), replacing(kept) as scratch:
        scratch.write_text(json.dumps({"data": data, "memo": memo}), encoding="utf-8")
    return parser


def _with_numbered_keys(table: dict[str, Any]) -> dict[str | int, Any]:
    """Give a table back its whole-number keys, which JSON holds as text."""
    return {int(key) if key.isdecimal() else key: value for key, value in table.items()}


def lex(source: Source) -> Iterator[Token]:
    """Split any text into tokens. A character that the grammar lacks has the type STRAY."""
    for line in re.finditer(r".*\n?", source.text):
        at = line.start()
        for each in _lexed(line[0]):
            yield Token(Span(source, at + each.start_pos, at + each.end_pos), each.type, each.value)


@lru_cache(1024)
def _lexed(line: str) -> list[Any]:
    """Return Lark's tokens for one line. No token runs over two, and a keystroke changes one."""
    return list(_lark().parse_interactive(line).lexer_thread.lex(None))


def parse_statements(source: Source) -> list[t.Statement]:
    """Parse a text, or raise its first syntax error. No name is resolved yet, nor axis checked."""
    parsed = parse_each(source, most_errors=1)
    for error in filter(None, (each.error for each in parsed)):
        raise error
    return [each.statement for each in parsed if each.statement]


def parse_each(source: Source, most_errors: int) -> list[Parsed]:
    """Parse each statement by itself, and stop after `most_errors` of them have failed."""
    found: list[Parsed] = []
    # A missing `subject to` is reported once, and not at all below a line that may be it, misspelt.
    in_constraints = is_excused = False
    for each in map(_with_tree, lay_out(lex(source))):
        first = each.tokens[0]
        if isinstance(each.statement, t.Constraint) and not in_constraints:
            if error := _no_let(each.statement):
                each.statement, each.error = None, habit(each.span) or error
            elif not is_excused:
                each.statement, each.error, is_excused = None, _no_section(each.span), True
        elif first.type in ("_SUBJECT_TO", "_THEN"):
            in_constraints, is_excused = first.type == "_SUBJECT_TO", False
        elif each.error and {"COMPARE", "_EQUALS"}.isdisjoint(each.kinds):
            is_bare = first.type not in STARTS_STATEMENT
            is_excused |= is_bare
            if is_bare and found and _is_remainder(found[-1], each):
                if found[-1].error:
                    found[-1].span = replace(found[-1].span, end=each.span.end)
                    continue
                found[-1].is_cut_short = True
        found.append(each)
        most_errors -= bool(each.error)
        if not most_errors:
            break
    return found


def parse_tokens(tokens: list[Token]) -> t.Statement | None:
    """Parse the tokens of one statement. `subject to` gives None."""
    start, end = tokens[0].span.start, tokens[-1].span.after
    tokens = [*tokens, Token(end, "_NEWLINE", "")]
    shape = tuple((e.type, str(e), e.span.start - start, e.span.end - start) for e in tokens)
    try:
        tree = (_remembered_tree if len(shape) <= _MOST_REMEMBERED else _tree)(shape)
    except UnexpectedToken as error:
        raise Stop(tokens, error.column, set(error.expected)).explained() from None
    return build(end.source, tree, start)


def _tree(shape: tuple[tuple[str, str, int, int], ...]) -> Tree[Any]:
    """Parse tokens whose places count from their statement's start. An error's column is the
    number of the token that was not expected."""
    parser = _lark().parse_interactive("")
    for place, (kind, text, start, end) in enumerate(shape):
        parser.feed_token(lark.Token(kind, text, start, column=place, end_pos=end))
    return parser.feed_eof()


_remembered_tree = lru_cache(1024)(_tree)
"""A keystroke changes one statement, and only moves the others."""
_MOST_REMEMBERED = 200
"""The tree of a statement with more tokens than this is not kept."""


def _with_tree(each: Parsed) -> Parsed:
    """Give a statement its tree, or else the error that best explains why it has none."""
    strays = (stray_character(token.span) for token in each.tokens if token.type == "STRAY")
    try:
        if error := next(strays, each.error):
            raise error
        return replace(each, statement=parse_tokens(each.tokens))
    except SvmError as error:
        return replace(each, error=habit(each.span) or error)


def _is_remainder(above: Parsed, each: Parsed) -> bool:
    """Say whether a line that is no statement was meant as the end of the one above."""
    first = each.tokens[0]
    if above.error:
        return first in (")", "]") or each.span.column > above.span.column
    return isinstance(above.statement, t.Constraint) and first.type in ("ADD", "_COMMA")


def _no_let(constraint: t.Constraint) -> SvmError | None:
    """Make the error for `r = e` or `f(x) = e`, which would define a name in another language."""
    span, (left, right, *_) = constraint.span, constraint.sides
    is_plain = constraint.operators == ("==",) and not (constraint.name or constraint.loops)
    if not is_plain or "==" in span.text or not isinstance(left, t.Name | t.Apply):
        return None
    name = left.name if isinstance(left, t.Name) else left.function
    keyword = "let" if literal(right) is None else "param"
    fix = f"to define a name, write let {name} = ... or param {name} = ..."
    edits: tuple[Edit, ...] = (Edit(replace(span, end=span.start), f"{keyword} "),)
    if isinstance(left, t.Apply):
        fix, edits = f"write let {name}(p[d]) = ..., or to predict, decision(x[d]) = ...", ()
    fix += "; a constraint must come after `subject to`"
    error = SvmError("a definition starts with a keyword", span, None, fix, edits)
    return None if name in FUNCTIONS else error


def _no_section(span: Span) -> SvmError:
    start = span.start - span.column + 1
    edit = Edit(replace(span, start=start, end=start), "subject to\n")
    fix = "put the line `subject to` above it"
    return SvmError("a constraint must come after `subject to`", span, None, fix, (edit,))
