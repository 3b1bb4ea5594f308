"""Transposes as papers write them: `wᵀx`, `w^T x` and `aᵀ Q a`."""

from collections.abc import Iterable, Iterator

from lark import Token

_OPENS, _CLOSES = ("_LPAR", "_LSQB"), ("_RPAR", "_RSQB")
_FACTOR_ENDS = ("NAME", "PASTED_TRANSPOSE", *_CLOSES)


def with_transposes(written: Iterable[Token]) -> list[Token]:
    """The tokens with `^T` as a transpose, and a mark between the factors that follow one."""
    return list(_marked(_raised_letters(list(written))))


def _raised_letters(tokens: list[Token]) -> Iterator[Token]:
    """A name that stands only after `^` is declared nowhere, so `^T` is then no power."""
    raised = {place + 1 for place, each in enumerate(tokens) if each == "^"}
    names = {str(e) for place, e in enumerate(tokens) if e.type == "NAME" and place not in raised}
    transposes = {
        place
        for place, each in enumerate(tokens)
        if place in raised and each[0] == "T" and names.isdisjoint(("T", each))
        if each[1:] in names or each == "T"
    }
    for place, token in enumerate(tokens):
        if place in transposes:
            split = (token.start_pos or 0) + 1
            yield _token("PASTED_TRANSPOSE", "^T", tokens[place - 1], split)
            if rest := token[1:]:
                yield Token("NAME", rest, split, 0, 0, 0, 0, token.end_pos)
        elif place + 1 not in transposes:
            yield token


def _marked(tokens: Iterable[Token]) -> Iterator[Token]:
    in_product, last = [False], Token("_NEWLINE", "")
    for token in tokens:
        is_call = last.type == "NAME" and token.type == "_LPAR" and last.end_pos == token.start_pos
        starts_factor = token.type in ("NAME", "_LPAR") and not is_call
        if in_product[-1] and starts_factor and last.type in _FACTOR_ENDS:
            yield _token("_ADJACENT", "@", token, token.start_pos)
        if token.type in _OPENS:
            in_product.append(False)
        elif token.type in _CLOSES:
            in_product = in_product[:-1] or [False]
        elif token.type != "NAME":
            in_product[-1] = token.type == "PASTED_TRANSPOSE"
        yield (last := token)


def _token(kind: str, text: str, first: Token, end: int | None) -> Token:
    return Token(kind, text, first.start_pos, first.line, first.column, 0, 0, end)
