"""The sum of the k largest losses as a sum over all the rows, with a threshold t to be found.

Before: sum_largest(e, k)
After:  k·t + Σ max(0, e - t), which is least where t is the k-th largest e.

If e is max(0, z), then t may be held at 0 or more, and each row's loss is the hinge max(0, z - t).
"""

from svmdsl.atoms.max import MAX
from svmdsl.atoms.sum_largest import SUM_LARGEST, THRESHOLD
from svmdsl.language import tree as t
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Variable
from svmdsl.normal.slacks import Line
from svmdsl.normal.terms import Entry, minus, single, times, total
from svmdsl.risk.reading.slacks import Elimination


def add_thresholds(model: Elimination) -> list[str]:
    """Restate each `sum_largest` that is one number and runs over the rows. Return the names of
    the new variables."""
    pieces, names = model.pieces, []
    for key, piece in list(pieces.items()):
        is_by_row = [each.axis for each in piece.over] == [model.row_axis]
        if piece.atom is not SUM_LARGEST or not is_by_row or piece.entry.at or piece.guards:
            continue
        names.append(name := f"threshold of {key}")
        symbol = t.Symbol(name, "var", piece.span, is_known=False)
        entry, body, lower = Entry(name, (), (), "primal", symbol=symbol), piece.body, None
        match model.lines(body):
            case [Line(above, (), ()), Line((), (), ())]:
                body, lower = above, ()
        model.variables[name] = model.declared[name] = Variable(entry, (), lower, None, t.Domain())
        model.added[name] = pieces.new(
            Piece(THRESHOLD, piece.arguments, (), piece.span, piece.over)
        )
        excess = pieces.new(Piece(MAX, (minus(body, single(entry)), ()), (), piece.span))
        model.restated[key] = times(piece.other, single(entry)) + total(excess, piece.over)
    return names
