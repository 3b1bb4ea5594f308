"""The functions that stand in a monomial as new unknowns, how an atom makes them, and how they
are written back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

from svmdsl.atoms import Atom
from svmdsl.atoms.abs import ABS
from svmdsl.atoms.entropy import ATOM as ENTROPY
from svmdsl.atoms.max import MAX
from svmdsl.atoms.norm import LARGEST_SIZE
from svmdsl.atoms.quadratic import PRODUCT, ROOT, SQUARE
from svmdsl.atoms.signs import ANY, NEGATIVE, NOT_NEGATIVE, ZERO, multiplied
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Entry, Sum, Term, has, minus, scaled, single, times, total
from svmdsl.normal.trees import Guards, Ix


@dataclass(frozen=True)
class Piece:
    """An atom of some sums, taken across the indices `over` if there are any.

    The piece of a concave atom stands for the atom's negative, as `Atom.helper_value` does.
    """

    atom: Atom
    arguments: tuple[Sum, ...]
    guards: Guards
    """The piece is used only where these hold, and may have no value elsewhere."""
    span: Span
    over: tuple[Ix, ...] = ()
    among: Guards = ()
    """The filter on `over`."""
    order: t.Expr | None = None
    """A norm's order, if that is not written as a number."""
    let: str | None = None
    """For the square of a whole let, that let's name."""
    entry: Entry = Entry("", (), ())
    """The unknown that stands for the piece, at the indices that its arguments use."""

    @property
    def body(self) -> Sum:
        """The first argument."""
        return self.arguments[0]

    @property
    def other(self) -> Sum:
        """The second argument, such as a product's other factor or a quotient's divisor."""
        return self.arguments[1] if self.arguments[1:] else ()

    @property
    def lines(self) -> tuple[Sum, ...]:
        """The sums that the piece is the largest of, if it is a `max` or an `abs`."""
        if self.atom is ABS:
            return self.body, scaled(self.body, -1)
        return self.arguments if self.atom is MAX else ()

    @property
    def is_hinge(self) -> bool:
        """Whether the piece is `max(0, body)`."""
        return self.atom is MAX and self.arguments[1:] == ((),)

    @property
    def quoted(self) -> str:
        """The piece's text in the model, on one line."""
        return " ".join(self.span.text.split())

    def at(self, entry: Entry) -> Piece:
        """Return the piece at the indices of another entry of its unknown."""
        guards, among = (terms.at_entry(e, self.entry, entry) for e in (self.guards, self.among))
        arguments = tuple(terms.moved(each, self.entry, entry) for each in self.arguments)
        return replace(self, arguments=arguments, guards=guards, among=among, entry=entry)


class Unreadable(SvmError):
    """An expression has no expansion, though the compiler may well take it."""


class Pieces(dict[str, Piece]):
    """A problem's pieces, by the names of their unknowns. Each comes after the pieces in its
    arguments."""

    def __init__(self, signs: Signs) -> None:
        self.signs = signs
        self.factors: list[tuple[t.Expr, int, Guards]] = []
        """Each factor that was read, with its power and its guards, even if it has cancelled."""

    def noted(self, value: Sum, guards: Guards) -> Sum:
        """Add the value's factors to `factors`, and return the value."""
        self.factors += [(*each, guards) for term in value for each in term.factors]
        return value

    def quotient(self, value: Sum, known: Sum, guards: Guards) -> Sum:
        """Divide a sum by a known one."""
        return times(value, self.noted(terms.divided((Term(),), known), guards))

    def of(self, term: Term) -> Piece | None:
        """Return the piece that a term holds, if any, at the term's own indices."""
        return self[entry.name].at(entry) if (entry := term.primal).name in self else None

    def atom_of(self, term: Term) -> Atom | None:
        """Return the atom of the piece that a term holds, if it holds one."""
        return self[term.unknown].atom if term.unknown in self else None

    def left_out(self, value: Sum) -> Sum:
        """Return the terms of the value that hold no piece."""
        return tuple(term for term in value if term.unknown not in self)

    def is_in_domain(self, piece: Piece) -> bool:
        """Whether the declared bounds keep a function such as `1 / e` or `e^3` where it is
        convex."""
        return piece.atom.domain != "declared" or self.signs.of(piece.arguments[-1]) <= NOT_NEGATIVE

    def degree(self, value: Sum) -> int:
        """Return the value's degree, in which any piece but a square or a product counts as 1."""
        return 2 if {SQUARE, PRODUCT} & {*map(self.atom_of, value)} else int(has(value, "primal"))

    def product(self, left: Sum, right: Sum, guards: Guards, span: Span) -> Sum:
        """Multiply two sums. If both hold unknowns, the product is a new piece, which is a square
        if one is a known multiple of the other."""
        if not (has(left, "primal") and has(right, "primal")):
            return times(left, right)
        for one, other in ((left, right), (right, left)):
            if (ratio := terms.ratio(one, other)) and not minus(one, times(ratio, other)):
                return times(ratio, self.new(Piece(SQUARE, (other,), guards, span)))
        return self.new(Piece(PRODUCT, (left, right), guards, span))

    def new(self, piece: Piece) -> Sum:
        """Add the piece, and return the unknown that stands for it."""
        atom, arguments = piece.atom, tuple(map(terms.collected, piece.arguments))
        if atom is MAX:
            arguments = tuple(sorted(arguments, key=lambda e: (not has(e, "primal"), not e)))
        sign = atom.sign([ANY if piece.among else self.signs.of(each) for each in arguments])
        if sign == ZERO and not any(arguments):
            return ()
        parts = (term for each in arguments for term in each)
        used = terms.free_indices((Term(guards=piece.guards + piece.among), *parts))
        at = tuple(each for each in used if each not in piece.over)
        entry = Entry(f"#{len(self)}", at, terms.shape_of(at), "primal")
        self[entry.name] = replace(piece, arguments=arguments, entry=entry)
        is_concave = atom.curvature == "concave"
        self.signs.declare(entry.name, multiplied(NEGATIVE, sign) if is_concave else sign)
        return single(entry)


