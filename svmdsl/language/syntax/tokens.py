"""Tokens, and the transposes among them as papers write those: `wᵀx`, `w^T x` and `aᵀ Q a`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import lark

from svmdsl.errors import Span

_PLAIN = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "∗": "*", "⋅": "·", "′": "'", "’": "'", "∞": "inf"}
    | {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "∑": "sum"}
)
_OPENS, _CLOSES = ("_LPAR", "_LSQB"), ("_RPAR", "_RSQB")
_FACTOR_ENDS = ("NAME", "_PASTED_TRANSPOSE", *_CLOSES)


class Token(lark.Token):
    """A piece of text with a `type`, which is the name of a terminal in the grammar."""

    span: Span

    @property
    def plain(self) -> str:
        """The text with pasted signs as the keyboard has them."""
        return self.translate(_PLAIN)


def token_at(span: Span, kind: str, text: str) -> Token:
    token = Token(kind, text, span.start, end_pos=span.end)
    token.span = span
    return token


def with_transposes(written: Iterable[Token]) -> Iterator[Token]:
    """Read `^T` as a transpose, and put an `_ADJACENT` token between the factors that stand side by
    side after a transpose."""
    in_product, last = [False], Token("_NEWLINE", "")
    for token in _raised_letters(list(written)):
        is_call = last.type == "NAME" and token.type == "_LPAR" and last.end_pos == token.start_pos
        starts_factor = token.type in ("NAME", "_LPAR") and not is_call
        if in_product[-1] and starts_factor and last.type in _FACTOR_ENDS:
            yield token_at(replace(token.span, end=token.span.start), "_ADJACENT", "@")
        if token.type in _OPENS:
            in_product.append(False)
        elif token.type in _CLOSES:
            in_product = in_product[:-1] or [False]
        elif token.type != "NAME":
            in_product[-1] = token.type == "_PASTED_TRANSPOSE"
        yield token
        last = token


def _raised_letters(tokens: list[Token]) -> list[Token]:
    """Turn each `^T` into a transpose, unless the model has a name T. A name that stands only after
    `^` is declared nowhere, so it does not count. `w^Tx` is split if x is a name."""
    raised = {place + 1 for place, each in enumerate(tokens) if each == "^"}
    names = {str(e) for place, e in enumerate(tokens) if e.type == "NAME" and place not in raised}
    found: list[Token] = []
    for place, token in enumerate(tokens):
        is_undeclared = place in raised and token[0] == "T" and names.isdisjoint(("T", token))
        if is_undeclared and (token == "T" or token[1:] in names):
            split, rest = token.span.start + 1, token[1:]
            found[-1] = token_at(replace(found[-1].span, end=split), "_PASTED_TRANSPOSE", "^T")
            found += [token_at(replace(token.span, start=split), "NAME", rest)] if rest else []
        else:
            found.append(token)
    return found
