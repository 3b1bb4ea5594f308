"""Syntax colouring for Pygments, with the tokens of `grammars/svm.lark`.

Pygments loads every plug-in to look for any language, so the grammar is read only when used.
"""

from __future__ import annotations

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

_MAP = re.compile(r"[^\S\n]+(?!(?:if|else|and|or|in)\b)[^\W\d][^\s(]*[^\S\n]*\(")
"""What follows `kernel` where that opens a statement, and is no name."""
_STATEMENT = re.compile(r"[^\S\n]*(then[^\S\n]*(#.*)?|score[^\S\n]+\w+['′’]*[^\S\n]*=.*)$", re.M)
"""A line on which `then` or `score` is no name."""
_NEXT = re.compile(r"[^\S\n]*(.?)")


@cache
def _terminals() -> re.Pattern[str]:
    """A named group for each terminal, in the order in which the parser's own lexer tries them."""
    from lark import Lark

    grammar = files("svmdsl.grammars").joinpath("svm.lark").read_text(encoding="utf-8")
    terminals = sorted(
        Lark(grammar, parser="earley", lexer="basic").terminals,
        key=lambda each: (-each.priority, -each.pattern.max_width, -len(each.pattern.value)),
    )
    return re.compile("|".join(f"(?P<{e.name}>{e.pattern.to_regexp()})" for e in terminals))


class SvmLexer(Lexer):
    """For svmdsl's models."""

    name = "svmdsl"
    aliases = ["svm", "svmdsl"]
    filenames = ["*.svm"]
    mimetypes = ["text/x-svm"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        for match in _terminals().finditer(text):
            yield match.start(), _token(match), match[0]


def _token(match: re.Match[str]) -> Any:
    from svmdsl.atoms import FUNCTIONS
    from svmdsl.language.checking.rearranging import USAGE

    terminal, word = match.lastgroup or "", match[0]
    if terminal.startswith("__IGNORE"):
        return Comment.Single if word.startswith("#") else Whitespace
    if word == "kernel" and _MAP.match(match.string, match.end()):
        return Keyword.Declaration
    if word in ("then", "score"):
        line = _STATEMENT.match(match.string, match.string.rfind("\n", 0, match.start()) + 1)
        if line and line.start(1) == match.start():
            return Keyword if word == "then" else Keyword.Declaration
    if terminal == "NAME" and (following := _NEXT.match(match.string, match.end())):
        if following[1] == "(":
            return Name.Builtin if word in (*FUNCTIONS, *USAGE, "dual", "∑") else Name.Function
        if word == "missing" and match.string[: match.start()].rstrip().endswith(" or"):
            return Keyword.Constant if following[1] in ("", "#") else Name
        if following[1] == ":":
            return Name.Label
    return _TOKENS.get(terminal, Operator)
