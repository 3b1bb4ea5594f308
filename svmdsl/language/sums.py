"""Building `a + b - c + ...` so that a sum of thousands of terms is still a shallow tree."""

from dataclasses import replace

from svmdsl.language.tree import Binary, Expr

_LONGEST_RUN = 32
_GROUP = 16

_Term = tuple[str, Expr]


def add_up(first: Expr, rest: list[_Term]) -> Expr:
    """Build a sum from left to right, with terms bracketed in groups where there are many.

    A first term that is itself a sum joins the run, so no tree has a run above `_LONGEST_RUN`.
    Printing such a tree and parsing it again therefore gives the same tree.
    """
    while isinstance(first, Binary) and first.operator in "+-":
        rest = [(first.operator, first.right), *rest]
        first = first.left
    while len(rest) > _LONGEST_RUN:
        rest = [_bracket(rest[start : start + _GROUP]) for start in range(0, len(rest), _GROUP)]
    for sign, term in rest:
        first = Binary(sign, first, term, span=replace(first.span, end=term.span.end))
    return first


def _bracket(terms: list[_Term]) -> _Term:
    """Write `- a + b - c` as `- (a - b + c)`."""
    (outer, first), *rest = terms
    return outer, add_up(first, [("+" if sign == outer else "-", term) for sign, term in rest])
