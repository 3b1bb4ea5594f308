"""A square that all the rows share, taken into a free variable, as a ball round the data needs.

Before: the rows hold `‖X[i] - c‖² - R`, which is `‖X[i]‖² - 2 X[i]·c + ‖c‖² - R`.
After:  R is a new variable plus ‖c‖². The rows are affine, and the square goes where else R is.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from svmdsl.atoms.quadratic import PRODUCT, SQUARE
from svmdsl.normal import terms
from svmdsl.normal.pieces import Piece
from svmdsl.normal.terms import Entry, Sum, Term, scaled, single, times
from svmdsl.risk.reading.slacks import Elimination


def share_square(model: Elimination) -> None:
    """Multiply out the squares in the rows, and define a free variable by them if there is one."""
    pieces, squares = model.pieces, dict[str, Entry]()

    def multiplied_out(term: Term) -> Sum:
        piece, outer = pieces.of(term), term.entry("primal")
        unknown = [each for each in piece.body if each.entry("primal")] if piece else []
        if not (piece and outer and piece.atom is SQUARE and term.summed and len(unknown) == 1):
            return (term,)
        entry = unknown[0].entry("primal")
        if not (
            entry
            and entry.name in model.variables
            and unknown[0].is_plain
            and terms.runs_over(entry, term.summed)
        ):
            return (term,)
        if entry.name not in squares:
            own = single(model.variables[entry.name].entry)
            squares[entry.name] = pieces.new(Piece(SQUARE, (own,), (), piece.span))[0].entry(
                "primal"
            )  # type: ignore[assignment]
        known, factor = terms.minus(piece.body, (unknown[0],)), (unknown[0].without(entry),)
        square = times(times(factor, factor), single(replace(squares[entry.name], at=entry.at)))
        return times(
            (term.without(outer),), times(known, known + scaled((unknown[0],), 2)) + square
        )

    def rewritten(value: Sum) -> Sum:
        value = terms.collected(
            part for term in model.resolved(value) for part in multiplied_out(term)
        )
        shared = tuple(
            e
            for e in value
            if (p := pieces.of(e)) and p.atom in (SQUARE, PRODUCT) and not terms.free_indices((e,))
        )
        for term in (
            value if shared and not any(not model.declared[name].at for name in model.added) else ()
        ):
            entry = term.entry("primal")
            if (
                entry
                and entry.name in model.variables
                and not (entry.at or term.indices)
                and term.is_plain
            ):
                square = times(shared, (term.without(entry).inverse(),))
                model.stand_in(model.variables[entry.name], Fraction(1), scaled(square, -1))
                break
        return model.resolved(value)

    for name, lines in model.slacks.items():
        model.slacks[name] = [replace(line, body=rewritten(line.body)) for line in lines]
    model.relations = [replace(e, body=rewritten(e.body)) if e.at else e for e in model.relations]
    for name, piece in list(pieces.items()):
        if piece.lines and piece.entry.at:
            pieces[name] = replace(piece, arguments=tuple(map(rewritten, piece.arguments)))
