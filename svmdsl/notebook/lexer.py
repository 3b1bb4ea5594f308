"""Syntax colouring for Pygments, with the tokens that the parser is given.

Pygments loads every plug-in to look for any language, so the parser is imported only when used.
"""

import re
from collections.abc import Iterator
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, Whitespace

_KINDS = {
    Keyword.Declaration: "KIND _LET _KERNEL _SCORE _DECISION _DECIDED",
    Keyword: "SENSE _SUBJECT_TO _THEN _FOR _IF _ELSE",
    Keyword.Type: "_INTEGER _PSD _SYMMETRIC",
    Keyword.Constant: "INF",
    Operator.Word: "_IN _NOT AND OR",
    Number: "NUMBER FRACTION COEFFICIENT SUPERSCRIPT",
    Punctuation: "_COMMA _COLON _LPAR _RPAR _LSQB _RSQB _LBRACE _RBRACE _LANGLE _RANGLE",
    Error: "STRAY",
}
_TOKENS = {terminal: token for token, names in _KINDS.items() for terminal in names.split()}
"""Any other terminal but a name is an operator."""


class SvmLexer(Lexer):
    """The Pygments lexer for svmdsl's models."""

    name = "svmdsl"
    aliases = ["svm", "svmdsl"]
    filenames = ["*.svm"]
    mimetypes = ["text/x-svm"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        from svmdsl.errors import Source
        from svmdsl.language.syntax.layout import lay_out
        from svmdsl.language.syntax.parser import lex

        end = 0
        for statement in lay_out(lex(Source("", text))):
            for place, word in enumerate(statement.tokens):
                yield from _between(text, end, word.span.start)
                if word.type == "NAME":
                    yield word.span.start, _name_token(statement.tokens, place), word.span.text
                elif word.span.text:
                    yield word.span.start, _TOKENS.get(word.type, Operator), word.span.text
                end = word.span.end
        yield from _between(text, end, len(text))


def _between(text: str, start: int, end: int) -> Iterator[tuple[int, Any, str]]:
    """Give the comments and the white space between two tokens."""
    for part in re.compile("(#.*)|[^#]+").finditer(text, start, end):
        yield part.start(), Comment.Single if part[1] else Whitespace, part[0]


def _name_token(statement: list[Any], place: int) -> Any:
    """Give the token of a name, from what stands before and after it in its statement."""
    from svmdsl.language.checking.guesses import BUILT_IN

    if statement[place - 1 :] == ["or", "missing"]:
        return Keyword.Constant
    after = statement[place + 1 : place + 2]
    if after == ["("]:
        return Name.Builtin if statement[place].plain in BUILT_IN else Name.Function
    return Name.Label if after == [":"] else Name
