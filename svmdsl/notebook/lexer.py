"""Syntax colouring for Pygments, with the tokens of `grammars/svm.lark`.

Pygments loads every plug-in to look for any language, so the grammar is read only when used.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, Whitespace

_KINDS = {
    Keyword.Declaration: "KIND _LET _DECISION",
    Keyword: "SENSE _SUBJECT_TO _FOR _IF _ELSE",
    Keyword.Type: "_INTEGER _PSD",
    Keyword.Constant: "INF",
    Operator.Word: "_IN _NOT AND OR",
    Name: "NAME",
    Number: "NUMBER FRACTION SUPERSCRIPT",
    Punctuation: "_COMMA _COLON _LPAR _RPAR _LSQB _RSQB _LBRACE _RBRACE _LANGLE _RANGLE",
    Whitespace: "_NEWLINE",
    Error: "STRAY",
}
_TOKENS = {terminal: token for token, names in _KINDS.items() for terminal in names.split()}
"""Any other terminal is an operator."""

_BY_CONTEXT = {
    "kernel": (Keyword.Declaration, r".*", r"\s+(?!(if|else|and|or|in)\b)[^\W\d][^\s(]*\s*\("),
    "then": (Keyword, r"\s*", r"\s*(#|$)"),
    "score": (Keyword.Declaration, r"\s*", r"\s+\w+['′’]*\s*="),
    "missing": (Keyword.Constant, r".* or\s+", r"\s*(#|$)"),
}
"""The words that are keywords in some places and names in others. For each, its token as a
keyword, and the patterns of what then comes before and after it on its line."""


@cache
def _grammar() -> Any:
    from lark import Lark

    grammar = files("svmdsl.grammars").joinpath("svm.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="earley", lexer="basic")


class SvmLexer(Lexer):
    """The Pygments lexer for svmdsl's models."""

    name = "svmdsl"
    aliases = ["svm", "svmdsl"]
    filenames = ["*.svm"]
    mimetypes = ["text/x-svm"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        lines = text.split("\n")
        for word in _grammar().lex(text, dont_ignore=True):
            line, column = lines[word.line - 1], word.column - 1
            token = _TOKENS.get(word.type, Operator)
            if word.type.startswith("__IGNORE"):
                token = Comment.Single if word.startswith("#") else Whitespace
            elif token is Name:
                token = _name_token(line[:column], word.value, line[column + len(word) :])
            yield word.start_pos, token, word.value


def _name_token(before: str, word: str, after: str) -> Any:
    """Give the token of a name, from what stands before and after it on its line."""
    from svmdsl.atoms import FUNCTIONS
    from svmdsl.language.checking.rearranging import USAGE

    if word in _BY_CONTEXT:
        token, preceding, following = _BY_CONTEXT[word]
        if re.fullmatch(preceding, before) and re.match(following, after):
            return token
    if after.lstrip().startswith("("):
        return Name.Builtin if word in (*FUNCTIONS, *USAGE, "dual", "∑") else Name.Function
    return Name.Label if after.lstrip().startswith(":") else Name
