"""The convex terms that stand in a monomial as new unknowns, and how an atom makes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce

from svmdsl.atoms import Atom
from svmdsl.atoms.abs import ABS
from svmdsl.atoms.atom import Conjugate
from svmdsl.atoms.entropy import ATOM as ENTROPY
from svmdsl.atoms.max import HINGE, MAX
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.pnorm import ANY_NORM
from svmdsl.atoms.signs import ANY, NEGATIVE, NOT_NEGATIVE, Possible, multiplied
from svmdsl.duality import terms, trees
from svmdsl.duality.notation import scalar
from svmdsl.duality.signs import Signs
from svmdsl.duality.terms import (
    Entry,
    Sum,
    Term,
    has,
    length,
    minus,
    scaled,
    shape_of,
    single,
    times,
    total,
)
from svmdsl.duality.trees import Ix, fresh
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t

_Exprs = tuple[t.Expr, ...]
_FORMS = "a dual is derived for a convex model, built from functions whose conjugates are known"


class Kind(Enum):
    ATOM = auto()
    SQUARE = auto()
    PRODUCT = auto()
    """The body times the other, as a term of a quadratic form."""
    QUOTIENT = auto()
    """The square of the body, over the other."""
    ENTROPY = auto()
    """The body times the log of its ratio to the other."""
    ROOT = auto()
    """The root of a body made of squares and products."""


@dataclass(frozen=True)
class Piece:
    """A function of the body, across the indices `over`."""

    kind: Kind
    body: Sum
    guards: _Exprs
    span: Span
    conjugate: Conjugate | None = None
    over: tuple[Ix, ...] = ()
    among: _Exprs = ()
    """The filter on `over`."""
    other: Sum = ()
    order: t.Expr | None = None
    """A norm's order, if that is not written as a number."""
    grows: bool = False
    """It grows with the size of the body."""
    needs_sign: bool = False
    """The declarations must show that its last argument is not negative."""
    let: str | None = None
    """The let that the body is the whole of."""
    entry: Entry = Entry("", (), ())

    @property
    def quoted(self) -> str:
        return " ".join(self.span.text.split())


def refusal(what: str, span: Span, fix: str = _FORMS) -> SvmError:
    return SvmError(f"cannot derive the dual: {what}", span, help=fix)


class Pieces(dict[str, Piece]):
    """Each piece, by the name of its unknown."""

    def __init__(self, signs: Signs) -> None:
        self.signs = signs

    def left_out(self, value: Sum) -> Sum:
        """The value without its pieces."""
        return tuple(term for term in value if not terms.unknowns((term,)) & self.keys())

    def degree(self, value: Sum) -> int:
        kinds = {self[name].kind for name in terms.unknowns(value) if name in self}
        return 2 if kinds & {Kind.SQUARE, Kind.PRODUCT} else int(has(value, "primal"))

    def product(self, left: Sum, right: Sum, guards: _Exprs, span: Span) -> Sum:
        """A square, if one side is a known multiple of the other."""
        if not (has(left, "primal") and has(right, "primal")):
            return times(left, right)
        for one, other in ((left, right), (right, left)):
            known = _unsummed(next(term for term in other if term.entry("primal")))
            for term in one:
                ratio = times((_unsummed(term),), (known.inverse(),))
                if not has(ratio, "primal") and not minus(one, times(ratio, other)):
                    return times(ratio, self.new(Piece(Kind.SQUARE, other, guards, span)))
        if terms.unknowns(left) == terms.unknowns(right) and self.left_out(left) == left:
            return self.new(Piece(Kind.PRODUCT, left, guards, span, other=right), ANY)
        fix = "write a quadratic as a weighted sum of squares, as in norm(A @ x)^2"
        raise refusal("this multiplies two different unknowns", span, fix)

    def new(self, piece: Piece, sign: Possible = NOT_NEGATIVE) -> Sum:
        body = terms.collected(piece.body)
        if not body and not (piece.conjugate and piece.conjugate.cost):
            return ()
        used = terms.free_indices((Term(guards=piece.guards + piece.among), *body, *piece.other))
        at = tuple(each for each in used if each not in piece.over)
        entry = Entry(f"#{len(self)}", at, shape_of(at), "primal")
        self[entry.name] = replace(piece, body=body, entry=entry)
        self.signs.declare(entry.name, sign)
        return single(entry)


@dataclass(frozen=True)
class Operand:
    terms: Sum
    constant: float | None = None
    degree: int = 1
    shape = ()

    def negated(self) -> Operand:
        return Operand(scaled(self.terms, -1), degree=self.degree)


