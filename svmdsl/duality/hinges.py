"""The pieces as the dual wants them, where each multiplier prices one argument."""

from dataclasses import replace

from svmdsl.atoms.max import MAX
from svmdsl.normal.pieces import Piece, Pieces, listed
from svmdsl.normal.terms import Sum, has, minus
from svmdsl.normal.trees import fresh


class Hinges(Pieces):
    """A store that splits a `max` into hinges, by max(e, f) = f + max(0, e - f).

    Where that would hide the sign of a piece in f, and for a log-sum-exp, the arguments become one
    array.
    """

    def new(self, piece: Piece) -> Sum:
        conjugate, choices = piece.atom.conjugate, piece.arguments
        if not (conjugate and conjugate.sums_to_one and choices[1:]):
            return super().new(piece)
        best, *rest = sorted(choices, key=lambda e: (self.left_out(e) == e, not has(e, "primal")))
        if piece.atom is not MAX or any(self.left_out(each) != each for each in rest):
            index, sign = fresh(len(choices)), piece.atom.sign([*map(self.signs.of, choices)])
            array = listed([*choices], index)
            found = super().new(replace(piece, arguments=(array,), over=(index,)))
            self.signs.declare(next(reversed(self)), sign)
            return found
        for each in rest:
            best = each + super().new(replace(piece, arguments=(minus(best, each), ())))
        return best
