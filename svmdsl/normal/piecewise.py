"""`f if condition else g` on an unknown e, as hinges, squares and Huber functions.

The choice is a polynomial in e between each two knots. So it is a tangent to its flattest piece,
plus a hinge for each jump in the slope, plus a term for each curved piece. That term is constant on
the side of the flattest piece, and linear on the other side: a Huber function of a hinge. For the
first and the last piece it is the square of a hinge.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cmp_to_key, partial, reduce
from itertools import pairwise, zip_longest

from svmdsl.atoms import Atom
from svmdsl.atoms.huber import Huber
from svmdsl.atoms.max import MAX
from svmdsl.atoms.quadratic import SQUARE
from svmdsl.atoms.signs import ANY, NEGATIVE, POSITIVE, ZERO
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.expressions import is_condition
from svmdsl.language.spellings.compositions import opened
from svmdsl.language.uses import alike, is_known
from svmdsl.language.walk import children, literal, walk
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece, Pieces, Unreadable
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Sum, Term, bracketed, collected, minus, scaled, single, times

RULE = (
    "a choice on an unknown must be a function of one expression, in pieces of degree at "
    "most 2 that join up; otherwise use max, min or abs, or switch with a var in {0, 1}"
)
_Polynomial = tuple[Sum, ...]
"""The coefficients, from the constant up."""
_Ends = dict[int, Sum]
"""The ends of an interval that are finite: the lower under 1, and the upper under -1."""
_Expand = Callable[[t.Expr], Sum]
_ONE: Sum = (Term(),)


class Rounded(Huber):
    """The Huber function in a choice, which messages call by the user's own words."""

    written = "a function made of these pieces"


def piecewise(node: t.Conditional, expand: _Expand, pieces: Pieces, guards: trees.Guards) -> Sum:
    """Expand a choice on an unknown, or refuse it if its pieces do not join up. If possible, it is
    taken as a convex or concave function of something, as SCAD is concave in `abs(w)`."""
    signs, read = pieces.signs, []
    for reader in _readers(node, expand, signs):
        found = _in_hinges(node, reader, reader.parts, pieces, guards)
        read.append((reader, found))
        weights = (signs.of((term.multiple,)) for term in found if pieces.of(term))
        if not {POSITIVE, NEGATIVE} <= {each - {0} for each in weights}:
            return found
    reader, found = read[0]
    if any(-1 in signs.of(part[2]) for part in reader.parts):
        return found
    convex = (_in_hinges(node, reader, each, pieces, guards) for each in _sections(reader, signs))
    negatives = tuple(scaled(each, -1) for each in convex)
    return scaled(pieces.new(Piece(MAX, negatives, guards, node.span)), -1)


def _sections(reader: _Reader, signs: Signs) -> Iterator[list[_Polynomial]]:
    """Yield the parts of convex functions whose least is the choice, if that is convex but for some
    corners. Each is the choice between two such corners, and has the others straightened out. A
    search can bound their least from below, as it cannot a difference of hinges."""
    corners = {}
    for at, (knot, pair) in enumerate(zip(reader.knots, pairwise(reader.parts), strict=True), 1):
        if signs.of(drop := minus(*(_slope(each, knot) for each in pair))) - {0} == POSITIVE:
            corners[at] = _product((drop,), (scaled(knot, -1), _ONE))
    for first in (0, *corners):
        parts = list(reader.parts)
        for at, line in corners.items():
            for place in range(at, len(parts)) if at > first else range(at):
                parts[place] = _sum(parts[place], line, 1 if at > first else -1)
        yield parts


def _in_hinges(
    node: t.Expr, reader: _Reader, parts: list[_Polynomial], pieces: Pieces, guards: trees.Guards
) -> Sum:
    """Write the function with these parts between the reader's knots as a sum of hinges, and of
    functions of them."""
    signs, e, knots = pieces.signs, reader.base, reader.knots
    flattest = min(range(len(parts)), key=lambda at: (bool(parts[at][2]), bool(parts[at][1])))
    curves: list[tuple[Sum, Sum, Atom | None]] = []
    """Each weight, what the hinge is taken of, and the function of that hinge."""
    for at, (below, above) in enumerate(pairwise(parts)):
        knot = knots[at]
        if any(ends := signs.range(_value(above, knot) + scaled(_value(below, knot), -1))):
            if ends[0] <= 0 <= ends[1] and not signs.is_exact:
                raise reader.doubt("the declarations do not show that these pieces join up")
            label = f"it jumps by {max(map(abs, ends)):.6g}" if ends[1] - ends[0] < 1e300 else None
            cause = "these pieces do not join up, so this is not convex"
            raise SvmError(cause, node.span, label, RULE)
        jump = _slope(above, knot) + scaled(_slope(below, knot), -1)
        curves.append((jump, minus(knot, e) if at < flattest else minus(e, knot), None))
    curves.append((parts[0][2], minus(knots[0], e), SQUARE))
    curves.append((parts[-1][2], minus(e, knots[-1]), SQUARE))
    for at, (low, high) in enumerate(pairwise(knots), 1):
        width = bracketed(minus(high, low))
        excess = minus(high, e) if at < flattest else minus(e, low)
        weight = times(scaled(parts[at][2], 2), times((width,), (width,)))
        curves.append((weight, times((width.inverse(),), excess), Rounded()))
    ways = [signs.of(weight) for weight, _, _ in curves]
    part, start = parts[flattest], knots[max(0, flattest - 1)]
    found = _value(part, start) + times(collected(_slope(part, start)), minus(e, start))
    for way, (weight, body, outer) in zip(ways, curves, strict=True):
        if way != ZERO:
            hinge = pieces.new(Piece(MAX, (body, ()), guards, node.span))
            curve = pieces.new(Piece(outer, (hinge,), guards, node.span)) if outer else hinge
            found += times((bracketed(collected(weight)),), curve)
    return collected(found)


