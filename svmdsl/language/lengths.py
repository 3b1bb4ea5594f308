"""Arithmetic on lengths with no data: `d + 1` is not `d`, and `s..s + 2` has 3 entries."""

from collections import defaultdict
from collections.abc import Iterator

from svmdsl.language import tree as t
from svmdsl.language.printing.printer import unparse
from svmdsl.language.walk import literal

ONE: t.Expr = t.Number(1.0)


def length(value: t.Expr) -> int | t.Length:
    """Return the axis that is this long, with like terms gathered and the positive ones first."""
    weights: dict[t.Expr, float] = defaultdict(float)
    for term, weight in _terms(value, 1.0):
        weights[term] += weight
    constant = weights.pop(ONE, 0.0)
    if not any(weights.values()) and constant.is_integer():
        return int(constant)
    whole: t.Expr | None = None
    for term, weight in sorted([*weights.items(), (ONE, constant)], key=lambda pair: pair[1] <= 0):
        if abs(weight) != 1:
            size = t.Number(abs(weight))
            term = size if term is ONE else t.Binary("*", size, term)
        if weight and whole:
            whole = t.Binary("+" if weight > 0 else "-", whole, term)
        elif weight:
            whole = term if weight > 0 else t.Negate(term)
    assert whole is not None
    return t.Length(whole, unparse(whole))


def range_length(over: t.Range) -> int | t.Length:
    """Return the number of entries in a range."""
    return length(t.Binary("+", t.Binary("-", over.last, over.first), ONE))


def size_of(axis: t.Axis) -> t.Expr:
    """Return an expression for the length of an axis."""
    if isinstance(axis, t.Length | t.RangeAxis):
        return axis.value
    return t.Name(axis) if isinstance(axis, str) else t.Number(float(axis))


def _terms(node: t.Expr, weight: float) -> Iterator[tuple[t.Expr, float]]:
    """Yield each term of `weight * node` that is not a sum or a multiple, with its weight."""
    match node:
        case _ if (number := literal(node)) is not None:
            yield ONE, weight * number
        case t.Binary("+" | "-" as operator, left, right):
            yield from _terms(left, weight)
            yield from _terms(right, weight if operator == "+" else -weight)
        case t.Binary("*", left, right) if factor := literal(left) or literal(right):
            yield from _terms(right if literal(left) else left, weight * factor)
        case t.Negate(operand):
            yield from _terms(operand, -weight)
        case _:
            yield node, weight
