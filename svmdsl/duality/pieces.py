"""The convex terms that stand in a monomial as new unknowns, and how an atom makes them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from svmdsl.atoms import Atom
from svmdsl.atoms.atom import Conjugate
from svmdsl.atoms.max import HINGE
from svmdsl.duality import terms, trees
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
_FORMS = "a dual is derived from affine terms, weighted squares, abs, max, min, huber, exp and log"


@dataclass(frozen=True)
class Piece:
    """A convex function of the body, across the indices `over`. With no conjugate, its square."""

    conjugate: Conjugate | None
    entry: Entry
    body: Sum
    guards: _Exprs
    span: Span
    over: tuple[Ix, ...] = ()
    among: _Exprs = ()
    """The filter on `over`."""
    let: str | None = None
    """The let that the body is the whole of."""


def refusal(what: str, span: Span, fix: str = _FORMS) -> SvmError:
    return SvmError(f"cannot derive the dual: {what}", span, help=fix)


class Pieces(dict[str, Piece]):
    """Each piece, by the name of its unknown."""

    def product(self, left: Sum, right: Sum, guards: _Exprs, span: Span) -> Sum:
        """Unknowns may meet only where one side is a known multiple of the other."""
        if not (has(left, "primal") and has(right, "primal")):
            return times(left, right)
        for one, other in ((left, right), (right, left)):
            known = _unsummed(next(term for term in other if term.entry("primal")))
            for term in one:
                ratio = times((_unsummed(term),), (known.inverse(),))
                if not has(ratio, "primal") and not minus(one, times(ratio, other)):
                    return times(ratio, self.new(None, other, guards, span))
        fix = "write a quadratic as a weighted sum of squares, as in norm(A @ x)^2"
        raise refusal("this multiplies two different unknowns", span, fix)

    def new(
        self,
        conjugate: Conjugate | None,
        body: Sum,
        guards: _Exprs,
        span: Span,
        over: tuple[Ix, ...] = (),
        among: _Exprs = (),
    ) -> Sum:
        if not (body := terms.collected(body)) and not (conjugate and conjugate.cost):
            return ()
        used = terms.free_indices((Term(guards=guards + among), *body))
        at = tuple(each for each in used if each not in over)
        entry = Entry(f"#{len(self)}", at, shape_of(at), "primal")
        self[entry.name] = Piece(conjugate, entry, body, guards, span, over, among)
        return single(entry)


@dataclass(frozen=True)
class Operand:
    terms: Sum
    constant: float | None = None
    degree = 1
    shape = ()

    def negated(self) -> Operand:
        return Operand(scaled(self.terms, -1))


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
        if conjugate.sums_to_one and conjugate.cost:
            index = fresh(len(bodies))
            over = self.guards + self.among, self.span, (index,)
            return Operand(self.pieces.new(conjugate, listed(bodies, index), *over))
        if conjugate.sums_to_one:
            return Operand(self._largest(conjugate, bodies))
        if len(bodies) > 1:
            raise refusal(f"`{atom.name}` has several arguments", self.span)
        piece = Operand(self.pieces.new(conjugate, bodies[0], self.guards + self.among, self.span))
        return piece.negated() if atom.curvature == "concave" else piece

    def across(self, atom: Atom, argument: Operand) -> Operand:
        conjugate, body, piece = self._conjugate(atom), argument.terms, self.pieces.new
        if conjugate.inner:
            body = piece(conjugate.inner, body, self.guards + self.among, self.span)
        if self.over:
            body = piece(conjugate, body, self.guards, self.span, self.over, self.among)
        return Operand(scaled(body, -1 if atom.curvature == "concave" else 1))

    def root(self, norm: Atom, squares: Operand) -> Operand:
        raise refusal("this norm is not squared", self.span)

    def of_squares(self, atom: Atom, squares: Operand, other: Operand) -> Operand:
        raise refusal("this divides by an unknown", self.span)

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

    def _largest(self, conjugate: Conjugate, choices: list[Sum]) -> Sum:
        """By max(e, f) = f + max(0, e - f), unless that would hide the sign of a piece in f."""
        pieces, piece = self.pieces, self.pieces.new

        def has_piece(choice: Sum) -> bool:
            return any((e := term.entry("primal")) and e.name in pieces for term in choice)

        best, *rest = sorted(choices, key=lambda e: (not has_piece(e), not has(e, "primal")))
        if any(map(has_piece, rest)):
            index = fresh(len(choices))
            return piece(conjugate, listed(choices, index), self.guards, self.span, (index,))
        for each in rest:
            best = each + piece(HINGE, minus(best, each), self.guards, self.span)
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