def _readers(node: t.Conditional, expand: _Expand, signs: Signs) -> Iterator[_Reader]:
    """Yield a reader for each part e of the condition of which the choice is a function, from the
    innermost out."""
    tests = (each for each in walk(opened(node.condition)) if isinstance(each, t.Compare))
    sides = (side for each in tests for side in (each.left, each.right) if not is_known(side))
    bases, errors = [next(sides)], []
    while not _is_affine(bases[-1]):
        bases.append(next(each for each in _operands(bases[-1]) if not is_known(each)))
    for base in reversed(bases):
        try:
            yield _Reader(node, base, expand, signs)
        except SvmError as error:
            errors.append(error)
    if len(errors) == len(bases):
        raise next((each for each in errors if isinstance(each, Unreadable)), errors[0])


def _operands(node: t.Expr) -> list[t.Expr]:
    """Return the node's operands, if it is arithmetic, a choice, `abs`, `max` or `min`."""
    match node := opened(node):
        case t.Call("abs", parts) | t.Call("max" | "min", (_, _, *_) as parts):
            return list(parts)
        case t.Binary("@"):
            return []
        case t.Binary() | t.Negate() | t.Conditional() | t.Compare() | t.Logical() | t.Not():
            return [each for each in children(node) if isinstance(each, t.Expr)]
    return []


def _is_affine(node: t.Expr) -> bool:
    """Whether the node is affine in whatever unknowns and other functions of them it holds."""
    parts = [each for each in _operands(node) if not is_known(each)]
    match opened(node):
        case t.Binary("+" | "-") | t.Negate():
            return all(map(_is_affine, parts))
        case t.Binary("*" | "/" as operator, _, right) if operator == "*" or is_known(right):
            return len(parts) < 2 and all(map(_is_affine, parts))
    return not parts


def _is_arithmetic(node: t.Expr) -> bool:
    """Whether the node is a negative, a sum, a product, a quotient or a square."""
    if isinstance(node, t.Binary):
        return literal(node.right) == 2 if node.operator == "^" else node.operator != "@"
    return isinstance(node, t.Negate)


def _is_square_of_size(node: t.Expr, size: t.Expr) -> bool:
    """Whether the node is `e^2`, and the size is `abs(e)`."""
    match opened(node), opened(size):
        case t.Binary("^", base, power), t.Call("abs", (inner,)):
            return literal(power) == 2 and alike(base, inner)
    return False


def _value(polynomial: _Polynomial, at: Sum) -> Sum:
    """Evaluate a polynomial. Like terms are not collected, so that their sizes show how much of the
    result is rounding."""
    return reduce(lambda rest, own: times(rest, at) + own, polynomial[::-1])


def _slope(polynomial: _Polynomial, at: Sum) -> Sum:
    return _value((polynomial[1], scaled(polynomial[2], 2)), at)


def _sum(left: _Polynomial, right: _Polynomial, sign: int = 1) -> _Polynomial:
    pairs = zip_longest(left, right, ((),) * 3, fillvalue=())
    return tuple(collected(a + scaled(b, sign)) for a, b, _ in pairs)


