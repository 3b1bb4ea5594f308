"""A row loss as a sum of hinges, so that each has one multiplier in an interval.

If a loss's pieces are all functions of one affine z, with slopes m₁ < m₂ < ... and kinks in the
same order, their largest is the flattest piece plus a hinge for each step outwards from it.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svmdsl.problem import Array, Expression, Point
from svmdsl.problem.expression import proportion
from svmdsl.problem.structure import AffinePiece, Loss
from svmdsl.problem.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Line:
    """A piece, or with None the floor."""

    piece: AffinePiece | None
    affine: Expression
    slope: Array


@dataclass(frozen=True, eq=False)
class Hinges:
    loss: Loss
    flattest: Line
    sides: tuple[list[Line], list[Line]]
    """The lines of lower slope, and of higher, each starting from the flattest itself."""

    @staticmethod
    def of(loss: Loss) -> Hinges | None:
        """None for a loss of any other kind, or one that a budget or a cap limits."""
        if loss.slack is None or loss.budgets or np.isfinite(loss.slack.upper).any():
            return None
        if not np.all(loss.cost * loss.weight > 0) or (lines := _lines(loss)) is None:
            return None
        lines.sort(key=lambda line: float(line.slope.mean()))
        steps = [
            (b.slope - a.slope, b.affine.constant - a.affine.constant) for a, b in pairwise(lines)
        ]
        if not all(np.all(rise > 0) for rise, _ in steps):
            return None
        kinks = [-lift / rise for rise, lift in steps]
        if any(np.any(b < a - ROUNDING * np.abs(a)) for a, b in pairwise(kinks)):
            return None
        middle = int(np.argmin([abs(line.slope.mean()) for line in lines]))
        sides = lines[middle::-1], lines[middle:]
        if loss.squared and max(map(len, sides)) > 2:
            return None
        return Hinges(loss, lines[middle], sides)

    @property
    def price(self) -> Array:
        return self.loss.cost * self.loss.weight

    @property
    def cap(self) -> Array:
        """On each hinge's multiplier."""
        return np.full(self.loss.size, np.inf) if self.loss.squared else self.price

    @property
    def steps(self) -> list[tuple[Line, Line]]:
        """The inner and the outer line of each hinge."""
        return [pair for side in self.sides for pair in pairwise(side)]

    def multipliers(self, duals: Point) -> list[Array]:
        """The hinges', from those of the problem's rows."""
        total = np.zeros(self.loss.size)
        for line in (line for side in self.sides for line in side[1:]):
            if piece := line.piece:
                share = duals[piece.block][piece.rows] * piece.coefficient
                total += share * (line.slope - self.flattest.slope)
        return self._filled(total)

    def shares(self, multipliers: list[Array]) -> list[tuple[AffinePiece, Array]]:
        """Each piece's multiplier, from the hinges'."""
        pairs = zip(self.steps, multipliers, strict=True)
        total = sum(each * (outer.slope - inner.slope) for (inner, outer), each in pairs)
        shares = {self.flattest: self.price}
        for (inner, outer), each in zip(self.steps, self._filled(np.asarray(total)), strict=True):
            shares[inner], shares[outer] = shares[inner] - each, each
        return [(line.piece, share) for line, share in shares.items() if line.piece]

    def _filled(self, slope: Array) -> list[Array]:
        """The multipliers that add up to this slope, with the inner hinges used first."""
        found = []
        for side in self.sides:
            left = slope
            for inner, outer in pairwise(side):
                found.append(np.clip(left / (outer.slope - inner.slope), 0, self.cap))
                left = left - found[-1] * (outer.slope - inner.slope)
        return found


def _lines(loss: Loss) -> list[Line] | None:
    floored, first = np.isfinite(loss.floor), loss.pieces[0].affine
    if floored.any() != floored.all() or not all(isinstance(p.groups, slice) for p in loss.pieces):
        return None
    lines = [Line(loss.pieces[0], first, np.ones(loss.size))]
    for piece in loss.pieces[1:]:
        slope = proportion(first.without_constant(), piece.affine.without_constant())
        if slope is None:
            return None
        # A row with no unknowns has any slope.
        empty = first.term_counts() == 0
        lines.append(Line(piece, piece.affine, np.where(empty, np.median(slope[~empty]), slope)))
    if floored.all():
        lines.append(Line(None, Expression(loss.floor), np.zeros(loss.size)))
    return lines if len(lines) > 1 else None
