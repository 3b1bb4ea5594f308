"""Squared distances from one centre, as in `norm(X[i] - c)^2 <= r + t[i]`, multiplied out.

The weight of ‖c‖² is then S, a sum of multipliers. Where a free number r has the slope k·(S - s),
r + ‖c‖² / k can take its place, which leaves ‖c‖² the known weight s. Distances are measured from
the points' mean, since far from 0 their squares would lose their digits.
"""

from fractions import Fraction

from svmdsl.atoms.signs import POSITIVE
from svmdsl.duality import notation
from svmdsl.duality.lagrangian import Lagrangian, Variable
from svmdsl.language import tree as t
from svmdsl.normal import terms, trees
from svmdsl.normal.pieces import Piece
from svmdsl.normal.terms import Entry, Sum, minus, scaled, single, times, total


def add_ball(found: Lagrangian, piece: Piece, weight: Sum) -> bool:
    """Multiply a squared distance out, and add it to the Lagrangian. Return False, with nothing
    added, if the square is not a distance from a free centre that a free radius bounds."""
    unknown, at = tuple(term for term in piece.body if term.unknown), piece.entry.indices
    entry = unknown[0].primal if unknown else piece.entry
    centre, own = found.variables.get(entry.name), entry.indices
    if not centre or piece.guards or unknown not in (single(entry), scaled(single(entry), -1)):
        return False
    whole = total(weight, rows := terms.others(at, own))
    is_vector = len(own) == 1 and terms.runs_over(entry, own) and not terms.free_indices(whole)
    if not (is_vector and _is_free(found, centre, piece)) or found.parts[entry.name]:
        return False
    for radius in found.variables.values():
        slope = found.slope(radius) if _is_free(found, radius) and not radius.at else ()
        priced = tuple(term for term in slope if term.entry("dual"))
        rate = priced[0].scale / whole[0].scale if priced else Fraction(0)
        level = scaled(minus(priced, slope), 1 / rate) if rate else ()
        if not minus(priced, scaled(whole, rate)) and found.signs.of(level) == POSITIVE:
            break
    else:
        return False
    points = scaled(minus(piece.body, unknown), -unknown[0].scale)
    if points and rows and not trees.is_feature(own[0]):
        name, ((mean,), loops) = found.names.new("origin"), notation.together([points], own)
        if loops:
            return False
        found.lets.append(t.Let(name, t.Reduce("mean", mean, trees.loops(rows), None)))
        found.notes.append(f"{entry.name} is measured from {name}, so that no digits are lost.")
        centre.origin = single(Entry(name, centre.at, entry.shape))
        points = notation.bracketed(minus(points, single(Entry(name, own, entry.shape))), own)
    centre.square, distance = level, centre.distance("dual")
    radius.offset = scaled(total(times(distance, distance), centre.at), -1 / rate)
    body = notation.bracketed(piece.body, own)
    expanded = times(points, minus(points, scaled(single(entry), 2)))
    found.add(total(times(weight, expanded), at), total(times(weight, times(body, body)), at))
    return True


def _is_free(found: Lagrangian, variable: Variable, but: Piece | None = None) -> bool:
    """Whether the variable has no domain, and is in no piece other than `but`."""
    others = (each for each in found.pieces.values() if each is not but)
    held = {term.unknown for each in others for part in each.arguments for term in part}
    has_domain = variable.bounds or variable.guards or variable.symmetric
    return not (has_domain or variable.entry.name in held)
