"""A change of variables that makes squared distances affine, as the smallest ball round the data
needs.

  Before: each row has `‖X[i] - c‖² - R`, which is `‖X[i]‖² - 2 X[i]·c + ‖c‖² - R`.
  After:  R is a new variable plus ‖c‖². The rows are affine, and ‖c‖² joins R's other uses.
"""

from dataclasses import replace

from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.normal import terms
from svmdsl.normal.pieces import Piece
from svmdsl.normal.terms import Sum, Term, scaled, single, times
from svmdsl.risk.reading.slacks import Elimination


def share_square(model: Elimination) -> bool:
    """Multiply out the squares in the rows, and move the square that all of them share into a free
    variable, if there is one. Return whether any square was multiplied out."""
    pieces, squares = model.pieces, dict[str, Sum]()

    def multiplied_out(term: Term) -> Sum:
        """Expand `Σ (known + factor * c[j])²` over j, with `c[j]²` as a piece of its own."""
        piece = pieces.of(term)
        if not (piece and piece.atom is SQUARE and term.summed):
            return (term,)
        part, *others = (each for each in piece.body if each.unknown)
        entry, own = part.primal, model.variables.get(part.unknown)
        if others or not (own and part.is_plain and terms.runs_over(entry, term.summed)):
            return (term,)
        if entry.name not in squares:
            squares[entry.name] = pieces.new(Piece(SQUARE, (single(own.entry),), (), piece.span))
        known, factor = terms.minus(piece.body, (part,)), (part.multiple,)
        square = times(times(factor, factor), terms.moved(squares[entry.name], own.entry, entry))
        return times((term.multiple,), times(known, known + scaled((part,), 2)) + square)

    def rewritten(value: Sum) -> Sum:
        value = terms.collected(sum(map(multiplied_out, model.resolved(value)), ()))
        quadratic = (term for term in value if pieces.atom_of(term) in (SQUARE, PRODUCT))
        shared = tuple(term for term in quadratic if not terms.free_indices((term,)))
        is_taken = any(not model.declared[name].at for name in model.added)
        plain = (e for e in value if e.unknown in model.variables and e.is_plain and not e.indices)
        radius = next((term for term in plain if not term.primal.at), None)
        if shared and radius and not is_taken:
            square = terms.divided(shared, (radius.multiple,))
            model.substitute(model.variables[radius.unknown], 1, scaled(square, -1))
        return model.resolved(value)

    for name, lines in model.slacks.items():
        model.slacks[name] = [replace(line, body=rewritten(line.body)) for line in lines]
    model.relations = [replace(e, body=rewritten(e.body)) if e.at else e for e in model.relations]
    for name, piece in list(pieces.items()):
        if piece.lines and piece.entry.at:
            pieces[name] = replace(piece, arguments=tuple(map(rewritten, piece.arguments)))
    return bool(squares)
