"""The range and the signs of a value, as far as the declarations tell."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import TypeAlias

from svmdsl.atoms.signs import Possible
from svmdsl.language import tree as t
from svmdsl.language.spellings.applications import Application, application
from svmdsl.language.walk import literal
from svmdsl.normal.terms import Entry, Sum, Term, collected
from svmdsl.normal.trees import Ix

Interval: TypeAlias = tuple[float, float]
"""The least and the greatest value. An open end is the next number inside it."""
ROUNDING = 1e-9
"""A sum counts as 0 below this share of its terms' size, which allows for ten written digits."""
_ALL, _TINY = (-math.inf, math.inf), math.ulp(0)
_RISING = {"exp": math.exp, "log": math.log, "sqrt": math.sqrt, "tanh": math.tanh}


class Signs:
    """Interval arithmetic on the declared domains.

    With `at_defaults`, each param is taken at its default, and not at any value in its domain.
    """

    is_exact = False
    """Whether the ends of each range are values that occur."""

    def __init__(self, program: t.Program, at_defaults: bool = False) -> None:
        self.named: dict[str, Interval] = dict.fromkeys(program.axes, (1, math.inf))
        for each in program.statements:
            if isinstance(each, t.Data | t.Param | t.Var):
                self.named[each.name] = self._within(each.domain or t.Domain())
            if isinstance(each, t.Var) and each.condition:
                self.named[each.name] = _hull([self.named[each.name], (0, 0)])
            elif isinstance(each, t.Param) and at_defaults:
                low, high = zip(self.named[each.name], self.of_node(each.default), strict=True)
                self.named[each.name] = max(low), min(high)
            elif isinstance(each, t.Let):
                self.named[each.name] = self.of_node(each.value)

    def declare(self, name: str, possible: Possible) -> None:
        """Record the signs of a name that the model does not declare, such as a piece's."""
        self.named[name] = _interval(possible)

    def of(self, value: Sum) -> Possible:
        """Return the signs that a sum can take."""
        return signs_in(self.range(value))

    def range(self, value: Sum) -> Interval:
        """Return an interval that holds every value of a sum."""
        low, high = _added(map(self._of_term, collected(value) if value[1:] else value))
        if low == high and value[1:]:
            # A term that varies has cancelled exactly, so only the fixed ones were rounded.
            sizes = (abs(least) for least, most in map(self._of_term, value) if least == most)
            return (0, 0) if abs(low) <= ROUNDING * sum(sizes) else (low, high)
        return low, high

    def _of_term(self, term: Term) -> Interval:
        factors = (_raised(self.of_node(base), power) for base, power in term.factors)
        found = reduce(_multiplied, factors, (float(term.scale),) * 2)
        return _repeated(found, bool(term.summed), bool(term.guards))

    def _within(self, domain: t.Domain) -> Interval:
        if domain.members or domain.classes:
            return (domain.members[0], domain.members[-1]) if domain.members else (1, math.inf)
        low = self.of_node(domain.lower)[0] if domain.lower else -math.inf
        high = self.of_node(domain.upper)[1] if domain.upper else math.inf
        low = math.nextafter(low, math.inf) if domain.lower_strict else low
        return low, math.nextafter(high, -math.inf) if domain.upper_strict else high

    def of_node(self, node: t.Expr) -> Interval:
        """Return an interval that holds every entry of an expression."""
        if (value := literal(node)) is not None:
            return value, value
        match node:
            case Ix():
                return (1, math.inf) if node.axis else _ALL
            case Entry(array=t.Expr() as array):
                return self.of_node(array)
            case t.Name(name) | Entry(name):
                return _ALL if node.symbol.is_local else self.named.get(name, _ALL)
            case t.Index(inner) | t.Slice(inner) | t.Transpose(inner) | t.Comprehension(inner):
                return self.of_node(inner)
            case t.Negate(inner):
                return _multiplied((-1, -1), self.of_node(inner))
            case t.Binary(operator, left, right):
                return _combined(operator, self.of_node(left), self.of_node(right))
            case t.Conditional(then, _, otherwise):
                return _hull(map(self.of_node, (then, otherwise)))
            case t.ListOf(items):
                return _hull(map(self.of_node, items))
        found = application(node)
        return self._of_atom(found) if found else _ALL

    def _of_atom(self, found: Application) -> Interval:
        atom, ranges = found.atom, [*map(self.of_node, found.arguments)]
        may_be_empty = bool(found.over and atom.skips_zeros)
        if atom.name in ("max", "min", "mean"):
            low, high = map(min if atom.name == "min" else max, zip(*ranges, strict=True))
            return low, high
        if atom.name == "sum":
            return _repeated(ranges[0], True, may_be_empty)
        if atom.name in _RISING:
            with suppress(ValueError, OverflowError):
                low, high = map(_RISING[atom.name], ranges[0])
                return (max(low, _TINY), max(high, _TINY)) if atom.name == "exp" else (low, high)
        return _repeated(_interval(atom.sign([*map(signs_in, ranges)])), False, may_be_empty)


def signs_in(interval: Interval) -> Possible:
    low, high = ((end > 0) - (end < 0) for end in interval)
    return frozenset(range(low, high + 1))


def _interval(possible: Possible) -> Interval:
    low = {-1: -math.inf, 0: 0, 1: _TINY}[min(possible, default=-1)]
    return low, {-1: -_TINY, 0: 0, 1: math.inf}[max(possible, default=1)]


def _hull(intervals: Iterable[Interval]) -> Interval:
    """Return the smallest interval that holds all of these."""
    lows, highs = zip(*intervals, strict=True)
    return min(lows), max(highs)


def _added(intervals: Iterable[Interval]) -> Interval:
    low, high = map(sum, zip((0.0, 0.0), *intervals, strict=True))
    return _ALL if math.isnan(low) or math.isnan(high) else (low, high)


def _multiplied(left: Interval, right: Interval) -> Interval:
    """Multiply two intervals. A product that underflows keeps its sign, and is not rounded to 0."""
    ends = [a and b and math.copysign(max(abs(a * b), _TINY), a * b) for a in left for b in right]
    return min(ends), max(ends)


def _repeated(interval: Interval, many_times: bool, or_never: bool) -> Interval:
    """Return the range of a sum of values from the interval, which may have many terms or none."""
    return _multiplied(interval, (0 if or_never else 1, math.inf if many_times else 1))


def _raised(base: Interval, power: float) -> Interval:
    """Raise an interval to a power. A divisor is taken not to be 0, and the base of a fractional
    power not to be negative."""
    low, high = base
    if power % 2 != 1:
        low, high = max(0, low, -high), max(-low, high)
    if power < 0 and low < 0 < high:
        return _ALL

    def end(value: float, side: float) -> float:
        try:
            size = abs(value) ** power
        except (OverflowError, ZeroDivisionError):
            size = math.inf
        return math.copysign(max(size, _TINY) if value else size, value or side)

    return _hull([(end(low, 1),) * 2, (end(high, low or 1),) * 2])


def _combined(operator: str, left: Interval, right: Interval) -> Interval:
    """Apply a binary operator to two intervals."""
    if operator in "+-":
        return _added([left, right if operator == "+" else (-right[1], -right[0])])
    if operator != "^":
        product = _multiplied(left, _raised(right, -1) if operator == "/" else right)
        return _repeated(product, operator == "@", False)
    if right[0] == right[1]:
        return _raised(left, right[0])
    return _ALL if left[0] < 0 else (_TINY if left[0] else 0, math.inf)
