"""Sums of monomials back to checked expressions, which the compiler can evaluate."""

from __future__ import annotations

from dataclasses import dataclass

from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum
from svmdsl.normal.trees import Ix


@dataclass(frozen=True)
class Written:
    """A value with an entry for each turn of the loops that passes the condition."""

    array: t.Expr
    """All the entries, with 0 where the condition fails."""
    body: t.Expr
    """One entry, in terms of the loops' indices."""
    loops: tuple[t.Loop, ...]
    condition: t.Expr | None


def as_array(
    value: Sum, at: tuple[Ix, ...], guards: tuple[t.Expr, ...] = (), pieces: Pieces | None = None
) -> Written:
    """The value as an array over the indices `at`. `pieces` is needed if the value holds any."""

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
            arguments = (_looped(arguments[0], piece.over), *arguments[1:])
            order = (piece.order,) if piece.order else ()
            call = t.Call(atom.name, arguments + order, atom=atom, span=piece.span)
        return t.Negate(call) if atom.curvature == "concave" else call

    body, test = terms.written(value, write), trees.all_of(guards)
    guarded = t.Conditional(body, test, trees.number(0)) if test else body
    return Written(_looped(guarded, at), body, trees.loops(at), test)


def _looped(body: t.Expr, at: tuple[Ix, ...]) -> t.Expr:
    return t.Comprehension(body, trees.loops(at), axes=terms.shape_of(at)) if at else body
