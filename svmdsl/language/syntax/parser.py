"""Text to statements, by the grammar in `grammars/svm.lark`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from svmdsl.atoms import FUNCTIONS
from svmdsl.errors import Edit, Source, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.syntax.builder import build, plain
from svmdsl.language.syntax.habits import habit
from svmdsl.language.syntax.layout import STARTS_STATEMENT, Written, lay_out, span_of
from svmdsl.language.syntax.syntax_errors import stray_character, unexpected_token
from svmdsl.language.walk import literal

STRAY = "STRAY"
"""The type of a token for a character that the grammar lacks."""


@dataclass(frozen=True)
class Parsed:
    """One statement, or the error in it. `subject to` has neither."""

    span: Span
    tokens: list[Token]
    statement: t.Statement | None = None
    error: SvmError | None = None
    is_cut_short: bool = False
    """Its end is on the next line, which failed as a statement of its own."""


@cache
def _lark() -> Lark:
    grammar = files("svmdsl.grammars").joinpath("svm.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True)


def lex(text: str) -> Iterator[Token]:
    """The tokens of any text."""
    lexer = _lark().parse_interactive(text).lexer_thread
    while True:
        try:
            yield from lexer.lex(None)
            return
        except UnexpectedCharacters as error:
            place = error.pos_in_stream or 0
            yield Token(STRAY, text[place], place, error.line, error.column, 0, 0, place + 1)
            assert lexer.state is not None
            lexer.state.line_ctr.feed(text[place])


def tokens_of(source: Source) -> list[Token]:
    """With one line end after each statement."""
    statements = lay_out(source, lex(source.text))
    return [token for each in statements for token in _ended(each.tokens)]


def joins(left: str, right: str) -> bool:
    """Whether two tokens are read as the same two with no space between them."""
    joined = list(lex(left + right))
    return joined == list(lex(f"{left} {right}")) and all(e.type != STRAY for e in joined)


def parse_statements(source: Source) -> list[t.Statement]:
    """The statements as written: names are not yet resolved, nor axes checked."""
    parsed = parse_each(source, most_errors=1)
    for error in filter(None, (each.error for each in parsed)):
        raise error
    return [each.statement for each in parsed if each.statement]


def parse_each(source: Source, most_errors: int) -> list[Parsed]:
    """Every statement, up to that which has the last of the errors."""
    found: list[Parsed] = []
    in_constraints = may_be = False
    for written in lay_out(source, lex(source.text)):
        each, first = _parsed(source, written), written.tokens[0]
        if isinstance(each.statement, t.Constraint) and not in_constraints:
            if _defined(each.statement):
                each = replace(each, statement=None, error=habit(each.span) or _no_let(each))
            elif not may_be:
                each, may_be = replace(each, statement=None, error=_no_section(each)), True
        elif first.type in ("_SUBJECT_TO", "_THEN"):
            in_constraints, may_be = first.type == "_SUBJECT_TO", False
        elif each.error and first.type not in STARTS_STATEMENT:
            may_be = may_be or not _is_relation(each)  # It may be `subject to`, misspelt.
            if found and not _is_relation(each) and _is_remainder(found[-1], each):
                if found[-1].error:
                    found[-1] = replace(found[-1], span=replace(found[-1].span, end=each.span.end))
                    continue
                found[-1] = replace(found[-1], is_cut_short=True)
        found.append(each)
        if not (most_errors := most_errors - bool(each.error)):
            break
    return found


def parse_tokens(source: Source, tokens: list[Token]) -> t.Statement | None:
    """One statement, or None for `subject to`."""
    tokens, start = _ended(tokens), tokens[0].start_pos or 0
    shape = tuple(
        (each.type, str(each), (each.start_pos or 0) - start, (each.end_pos or 0) - start)
        for each in tokens
    )
    found = (_remembered if len(shape) < 200 else _tree)(shape)
    if isinstance(found, tuple):
        raise unexpected_token(source, tokens, found[0], set(found[1]))
    return build(source, found, start)


def _tree(shape: tuple[tuple[str, str, int, int], ...]) -> Tree[Token] | tuple[int, set[str]]:
    """Its places count from the statement's start. Or where parsing stopped, and what was due."""
    parser = _lark().parse_interactive("")
    for place, (kind, text, start, end) in enumerate(shape):
        try:
            parser.feed_token(Token(kind, text, start_pos=start, end_pos=end))
        except UnexpectedToken as error:
            return place, set(error.expected)
    return parser.feed_eof()


_remembered = lru_cache(1024)(_tree)
"""A keystroke changes one statement, and only moves the others."""


def written_names(source: Source) -> list[tuple[Span, str]]:
    """Each name in a text that parses, with its place."""
    return [
        (span_of(source, each), plain(each)) for each in tokens_of(source) if each.type == "NAME"
    ]


def _parsed(source: Source, written: Written) -> Parsed:
    tokens, error = written.tokens, written.error
    span = Span(source, tokens[0].start_pos or 0, tokens[-1].end_pos or 0)
    if stray := next((each for each in tokens if each.type == STRAY), None):
        error = stray_character(source, stray.start_pos or 0)
    if error is None:
        try:
            return Parsed(span, tokens, parse_tokens(source, tokens))
        except SvmError as raised:
            error = raised
    return Parsed(span, tokens, error=habit(span) or error)


def _ended(tokens: list[Token]) -> list[Token]:
    end = tokens[-1].end_pos
    return [*tokens, Token("_NEWLINE", "", start_pos=end, end_pos=end)]


def _is_relation(each: Parsed) -> bool:
    return any(token.type in ("COMPARE", "_EQUALS") for token in each.tokens)


def _is_remainder(above: Parsed, each: Parsed) -> bool:
    """Whether a line that is no statement was meant as the end of the one above."""
    first = each.tokens[0]
    if above.error:
        return first in (")", "]") or each.span.column > above.span.column
    return isinstance(above.statement, t.Constraint) and first.type in ("ADD", "_COMMA")


def _defined(constraint: t.Constraint) -> str | None:
    """The name that `r = e` or `f(x) = e` would define in another language."""
    is_plain = constraint.operators == ("==",) and not (constraint.name or constraint.loops)
    match constraint.sides[0]:
        case t.Name(name) | t.Apply(name) if is_plain and "==" not in constraint.span.text:
            return name if name not in FUNCTIONS else None
    return None


def _no_let(each: Parsed) -> SvmError:
    assert isinstance(each.statement, t.Constraint)
    name, (left, right) = _defined(each.statement), each.statement.sides
    keyword = "let" if literal(right) is None else "param"
    fix = f"to define a name, write let {name} = ... or param {name} = ..."
    edits: tuple[Edit, ...] = (Edit(replace(each.span, end=each.span.start), f"{keyword} "),)
    if isinstance(left, t.Apply):
        fix, edits = f"write let {name}(p[d]) = ..., or to predict, decision(x[d]) = ...", ()
    fix += "; a constraint must come after `subject to`"
    return SvmError("a definition starts with a keyword", each.span, None, fix, edits)


def _no_section(each: Parsed) -> SvmError:
    start = each.span.start - each.span.column + 1
    edit = Edit(replace(each.span, start=start, end=start), "subject to\n")
    fix = "put the line `subject to` above it"
    return SvmError("a constraint must come after `subject to`", each.span, None, fix, (edit,))
