"""Sums of monomials back to checked expressions, which the compiler can evaluate."""

from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.terms import Entry, Sum
from svmdsl.normal.trees import Ix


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
