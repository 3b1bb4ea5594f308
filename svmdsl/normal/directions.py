"""Which way a sum moves with each variable and each piece in it, however deep they lie."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import reduce

from svmdsl.atoms.log import LOG
from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.atoms.signs import ANY, NEGATIVE, POSITIVE, Possible, multiplied
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry, Sum, Term, unknowns

BOTH = POSITIVE | NEGATIVE
"""The signs of a slope that is sure to be positive in places and negative in others. `ANY` is for
a slope that only may be."""


@dataclass(frozen=True)
class Use:
    """A variable or a piece, at one place in a sum or in the argument of a piece."""

    entry: Entry
    piece: Piece | None
    weight: Sum
    """What multiplies the entry there."""
    within: Sum
    """The whole of the sum or the argument."""
    outer: Use | None
    """The use of the piece whose argument that is."""
    turn: Possible
    """The signs of that piece's slope in the argument."""

    @property
    def path(self) -> list[Use]:
        """This use, and then the uses of the pieces that enclose it, from the inside out."""
        return [self, *self.outer.path] if self.outer else [self]

    def slope(self, signs: Callable[[Sum], Possible]) -> Possible:
        """Return the signs of the outermost sum's slope in the entry, by the chain rule. `signs`
        gives the signs of each weight."""
        return reduce(multiplied, (multiplied(e.turn, signs(e.weight)) for e in self.path))


def uses_in(
    problem: Expanded, value: Sum, context: Callable[[Use], Hashable] | None = None
) -> Iterator[Use]:
    """Yield each use in a sum, with a piece before the uses inside it.

    All the terms with one piece are one use. Exponentially many paths may lead to a shared piece.
    So `context` may give all that the caller reads from a path, and a piece is then entered only
    once in each context.
    """
    entered = set()

    def inside(value: Sum, outer: Use | None, way: Possible) -> Iterator[Use]:
        groups: dict[object, tuple[Entry, list[Term]]] = {}
        for place, term in enumerate(value):
            if entry := term.entry("primal"):
                key = entry.name if entry.name in problem.pieces else place
                groups.setdefault(key, (entry, []))[1].append(term)
        for entry, own in groups.values():
            weight = tuple(term.multiple for term in own)
            piece = problem.pieces.get(entry.name)
            yield (use := Use(entry, piece, weight, value, outer, way))
            visit = (entry.name, context(use)) if piece and context else object()
            if piece and visit not in entered:
                entered.add(visit)
                for place, argument in enumerate(piece.arguments):
                    yield from inside(argument, use, turn(problem, piece, place))

    return inside(value, None, POSITIVE)


def turn(problem: Expanded, piece: Piece, place: int) -> Possible:
    """Return the signs of a piece's slope in its argument at this place."""
    atom, argument = piece.atom, piece.arguments[place]
    if atom is PRODUCT:
        return problem.signs.of(piece.arguments[1 - place])
    found = {"increasing": POSITIVE, "decreasing": NEGATIVE}.get(atom.way(place) or "", BOTH)
    if atom.way(place) == "with size":
        crosses = is_free(problem, argument) or LOG in map(problem.pieces.atom_of, argument)
        way = sum(problem.signs.of(argument))
        found = frozenset({way}) if way else BOTH if crosses else ANY
    return multiplied(NEGATIVE, found) if atom.curvature == "concave" else found


def is_free(problem: Expanded, value: Sum) -> bool:
    """Whether the value has a term in a variable with no bounds."""
    own = filter(None, map(problem.variables.get, unknowns(value)))
    return any(each.lower is None and each.upper is None and not each.psd for each in own)