class SharedPieces(Pieces):
    """A store in which an expression that is written twice is one piece, so that it can cancel.
    With `by_guards`, the two must also have the same guards."""

    def __init__(self, signs: Signs, by_guards: bool = False) -> None:
        super().__init__(signs)
        self._by_guards, self._entries = by_guards, dict[object, Entry]()

    def new(self, piece: Piece) -> Sum:
        if not (found := super().new(piece)):
            return ()
        own = self[found[0].unknown]
        indices = own.entry.indices + own.over
        order = {e.name: Ix(f"at {place}", None, False) for place, e in enumerate(indices)}
        sums = (terms.placed(each, order) for each in (*own.arguments, (Term(guards=own.among),)))
        forms = (frozenset((term.form, term.scale) for term in each) for each in sums)
        guards = own.guards if self._by_guards else ()
        key = own.atom, own.order, guards, own.entry.shape, terms.shape_of(own.over), *forms
        return single(replace(self._entries.setdefault(key, own.entry), at=own.entry.at))


@dataclass(frozen=True)
class Operand:
    """An argument or a result of a `Call`."""

    terms: Sum
    constant: float | None = None
    degree: int = 1
    shape = ()

    def negated(self) -> Operand:
        return Operand(scaled(self.terms, -1), degree=self.degree)


