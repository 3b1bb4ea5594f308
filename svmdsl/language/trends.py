"""What can be told of a value with no data: its signs, and which way it moves with each curved
function in it. Whatever is in doubt is forgotten, so that nothing is refused on a guess."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from svmdsl.atoms import Atom, signs
from svmdsl.atoms.divide import RECIPROCAL
from svmdsl.atoms.log import LOG
from svmdsl.atoms.quadratic import QUADRATIC
from svmdsl.atoms.signs import ANY, NEGATIVE, NOT_NEGATIVE, POSITIVE, Possible
from svmdsl.errors import Span, SvmError


@dataclass(frozen=True)
class Curve:
    """A function that is solved only where it is convex."""

    atom: Atom
    span: Span
    way: int
    """1 if the value rises with the function's helper, -1 if it falls, and 0 if it does both."""
    is_outer: bool = False
    """The value may be a monotone function of this one's argument alone."""
    is_unsigned: bool = False
    """Its argument may be negative, where it is not convex."""


@dataclass(frozen=True)
class Trend:
    """The checker's `Operand`."""

    degree: int = 0
    constant: float | None = None
    signs: Possible = ANY
    curves: Mapping[Hashable, Curve] = field(default_factory=dict)
    bend: int = 0
    """1 if its quadratic part is squares, and -1 if it is their negative."""
    is_free: bool = False
    """It holds a variable that has no bounds."""
    crosses: bool = False
    """No bound that the compiler finds keeps it to one sign."""
    shape = ()

    @staticmethod
    def number(value: float) -> Trend:
        return Trend(0, value, signs.sign_of(value))

    def negated(self) -> Trend:
        return self.times(Trend.number(-1))

    def times(self, known: Trend) -> Trend:
        if self.constant is not None and known.constant is not None:
            return Trend.number(self.constant * known.constant)
        way, possible = _way(known.signs), signs.multiplied(self.signs, known.signs)
        if known.constant == 0:
            return Trend(self.degree, None, possible)
        curves = self._turned(way) if way else self.in_doubt()
        return replace(self, constant=None, signs=possible, curves=curves, bend=self.bend * way)

    def plus(self, other: Trend) -> Trend:
        if self.constant is not None and other.constant is not None:
            return Trend.number(self.constant + other.constant)
        both = (self, other)
        curves = [each.inner() if self.degree and other.degree else each.curves for each in both]
        cancelling = {k for k, c in curves[0].items() if c.way != curves[1].get(k, c).way}
        bends = {each.bend for each in both if each.degree == 2}
        return Trend(
            max(self.degree, other.degree),
            None,
            signs.added([self.signs, other.signs]),
            {k: curve for k, curve in {**curves[0], **curves[1]}.items() if k not in cancelling},
            bends.pop() if len(bends) == 1 else 0,
            self.is_free or other.is_free,
            self.crosses or other.crosses,
        )

    def inner(self) -> dict[Hashable, Curve]:
        return {key: replace(curve, is_outer=False) for key, curve in self.curves.items()}

    def in_doubt(self) -> dict[Hashable, Curve]:
        """The curves times an unknown sign. If they point both ways, some are sure to be wrong."""
        inner = {key: curve for key, curve in self.curves.items() if not curve.is_outer}
        ways = {curve.way for curve in inner.values()}
        return _both_ways(inner) if 0 in ways or len(ways) > 1 else {}

    def by_size(self) -> dict[Hashable, Curve]:
        """The curves of its absolute value."""
        if way := _way(self.signs):
            return self._turned(way)
        return _both_ways(self.curves) if self.crosses else self.in_doubt()

    def _turned(self, way: int) -> dict[Hashable, Curve]:
        return {key: replace(curve, way=curve.way * way) for key, curve in self.curves.items()}


def _way(possible: Possible) -> int:
    return sum(possible)


def _both_ways(curves: Mapping[Hashable, Curve]) -> dict[Hashable, Curve]:
    return {key: replace(curve, way=0) for key, curve in curves.items()}


@dataclass(frozen=True)
class Call:
    """The checker's `Builder`. Two calls with one key have the same value."""

    key: Hashable
    span: Span
    is_array: bool = False
    """It runs over loops or over an array."""

    def each(self, atom: Atom, *arguments: Trend) -> Trend:
        possible = atom.sign([each.signs for each in arguments])
        if not any(each.degree for each in arguments):
            return Trend(signs=possible)
        curves: dict[Hashable, Curve] = {}
        is_outer = len(arguments) == 1 and not atom.reduces
        for place, each in enumerate(arguments):
            each = each if atom.takes_quadratics else self.affine(each)
            each = each if is_outer else replace(each, curves=each.inner())
            match atom.way(place):
                case "increasing":
                    curves |= each.curves
                case "decreasing":
                    curves |= each.negated().curves
                case "with size":
                    curves |= each.by_size()
                case _:
                    curves |= _both_ways(each.curves)
        is_negative = arguments[-1].is_free or arguments[-1].signs - {0} == NEGATIVE
        unsigned = atom.domain == "declared" and is_negative
        if unsigned and not atom.trend(-math.inf, math.inf):
            raise atom.unsigned(self.span)
        if not (atom.has_exact_form or atom.is_piecewise_linear):
            way = {"convex": 1, "concave": -1}.get(atom.curvature or "", 0)
            curves[self.key, atom] = Curve(
                atom, self.span, 0 if unsigned else way, is_outer, unsigned
            )
        return Trend(1, None, possible, curves, crosses=atom is LOG)

    across = each

    def affine(self, argument: Trend) -> Trend:
        if argument.degree < 2 or not argument.bend:
            return replace(argument, degree=min(1, argument.degree))
        turn = Trend.number(argument.bend)
        helper = self.each(QUADRATIC, argument.times(turn)).times(turn)
        return replace(helper, signs=argument.signs, is_free=argument.is_free)

    def root(self, norm: Atom, squares: Trend) -> Trend:
        if squares.bend < 0:
            raise SvmError("this is not a sum of squares")
        return Trend(1, None, NOT_NEGATIVE, squares.curves)

    def of_squares(self, atom: Atom, squares: Trend, other: Trend) -> Trend:
        if not squares.bend:
            return Trend(1)
        turn = Trend.number(squares.bend)
        return self.each(atom, self.root(atom, squares.times(turn)), other).times(turn)

    def total(self, argument: Trend) -> Trend:
        curves = argument.inner() if self.is_array else argument.curves
        return replace(
            argument, constant=None, signs=signs.added([argument.signs] * 2), curves=curves
        )

    mean = total

    def product(self, left: Trend, right: Trend) -> Trend:
        if not (left.degree and right.degree):
            return right.times(left) if right.degree else left.times(right)
        if left is right:
            return Trend(2, None, NOT_NEGATIVE, left.by_size(), bend=1)
        curves = {**left.inner(), **right.inner()}
        # With nothing but reciprocals and quadratics, it may still be a quadratic programme.
        hard = {k: c for k, c in curves.items() if c.atom not in (RECIPROCAL, QUADRATIC)}
        return Trend(2, None, signs.multiplied(left.signs, right.signs), _both_ways(hard))

    def quotient(self, above: Trend, known: Trend) -> Trend:
        return above.times(
            Trend.number(1 / known.constant) if known.constant else Trend(signs=known.signs)
        )

    def ones(self, like: Trend) -> Trend:
        return Trend.number(1)

    def positive(self, known: Trend, fault: str) -> Trend:
        return replace(known, signs=POSITIVE)