def _product(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    rows = (((),) * power + tuple(times(a, b) for b in right) for power, a in enumerate(left))
    return reduce(_sum, rows, ())


class _Knot(Exception):
    """A comparison changes its outcome inside an interval, at the point that is the argument."""


class _Reader:
    """Reads a choice as polynomials in one expression, the base."""

    def __init__(self, node: t.Expr, base: t.Expr, expand: _Expand, signs: Signs) -> None:
        self._node, self._written, self._expand, self._signs = node, base, expand, signs
        self.base = collected(expand(base))
        self._leaves: dict[t.Expr, _Polynomial | None] = {}
        knots, parts = list[Sum](), list[_Polynomial]()
        while len(parts) <= len(knots):  # Read each interval in turn, or split it at a new knot.
            around = zip((1, -1), [None, *knots, None][len(parts) :], strict=False)
            ends = {side: knot for side, knot in around if knot is not None}
            try:
                parts.append(_sum(self._near(self._node, ends), ()))
            except _Knot as knot:
                knots.insert(len(parts), knot.args[0])
        kept = [at for at, pair in enumerate(pairwise(parts)) if any(_sum(*pair, -1))]
        self.knots = [knots[at] for at in kept] or [()]
        """The points at which the polynomial changes. One that never does has a knot at 0."""
        self.parts = [parts[at] for at in kept or [0]] + parts[-1:]
        """The polynomial on each interval."""

    def doubt(self, what: str) -> SvmError:
        """Return the error for a choice that the data may yet show to be sound."""
        return Unreadable(what, self._node.span, help="write it with max, abs or huber")

    def _order(self, left: _Polynomial, right: _Polynomial, ends: _Ends) -> int:
        """Return the sign of `left - right` on an interval, or raise `_Knot` where it changes."""
        gap = _sum(left, right, -1)
        for root in self._roots(gap):
            rooms = [scaled(root + scaled(end, -1), side) for side, end in ends.items()]
            if all(1 in self._signs.of(e) for e in rooms) and all(map(self._sign, rooms)):
                raise _Knot(root)
        inside = sum((end + scaled(_ONE, side) for side, end in ends.items()), ())
        # The point is no knot, so a small difference there is not rounding.
        return self._sign(collected(_value(gap, scaled(inside, Fraction(1, len(ends) or 1)))))

    def _roots(self, polynomial: _Polynomial) -> Iterator[Sum]:
        """Yield the points at which a polynomial of degree at most 2 changes its sign."""
        c, b, a = polynomial[:3]
        if self._signs.of(a) == ZERO:
            if self._signs.of(b) != ZERO:
                yield collected(terms.divided(scaled(c, -1), b))
        elif 1 in self._signs.of(square := times(b, b) + scaled(times(a, c), -4)):
            root = single(trees.call("sqrt", terms.written(collected(square))))
            for side in (root, scaled(root, -1)):
                yield terms.divided(minus(side, b), scaled(a, 2))

    def _leaf(self, node: t.Expr) -> _Polynomial | None:
        """Return the node as a line in the base, if it is one. A known condition is 1 or 0. Known
        arithmetic is no leaf, since it is multiplied out so that terms can be seen to cancel."""
        if node not in self._leaves:
            self._leaves[node] = None
            if alike(node, self._written):
                self._leaves[node] = (), _ONE
            elif _is_square_of_size(node, self._written):
                self._leaves[node] = (), (), _ONE
            elif is_known(node):
                one = t.Conditional(trees.number(1), node, trees.number(0), axes=node.axes)
                known = one if is_condition(node) else node
                self._leaves[node] = None if _is_arithmetic(node) else (self._expand(known),)
            elif _is_affine(node) and (slope := terms.ratio(own := self._expand(node), self.base)):
                self._leaves[node] = minus(own, times(slope, self.base)), slope
        return self._leaves[node]

    def _near(self, node: t.Expr, ends: _Ends) -> _Polynomial:
        """Return the polynomial that equals the node while the base is in this interval."""
        if (leaf := self._leaf(node)) is not None:
            return leaf
        if not _operands(node):
            cause = "this choice depends on more than one unknown expression"
            label = "this is not a multiple of what the condition tests"
            raise (SvmError if self._signs.is_exact else Unreadable)(cause, node.span, label, RULE)
        first, *rest = parts = [self._near(each, ends) for each in _operands(node)]
        found, order = None, partial(self._order, ends=ends)
        match opened(node):
            case t.Negate():
                return _sum((), first, -1)
            case t.Binary("+" | "-" as sign):
                return _sum(first, rest[0], 1 if sign == "+" else -1)
            case t.Compare("<" | "<=" | ">" | ">=" as sign):
                return (_ONE,) if (order(*parts) > 0) == (">" in sign) else ((),)
            case t.Compare():
                raise SvmError("an unknown cannot be tested for equality", node.span, help=RULE)
            case t.Not():
                return _sum((_ONE,), first, -1)
            case t.Logical("or"):
                return _sum(_sum(first, rest[0]), _product(*parts), -1)
            case t.Conditional():
                return _sum(rest[1], _product(rest[0], _sum(first, rest[1], -1)))[:3]
            case t.Call(function):
                parts = parts if rest else [first, _sum((), first, -1)]
                return (min if function == "min" else max)(parts, key=cmp_to_key(order))
            case t.Binary("/", _, below) as quotient if is_known(below):
                return _product(first, (self._expand(replace(quotient, left=trees.number(1))),))
            case t.Binary("^") if (power := self._signs.range(rest[0][0])) in ((1, 1), (2, 2)):
                found = _product(first, first) if power == (2, 2) else first
            case t.Binary("*") | t.Logical():
                found = _product(*parts)
        if found is None or any(found[3:]):
            is_sure = found is not None or self._signs.is_exact or literal(_operands(node)[-1])
            cause = "this piece is not a polynomial of degree at most 2"
            raise (SvmError if is_sure else Unreadable)(cause, node.span, help=RULE)
        return found[:3]

    def _sign(self, value: Sum) -> int:
        """Return the sign of a known value, or refuse the choice if it may have either sign."""
        if (possible := self._signs.of(value)) == ANY:
            if self._signs.is_exact:
                raise self.doubt("these pieces do not come in the same order in every row")
            raise self.doubt("the declarations do not show the order of these pieces")
        return sum(possible)