@dataclass(frozen=True)
class Call:
    """The dual's `Builder`, at one entry. A reduction runs `over` those `among` its filter."""

    pieces: Pieces
    guards: _Exprs
    span: Span
    over: tuple[Ix, ...] = ()
    among: _Exprs = ()

    def each(self, atom: Atom, *arguments: Operand) -> Operand:
        conjugate, bodies = self._conjugate(atom), [each.terms for each in arguments]
        piece = Piece(Kind.ATOM, bodies[0], self.guards + self.among, self.span, conjugate)
        if conjugate.sums_to_one and conjugate.cost:
            index = fresh(len(bodies))
            return self._applied(atom, replace(piece, body=listed(bodies, index), over=(index,)))
        if conjugate.sums_to_one:
            return Operand(self._largest(piece, bodies))
        if len(bodies) > 1 and atom is ENTROPY:
            other = bodies[1]
            if has(other, "primal"):
                return Operand(self.pieces.new(replace(piece, kind=Kind.ENTROPY, other=other), ANY))
            log = single(trees.call("log", scalar(other)))
            return Operand(minus(self._applied(atom, piece).terms, times(log, bodies[0])))
        if len(bodies) > 1:
            raise refusal(f"`{atom.written or atom.name}` has several arguments", self.span)
        return self._applied(atom, piece)

    def across(self, atom: Atom, argument: Operand) -> Operand:
        conjugate, body = self._conjugate(atom), argument.terms
        if conjugate.inner or (conjugate.dual_norm and not self.over):
            inner = conjugate.inner or ABS.conjugate
            body = self.pieces.new(
                Piece(Kind.ATOM, body, self.guards + self.among, self.span, inner)
            )
        if not self.over:
            return Operand(body)
        piece = Piece(Kind.ATOM, body, self.guards, self.span, conjugate, self.over, self.among)
        return self._applied(atom, piece)

    def norm(self, argument: Operand, order: t.Expr) -> Operand:
        """For an order that only the data settles."""
        piece = Piece(Kind.ATOM, argument.terms, self.guards, self.span, ANY_NORM, self.over)
        return self._applied(NORM, replace(piece, order=order))

    def _applied(self, atom: Atom, piece: Piece) -> Operand:
        """The piece of a concave atom stands for its negative."""
        sign = (
            atom.sign([self.pieces.signs.of(piece.body)]) if not piece.among else atom.sign([ANY])
        )
        grows = atom.way(0) == "with size"
        piece = replace(piece, grows=grows, needs_sign=atom.domain == "declared")
        if atom.curvature == "concave":
            return Operand(self.pieces.new(piece, multiplied(NEGATIVE, sign))).negated()
        return Operand(self.pieces.new(piece, sign))

    def root(self, norm: Atom, squares: Operand) -> Operand:
        pieces = [self.pieces.get(name) for name in terms.unknowns(squares.terms)]
        is_form = all(each and each.kind in (Kind.SQUARE, Kind.PRODUCT) for each in pieces)
        if not is_form or all(term.scale < 0 for term in squares.terms if term.entry("primal")):
            raise refusal("this is not the root of a sum of squares", self.span)
        return Operand(self.pieces.new(Piece(Kind.ROOT, squares.terms, self.guards, self.span)))

    def of_squares(self, atom: Atom, squares: Operand, other: Operand) -> Operand:
        """Each square is divided on its own."""
        found: Sum = ()
        for term in squares.terms:
            body: Sum = (Term(),)
            if entry := term.entry("primal"):
                square = self.pieces.get(entry.name)
                if square is None or square.kind is not Kind.SQUARE:
                    raise refusal("this divides more than squares by an unknown", self.span)
                body = terms.placed(square.body, terms.renaming(square.entry, entry))
            piece = Piece(Kind.QUOTIENT, body, self.guards + term.guards, self.span)
            new = self.pieces.new(replace(piece, other=other.terms, needs_sign=True))
            found += times((term.without(entry) if entry else term,), new)
        return Operand(found)

    def affine(self, argument: Operand) -> Operand:
        return argument

    def positive(self, known: Operand, fault: str) -> Operand:
        return known

    def total(self, argument: Operand) -> Operand:
        return Operand(total(argument.terms, self.over, self.among))

    def mean(self, argument: Operand) -> Operand:
        counts: list[Sum] = [(length(index),) for index in self.over]
        if self.among:
            rows = Term(summed=self.over, guards=self.among).renewed()
            loops, test = trees.loops(rows.summed), trees.all_of(rows.guards)
            counts = [single(t.Reduce("sum", trees.number(1), loops, test))]
        return self.total(reduce(self.quotient, map(Operand, counts), argument))

    def product(self, left: Operand, right: Operand) -> Operand:
        return Operand(self.pieces.product(left.terms, right.terms, self.guards, self.span))

    def quotient(self, above: Operand, known: Operand) -> Operand:
        if len(known.terms) != 1 or has(known.terms, "primal"):
            raise refusal("this divisor is not one known term", self.span)
        return Operand(times(above.terms, (known.terms[0].inverse(),)))

    def ones(self, like: Operand) -> Operand:
        return Operand((Term(),))

    def _conjugate(self, atom: Atom) -> Conjugate:
        if atom.conjugate is None:
            raise refusal(f"no conjugate is known for `{atom.written or atom.name}`", self.span)
        return atom.conjugate

    def _largest(self, piece: Piece, choices: list[Sum]) -> Sum:
        """By max(e, f) = f + max(0, e - f), unless that would hide the sign of a piece in f."""
        pieces = self.pieces

        def has_piece(choice: Sum) -> bool:
            return pieces.left_out(choice) != choice

        best, *rest = sorted(choices, key=lambda e: (not has_piece(e), not has(e, "primal")))
        if any(map(has_piece, rest)):
            index, sign = fresh(len(choices)), MAX.sign([pieces.signs.of(e) for e in choices])
            return pieces.new(replace(piece, body=listed(choices, index), over=(index,)), sign)
        for each in rest:
            best = each + pieces.new(replace(piece, body=minus(best, each), conjugate=HINGE))
        return best


def listed(items: list[Sum], index: t.Expr) -> Sum:
    """The item that the index picks."""
    found: Sum = ()
    for place, item in enumerate(items, 1):
        found += total(item, (), (t.Compare("==", trees.number(place), index),))
    return terms.placed(found, {})


def _unsummed(term: Term) -> Term:
    """The scale, and the factors that stand outside the term's sum."""
    outside = (f for f in term.factors if not set(trees.indices_in(f[0])) & set(term.summed))
    return Term(term.scale, tuple(outside))
