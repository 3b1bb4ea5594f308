"""Text to statements, by the grammar in `grammars/svm.lark`."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from svmdsl.errors import Source, Span
from svmdsl.language.builder import build, plain
from svmdsl.language.layout import lay_out, span_of
from svmdsl.language.syntax_errors import stray_character, unexpected_token
from svmdsl.language.tree import Statement


@cache
def _lark() -> Lark:
    grammar = files("svmdsl.grammars").joinpath("svm.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True)


def tokens_of(source: Source) -> list[Token]:
    try:
        return lay_out(source, _lark().lex(source.text))
    except UnexpectedCharacters as error:
        raise stray_character(source, error.pos_in_stream or 0) from None


def joins(left: str, right: str) -> bool:
    """Whether two tokens are read as the same two with no space between them."""
    try:
        return list(_lark().lex(left + right)) == list(_lark().lex(f"{left} {right}"))
    except UnexpectedCharacters:
        return False


def parse_statements(source: Source) -> list[Statement]:
    """The statements as written: names are not yet resolved, nor axes checked."""
    tokens, parser = tokens_of(source), _lark().parse_interactive("")
    for place, token in enumerate(tokens):
        try:
            parser.feed_token(token)
        except UnexpectedToken as error:
            raise unexpected_token(source, tokens, place, set(error.expected)) from None
    return build(source, parser.feed_eof())


def written_names(source: Source) -> list[tuple[Span, str]]:
    """Each name in a text that parses, with its place."""
    return [
        (span_of(source, each), plain(each)) for each in tokens_of(source) if each.type == "NAME"
    ]