@dataclass(frozen=True)
class Call:
    """The `Builder` by which an atom expands one entry of a call.

    A reduction runs over the indices `over`, wherever the conditions `among` hold.
    """

    pieces: Pieces
    guards: Guards
    span: Span
    over: tuple[Ix, ...] = ()
    among: Guards = ()

    def each(self, atom: Atom, *arguments: Operand) -> Operand:
        """Apply the atom to single numbers. With a known f, `e * log(e / f)` is split into `e *
        log(e)` and a linear term."""
        bodies = tuple(each.terms for each in arguments)
        if atom is ENTROPY and bodies[1:] and not has(bodies[1], "primal"):
            log = single(trees.call("log", terms.written(bodies[1])))
            return Operand(minus(self.each(atom, arguments[0]).terms, times(log, bodies[0])))
        return self._applied(Piece(atom, bodies, self.guards + self.among, self.span))

    def across(
        self, atom: Atom, argument: Operand, *known: Operand, order: t.Expr | None = None
    ) -> Operand:
        """Reduce the argument by the atom. `order` is that of a norm, if only the data gives it."""
        if atom is LARGEST_SIZE:
            return self.across(MAX, self.each(ABS, argument))
        if not (self.over or known):
            return self.each(ABS, argument) if atom.way(0) == "with size" else argument
        where = self.guards, self.span, self.over, self.among
        bodies = tuple(each.terms for each in (argument, *known))
        return self._applied(Piece(atom, bodies, *where, order))

    def whole(self, atom: Atom, array: Operand, *numbers: Operand) -> Operand:
        """Refuse a function of a whole array, such as `inv`. Only a call with an unknown in its
        argument comes here, since a call on known values is not expanded."""
        raise Unreadable(f"`{atom.name}` takes only known values", self.span)

    def symmetric(self, matrix: Operand, user: str) -> Operand:
        """Take the matrix to be symmetric. The compiler checks that it is."""
        return matrix

    def _applied(self, piece: Piece) -> Operand:
        value = Operand(self.pieces.new(piece))
        return value.negated() if piece.atom.curvature == "concave" else value

    def root(self, norm: Atom, squares: Operand) -> Operand:
        """Return the root of a quadratic form. That of a plain sum of squares is the norm of what
        is squared."""
        value = terms.collected(squares.terms)
        own = [term for term in value if term.entry("primal")]
        if {*map(self.pieces.atom_of, own)} - {SQUARE, PRODUCT} or all(e.scale < 0 for e in own):
            raise Unreadable("this is not the root of a sum of squares", self.span)
        term, *others = value
        square, is_bare = self.pieces.of(term), term.scale == len(term.factors) == 1
        if square and square.atom is SQUARE and is_bare and term.summed and not others:
            call = replace(self, over=term.summed, among=term.guards)
            return call.across(norm, Operand(square.body))
        return self._applied(Piece(ROOT, (value,), self.guards, self.span))

    def of_squares(self, atom: Atom, squares: Operand, other: Operand) -> Operand:
        """Divide a sum of squares by an unknown, with a piece for each square."""
        found: Sum = ()
        for term in squares.terms:
            square = self.pieces.of(term)
            if term.unknown and not (square and square.atom is SQUARE):
                raise Unreadable("this divides more than squares by an unknown", self.span)
            arguments = square.body if square else (Term(),), other.terms
            new = self.pieces.new(Piece(atom, arguments, self.guards + term.guards, self.span))
            found += times((term.multiple,), new)
        return Operand(found)

    def affine(self, argument: Operand) -> Operand:
        return argument

    def positive(self, known: Operand, fault: str) -> Operand:
        return known

    def not_negative(self, argument: Operand) -> Operand:
        """Refuse an affine argument that may be negative. A quadratic is taken to be the square of
        a norm, which the compiler checks."""
        if argument.degree == 1 and not self.pieces.signs.of(argument.terms) <= NOT_NEGATIVE:
            raise Unreadable("the declarations do not show that this root has a value", self.span)
        return argument

    def total(self, argument: Operand) -> Operand:
        return Operand(total(argument.terms, self.over, self.among))

    def mean(self, argument: Operand) -> Operand:
        counts: list[Sum] = [(terms.length(index),) for index in self.over]
        if self.among:
            counts = [single(terms.written((Term(summed=self.over, guards=self.among).renewed(),)))]
        return self.total(reduce(self.quotient, map(Operand, counts), argument))

    def product(self, left: Operand, right: Operand) -> Operand:
        return Operand(self.pieces.product(left.terms, right.terms, self.guards, self.span))

    def quotient(self, above: Operand, known: Operand) -> Operand:
        return Operand(self.pieces.quotient(above.terms, known.terms, self.guards))

    def ones(self, like: Operand) -> Operand:
        return Operand((Term(),))


def listed(items: list[Sum], index: t.Expr) -> Sum:
    """Return the item that the index picks, as a sum with a guard on each item."""
    found: Sum = ()
    for place, item in enumerate(items, 1):
        found += total(item, (), (t.Compare("==", trees.number(place), index),))
    return terms.placed(found, {})


def as_array(value: Sum, at: tuple[Ix, ...] = (), pieces: Pieces | None = None) -> t.Expr:
    """Write the value as an array over the indices `at`. `pieces` is needed if it holds any."""

    def write(entry: Entry) -> t.Expr:
        if pieces is None or entry.name not in pieces:
            return terms.named(entry)
        piece = pieces[entry.name].at(entry)
        atom, arguments = piece.atom, tuple(terms.written(e, write) for e in piece.arguments)
        call: t.Expr
        if piece.among:
            loops, test = trees.loops(piece.over), trees.all_of(piece.among)
            call = t.Reduce(atom.name, arguments[0], loops, test, atom=atom, span=piece.span)
        else:
            arguments = (terms.looped(arguments[0], piece.over), *arguments[1:])
            order = (piece.order,) if piece.order else ()
            call = t.Call(atom.name, arguments + order, atom=atom, span=piece.span)
        return t.Negate(call) if atom.curvature == "concave" else call

    return terms.looped(terms.written(value, write), at)
