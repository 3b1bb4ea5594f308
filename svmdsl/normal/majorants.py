"""A convex sum that stands for one that is not convex, near the last point of a local solve.

Each convex function that is subtracted gives way to its tangent. The result is a majorant: it
equals the sum at the last point, and is nowhere below it. A smooth function that is neither convex
nor concave gives way to its tangent plus a square, which is a majorant once the square is large
enough. The slopes are left as named arrays, which each step fills in.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from svmdsl.atoms.abs import ABS
from svmdsl.atoms.atom import Atom
from svmdsl.atoms.divide import QUADRATIC_OVER_LINEAR, RATIO
from svmdsl.atoms.max import MAX
from svmdsl.atoms.quadratic import PRODUCT, ROOT, SQUARE
from svmdsl.atoms.real_power import RealPower
from svmdsl.atoms.signs import ANY, NOT_NEGATIVE
from svmdsl.atoms.tanh import TANH
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.directions import turn
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Piece, Unreadable
from svmdsl.normal.problem import Expanded, Relation
from svmdsl.normal.terms import Entry, Sum, Term, scaled, single, times
from svmdsl.normal.trees import Ix


@dataclass(frozen=True)
class Slope:
    """The array of a function's slopes in its argument at `place`. If `sign` is 1 or -1, the array
    holds the absolute value of each slope that has that sign, and 0 for the other slopes."""

    entry: Entry
    place: int
    sign: int


@dataclass(frozen=True)
class Tangent:
    """The function `sign * piece`, as `level` plus the slopes times its arguments' unknown
    terms."""

    piece: Piece
    sign: int
    arguments: tuple[Sum, ...]
    slopes: tuple[Slope, ...]
    level: Entry
    squares: tuple[tuple[Entry, Entry], ...] = ()
    """For each argument of a function that is not concave: the array of its last values, and that
    of the weights on its squared distance from them."""
    formula: Sum = ()
    """The formula of a function that has `squares`. Each argument appears in it under the name of
    the array of its last values."""


class Majorants:
    """The writer of majorants for one problem's sums. `is_convex` judges a quadratic form."""

    def __init__(self, problem: Expanded, names: Names, is_convex: Callable[[Sum], bool]) -> None:
        self.problem, self.pieces, self.signs = problem, problem.pieces, problem.signs
        self.names, self.is_convex = names, is_convex
        self.tangents: list[Tangent] = []
        self.arrays: dict[Entry, bool] = {}
        """An entry of each array that was added, and whether the array is never negative."""
        self.domains: list[Relation] = []
        """The constraints that were implied by functions which gave way to their tangents."""
        self.is_restricted = False
        """Whether a function's domain is smaller in a majorant than it is in the problem."""
        self._counts = Counter[str]()
        self._done: dict[tuple[str, int], Sum] = {}

    def of(self, value: Sum) -> Sum:
        """Return a majorant of the sum, which is the sum itself if that is convex."""
        found, kept = list[Term](), self._convex_quadratic(value)
        for term in value:
            if term.unknown not in self.pieces or term in kept:
                found.append(term)
                continue
            piece = self.pieces[term.unknown]
            for sign, size in self._by_sign(term.multiple):
                if (key := (term.unknown, sign)) not in self._done:
                    self._done[key] = self._of_piece(piece, sign)
                if self._done[key] == single(piece.entry) and size == term.multiple:
                    found.append(term)
                else:
                    found += times((size,), terms.moved(self._done[key], piece.entry, term.primal))
        return tuple(found)

    def is_affine(self, value: Sum) -> bool:
        """Whether the sum holds no piece."""
        return self.pieces.left_out(value) == value

    def with_inner(self, piece: Piece, argument: Sum, value: Sum) -> Sum:
        """Return a piece's argument with this value for each innermost function that cannot be
        negative, such as a hinge. A slack or a bound that is the whole argument counts as one."""
        own = [term for term in argument if term.unknown]
        is_slack = len(own) == 1 and own[0].is_plain and piece.atom.way(0) != "with size"
        found = terms.others(argument, own)
        for term in own:
            inner = self.pieces.of(term)
            if inner and not all(map(self.is_affine, inner.arguments)):
                arguments = tuple(self.with_inner(inner, each, value) for each in inner.arguments)
                part = self.pieces.new(replace(inner, arguments=arguments))
            elif self.signs.of(single(term.primal)) <= NOT_NEGATIVE if inner else is_slack:
                part = value
            else:
                part = single(term.primal)
            found += times((term.multiple,), part)
        return found

    def _convex_quadratic(self, value: Sum) -> Sum:
        """Return those squares and products of affine sums that are convex together, though they
        may not be one by one."""
        own = (term for term in value if self.pieces.atom_of(term) in (SQUARE, PRODUCT))
        form = tuple(e for e in own if all(map(self.is_affine, self.pieces[e.unknown].arguments)))
        products = [term for term in form if self.pieces.atom_of(term) is PRODUCT]
        if form[1:] and (products or any(e.scale < 0 for e in form)) and self.is_convex(form):
            return form
        return tuple(term for term in products if self.is_convex((term,)))

    def _by_sign(self, weight: Term) -> Iterator[tuple[int, Term]]:
        """Yield each sign that a known term can have, with a term that is its absolute value where
        it has that sign and 0 elsewhere. With no data, a doubtful sign is taken to be positive."""
        plain = Term(weight.scale, weight.factors)
        signs = sorted(self.signs.of((plain,)) - {0})
        signs = signs if self.signs.is_exact else signs[-1:]
        for sign in signs:
            size = scaled((plain,), sign)
            if signs[1:]:
                size = single(trees.call("max", terms.written(size), trees.number(0)))
            yield sign, replace(size[0], summed=weight.summed, guards=weight.guards)

    def _of_piece(self, piece: Piece, sign: int) -> Sum:
        """Return a majorant of the piece times the sign, which is 1 or -1."""
        atom, curved = piece.atom, [not self.is_affine(each) for each in piece.arguments]
        if atom is ROOT and (sign < 0 or self.of(piece.body) != piece.body):
            piece, sign = replace(piece, atom=RealPower(0.5)), -sign
        if not (atom.curvature and self.pieces.is_in_domain(piece)):
            return self._with_squares(piece, sign)
        if sign < 0:
            is_entrywise = piece.arguments[1:] and not atom.reduces
            return self._with_squares(piece, sign) if is_entrywise else self._tangent(piece)
        if any(is_curved and not atom.way(place) for place, is_curved in enumerate(curved)):
            return self._with_squares(piece, sign)
        inner = tuple(self._inside(piece, place) for place in range(len(curved)))
        if inner == piece.arguments and piece.atom is atom:
            return single(piece.entry)
        if atom.domain == "declared":
            return self._with_squares(piece, sign)
        self.is_restricted |= bool(piece.atom.domain)
        return inner[0] if atom is ABS else self.pieces.new(replace(piece, arguments=inner))

    def _inside(self, piece: Piece, place: int) -> Sum:
        """Return what takes the place of an argument in a majorant of a convex function."""
        argument, ways = piece.arguments[place], sorted(turn(self.problem, piece, place) - {0})
        if self.is_affine(argument):
            return argument
        if ways[1:] or self.of(scaled(argument, ways[0])) != scaled(argument, ways[0]):
            if piece.atom.way(place) == "with size":
                return self._size(argument, ways, piece)
            return scaled(self.of(scaled(argument, ways[0])), ways[0])
        return argument

    def _size(self, value: Sum, signs: list[int], piece: Piece) -> Sum:
        """Return a majorant of the size of a sum that has these signs, within a piece."""
        sides = tuple(self.of(scaled(value, sign)) for sign in signs)
        return self.pieces.new(Piece(MAX, (*sides, ()), piece.guards + piece.among, piece.span))

    def _tangent(self, piece: Piece) -> Sum:
        """Return a majorant of the negative of a convex function: its tangent."""
        atom, body = piece.atom, piece.body
        has_slopes = type(atom).derivatives is not Atom.derivatives or atom.is_smooth
        if not (has_slopes or piece.lines):
            raise Unreadable(f"{atom.written or atom.name} has no tangent", piece.span)
        if atom.domain and self.pieces.degree(body) < 2 and -1 in self.signs.of(body):
            at, name = piece.entry.indices, self.names.new("domain")
            self.domains.append(Relation(name, at, piece.guards, body, ">=", False, piece.span))
        ways = [turn(self.problem, piece, place) for place in range(len(piece.arguments))]
        tangent = self._new(piece, -1, piece.arguments, [{-e for e in each if e} for each in ways])
        return self._linear(tangent)

    def _with_squares(self, piece: Piece, sign: int) -> Sum:
        """Return the tangent of a smooth function, plus a square for each of the sums of which it
        is a function."""
        if not _is_smooth(piece):
            raise Unreadable(f"{piece.atom.written or piece.atom.name} is not smooth", piece.span)
        at, arguments, squares = piece.entry.indices, list[Sum](), list[tuple[Entry, Entry]]()

        def formula(own: Piece) -> Sum:
            return self.pieces.new(replace(own, arguments=tuple(map(inside, own.arguments))))

        def inside(value: Sum) -> Sum:
            inner = {e: own for e in value if e.is_plain and _is_smooth(own := self.pieces.of(e))}
            found = sum((times((e.multiple,), formula(own)) for e, own in inner.items() if own), ())
            found += tuple(term for term in value if not term.unknown)
            if not (rest := tuple(e for e in value if e.unknown and e not in inner)):
                return found
            if not any(terms.ratio(rest, each) for each in arguments):
                arguments.append(rest)
                squares.append((self.array("last", at), self.array("weight", at, True)))
            ratios = zip((terms.ratio(rest, each) for each in arguments), squares, strict=True)
            ratio, last = next((ratio, last) for ratio, (last, _) in ratios if ratio)
            return found + times(ratio, single(replace(last, role="primal")))

        whole = formula(piece)
        tangent = self._new(piece, sign, tuple(arguments), [{-1, 1}] * len(arguments))
        found = self._linear(replace(tangent, squares=tuple(squares), formula=whole))
        for argument, (last, weight) in zip(arguments, squares, strict=True):
            change = terms.minus(argument, single(last))
            change = change if self.is_affine(change) else self._size(change, [-1, 1], piece)
            square = self.pieces.new(Piece(SQUARE, (change,), piece.guards, piece.span))
            found += times(scaled(single(weight), Fraction(1, 2)), square)
        return found

    def _new(
        self, piece: Piece, sign: int, arguments: tuple[Sum, ...], ways: list[set[int]]
    ) -> Tangent:
        """Name the arrays of a tangent whose slopes in each argument have these signs."""
        at, slopes = piece.entry.indices, []
        for place, (argument, signs) in enumerate(zip(arguments, ways, strict=True)):
            for way in {0} if len(signs) > 1 and self.is_affine(argument) else sorted(signs):
                if terms.unknowns(argument):
                    entry = self.array("slope", at + piece.over, bool(way))
                    slopes.append(Slope(entry, place, way))
        return Tangent(piece, sign, arguments, tuple(slopes), self.array("level", at))

    def _linear(self, tangent: Tangent) -> Sum:
        """Record a tangent, and return it with a majorant in place of each argument."""
        self.tangents.append(tangent)
        found: Sum = ()
        for slope in tangent.slopes:
            argument = tuple(term for term in tangent.arguments[slope.place] if term.unknown)
            found += times(single(slope.entry), self.of(scaled(argument, slope.sign or 1)))
        return terms.total(found, tangent.piece.over, tangent.piece.among) + single(tangent.level)

    def array(
        self, name: str, at: tuple[Ix, ...], is_size: bool = False, kind: str = "data"
    ) -> Entry:
        """Add an array of data or a variable, and return its entry at these indices. With
        `is_size`, it is never negative."""
        self._counts[name] += 1
        name = self.names.new(name + str(self._counts[name]) * (self._counts[name] > 1))
        symbol = t.Symbol(name, kind, t.NOWHERE, terms.shape_of(at), is_known=kind == "data")
        entry = Entry(name, at, symbol.axes, "primal" if kind == "var" else "known", symbol=symbol)
        self.arrays[entry] = is_size
        self.signs.declare(name, NOT_NEGATIVE if is_size else ANY)
        return entry


def _is_smooth(piece: Piece | None) -> bool:
    """Whether the piece is a smooth function of a few numbers."""
    others = PRODUCT, RATIO, QUADRATIC_OVER_LINEAR, ROOT, TANH
    return piece is not None and not piece.over and (piece.atom.is_smooth or piece.atom in others)
