"""`sum(a[i] * a[j] * (X[i] @ X[j]) for i in n, j in n)` is `norm(sum(a[i] * X[i] for i in n))^2`,
which needs no number for each pair of rows."""

from functools import reduce

from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import operands
from svmdsl.language.uses import free_locals, is_known, substituted


def as_squared_norm(node: t.Reduce) -> t.Expr | None:
    """Write a double sum of unknowns as a squared norm, if it says of one index just what it says
    of the other."""
    if node.function != "sum" or len(node.loops) != 2 or node.axes or is_known(node):
        return None
    first, second = node.loops
    if not isinstance(first.over, str) or first.over != second.over:
        return None

    turn = {second.symbol: t.Name(first.name, symbol=first.symbol)}

    def indices(part: t.Expr) -> tuple[bool, ...]:
        """Say whether the part uses the first index, and whether it uses the second."""
        used = free_locals(part)
        return first.symbol in used, second.symbol in used

    def half(parts: list[t.Expr]) -> list[t.Expr] | None:
        """Give the parts on the first index, if the rest are the same on the second."""
        own = [each for each in parts if indices(each) == (True, False)]
        others = [substituted(each, turn) for each in parts if indices(each) == (False, True)]
        same = all(own.count(each) == others.count(each) for each in own)
        return own if same and 2 * len(own) == 2 * len(others) == len(parts) else None

    def times(left: t.Expr, right: t.Expr) -> t.Expr:
        return t.Binary("*", left, right, span=node.span, axes=left.axes or right.axes)

    factors = _factors(node.body)
    outside = [each for each in factors if not any(indices(each)) and not each.axes]
    own = half([each for each in factors if each not in outside])
    tests = half(operands(node.condition, "and"))
    if own is None or tests is None or sum(len(each.axes) for each in own) != 1:
        return None
    body = reduce(times, sorted(own, key=lambda each: len(each.axes)))
    test = reduce(lambda a, b: t.Logical("and", a, b, span=node.span), tests) if tests else None
    vector = t.Reduce("sum", body, (first,), test, span=node.span, axes=body.axes)
    square = t.Binary("^", t.Call("norm", (vector,), span=node.span), t.Number(2.0), span=node.span)
    return reduce(times, [*outside, square])


def _factors(node: t.Expr) -> list[t.Expr]:
    """List the numbers that the node multiplies, and the two vectors of each dot product."""
    match node:
        case t.Binary("*", left, right) if not (left.axes and right.axes):
            return _factors(left) + _factors(right)
        case t.Binary("@", left, right) if len(left.axes) == len(right.axes) == 1:
            return _factors(left) + _factors(right)
    return [node]
