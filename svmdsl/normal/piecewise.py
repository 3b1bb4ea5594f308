"""`f if condition else g` on an unknown e, as hinges, squares and Huber functions.

It is its first piece's tangent at the first knot, plus a hinge for each jump in the slope, plus
a term for each curved piece, which is level below that piece and straight above it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cmp_to_key, reduce
from itertools import pairwise, zip_longest

from svmdsl.atoms import Atom
from svmdsl.atoms.huber import ATOM as HUBER
from svmdsl.atoms.max import MAX
from svmdsl.atoms.quadratic import SQUARE
from svmdsl.atoms.signs import NEGATIVE, POSITIVE
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.compositions import alike
from svmdsl.language.pieces import tested_side
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal, walk
from svmdsl.normal.pieces import Piece, Pieces, unreadable
from svmdsl.normal.terms import Sum, Term, bracketed, collected, minus, scaled, times

_Polynomial = tuple[Sum, ...]
"""Its coefficients, from the constant up."""
_ONE: Sum = (Term(),)


def piecewise(
    node: t.Conditional, expand: Callable[[t.Expr], Sum], pieces: Pieces, guards: tuple[t.Expr, ...]
) -> Sum:
    argument = tested_side(node, lambda each: not is_known(each))
    reader, e = _Reader(node, argument, expand, pieces), expand(argument)
    knots = reader.knots()
    inner = (scaled(low + high, Fraction(1, 2)) for low, high in pairwise(knots))
    points = [minus(knots[0], _ONE), *inner, knots[-1] + _ONE]
    parts = [reader.polynomial(node, point) for point in points]

    def hinge(body: Sum, outer: Atom | None = None) -> Sum:
        inner = pieces.new(Piece(MAX, (body, ()), guards, node.span))
        return pieces.new(Piece(outer, (inner,), guards, node.span)) if outer else inner

    def bend(part: _Polynomial) -> Sum:
        return part[2] if part[2:] else ()

    def slope(part: _Polynomial, at: Sum) -> Sum:
        return _value(tuple(scaled(each, power) for power, each in enumerate(part))[1:], at)

    found = _value(parts[0], knots[0]) + times(slope(parts[0], knots[0]), minus(e, knots[0]))
    for knot, (below, above) in zip(knots, pairwise(parts), strict=True):
        if minus(_value(above, knot), _value(below, knot)):
            raise reader.refusal("the declarations do not show that these pieces join up")
        if jump := minus(slope(above, knot), slope(below, knot)):
            found += times(jump, hinge(minus(e, knot)))
    for part, excess in ((parts[0], minus(knots[0], e)), (parts[-1], minus(e, knots[-1]))):
        if bend(part):
            found += times(bend(part), hinge(excess, SQUARE))
    for part, (low, high) in zip(parts[1:-1], pairwise(knots), strict=True):
        if bend(part):
            width = bracketed(minus(high, low))
            weight = times(scaled(bend(part), 2), times((width,), (width,)))
            found += times(weight, hinge(times((width.inverse(),), minus(e, low)), HUBER))
    return collected(found)


def _value(polynomial: _Polynomial, at: Sum) -> Sum:
    nothing: Sum = ()
    return reduce(lambda rest, own: collected(times(rest, at) + own), polynomial[::-1], nothing)


def _sum(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    return tuple(collected(a + b) for a, b in zip_longest(left, right, fillvalue=()))


def _product(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    rows = (((),) * power + tuple(times(a, b) for b in right) for power, a in enumerate(left))
    return reduce(_sum, rows, ())


class _Reader:
    """The formula as a polynomial in its argument, near a point."""

    def __init__(
        self, node: t.Expr, argument: t.Expr, expand: Callable[[t.Expr], Sum], pieces: Pieces
    ) -> None:
        self._node, self._argument, self._expand, self._signs = node, argument, expand, pieces.signs

    def refusal(self, what: str) -> SvmError:
        return unreadable(what, self._node.span, "write it with max, abs or huber")

    def knots(self) -> list[Sum]:
        """Where a comparison turns, in ascending order."""
        found: list[Sum] = []
        tests = [e for e in walk(self._node) if isinstance(e, t.Compare) and not is_known(e)]
        sizes = (e for e in walk(self._node) if isinstance(e, t.Call) and not is_known(e))
        has_abs = any(each.function == "abs" for each in sizes)
        for test in tests:
            for side in (_ONE, scaled(_ONE, -1))[: 1 + has_abs]:
                level, rate, *rest = *self.polynomial(self._gap(test), side), ()
                if len(rate) != 1 or any(rest):
                    raise self.refusal("this condition is not a bound on one unknown expression")
                found.append(collected(times(scaled(level, -1), (rate[0].inverse(),))))
        found += [()] * has_abs
        own = [a for place, a in enumerate(found) if all(minus(a, b) for b in found[:place])]
        return sorted(own, key=cmp_to_key(self._order))

    def _order(self, first: Sum, second: Sum) -> int:
        return self._sign(minus(first, second))

    def polynomial(self, node: t.Expr, near: Sum) -> _Polynomial:
        if alike(node, self._argument):
            return (), _ONE
        if is_known(node):
            return (self._known(node),)
        match node:
            case t.Negate(operand):
                return tuple(scaled(each, -1) for each in self.polynomial(operand, near))
            case t.Binary("+" | "-" as sign, left, right):
                right = right if sign == "+" else t.Negate(right)
                return _sum(self.polynomial(left, near), self.polynomial(right, near))
            case t.Binary("^", base, power) if literal(power) == 2:
                return self.polynomial(t.Binary("*", base, base), near)
            case t.Binary("/", left, right) if is_known(right):
                inverse = replace(node, left=t.Number(1.0))
                return _product(self.polynomial(left, near), (self._expand(inverse),))
            case t.Binary("*", left, right):
                found = _product(self.polynomial(left, near), self.polynomial(right, near))
                if not any(found[3:]):
                    return found
            case t.Call("abs", (inner,)) if alike(inner, self._argument):
                return (), scaled(_ONE, self._sign(near))
            case t.Conditional(then, test, otherwise):
                return self.polynomial(then if self._holds(test, near) else otherwise, near)
        raise self.refusal("this choice is not made of polynomials in one unknown expression")

    def _known(self, node: t.Expr) -> Sum:
        """Multiplied out, so that what cancels is seen to."""
        match node:
            case t.Negate(operand):
                return scaled(self._known(operand), -1)
            case t.Binary("^", base, power) if literal(power) == 2:
                return self._known(t.Binary("*", base, base))
            case t.Binary("*", left, right):
                return collected(times(self._known(left), self._known(right)))
            case t.Binary("+" | "-" as sign, left, right):
                return self._known(left) + scaled(self._known(right), 1 if sign == "+" else -1)
            case t.Binary("/", left, _):
                return times(self._known(left), self._expand(replace(node, left=t.Number(1.0))))
        return self._expand(node)

    def _gap(self, test: t.Compare) -> t.Expr:
        return t.Binary("-", test.left, test.right)

    def _holds(self, test: t.Expr, near: Sum) -> bool:
        match test:
            case t.Logical(operator, left, right):
                return (all if operator == "and" else any)(
                    self._holds(e, near) for e in (left, right)
                )
            case t.Not(operand):
                return not self._holds(operand, near)
            case t.Compare("<" | "<=" | ">" | ">=" as operator):
                sign = self._sign(_value(self.polynomial(self._gap(test), near), near))
                return (sign > 0) == operator.startswith(">")
        raise self.refusal("this condition is not a bound on one unknown expression")

    def _sign(self, value: Sum) -> int:
        possible = self._signs.of(collected(value))
        if possible not in (POSITIVE, NEGATIVE):
            raise self.refusal("the declarations do not show the order of these pieces")
        return max(possible)
