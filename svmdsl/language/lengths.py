"""Arithmetic on lengths with no data: `d + 1` is not `d`, and `s..s + 2` has 3 entries."""

from svmdsl.language import tree as t
from svmdsl.language.printing.printer import unparse
from svmdsl.language.walk import literal

_ONE = t.Number(1)


def length(value: t.Expr) -> int | t.Length:
    """The axis that is this long, with like terms gathered."""
    terms = _terms(value)
    constant = terms.pop(_ONE, 0.0)
    if not terms and constant.is_integer():
        return int(constant)
    whole: t.Expr | None = None
    for term, weight in sorted([*terms.items(), (_ONE, constant)], key=lambda pair: pair[1] <= 0):
        if abs(weight) != 1:
            size = t.Number(abs(weight))
            term = size if term is _ONE else t.Binary("*", size, term)
        if weight and whole:
            whole = t.Binary("+" if weight > 0 else "-", whole, term)
        elif weight:
            whole = term if weight > 0 else t.Negate(term)
    assert whole is not None
    return t.Length(whole, unparse(whole))


def size_of(axis: t.Axis) -> t.Expr:
    if isinstance(axis, t.Length):
        return axis.value
    return t.Name(axis) if isinstance(axis, str) else t.Number(axis)


def differ(first: t.Axis, second: t.Axis) -> bool:
    """Whether two axes have different lengths on any data."""
    gap = length(t.Binary("-", size_of(first), size_of(second)))
    return isinstance(gap, int) and gap != 0


def _terms(node: t.Expr) -> dict[t.Expr, float]:
    """The weight of each term that is not a sum or a multiple."""
    if (number := literal(node)) is not None:
        return {_ONE: float(number)}
    match node:
        case t.Binary("+" | "-" as operator, left, right):
            parts = [(1.0, left), (1.0 if operator == "+" else -1.0, right)]
        case t.Binary("*", left, right) if factor := literal(left):
            parts = [(factor, right)]
        case t.Binary("*", left, right) if factor := literal(right):
            parts = [(factor, left)]
        case t.Negate(operand):
            parts = [(-1.0, operand)]
        case _:
            return {node: 1.0}
    terms: dict[t.Expr, float] = {}
    for scale, part in parts:
        for term, weight in _terms(part).items():
            terms[term] = terms.get(term, 0.0) + scale * weight
    return {term: weight for term, weight in terms.items() if weight}
