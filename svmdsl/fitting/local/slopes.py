"""The arrays of a step's tangents at one point: their slopes, levels and squares' weights."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import partial, reduce
from operator import add

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.abs import ABS
from svmdsl.atoms.builders import Numbers
from svmdsl.atoms.max import MAX
from svmdsl.normal.majorants import Tangent
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.steps import Step
from svmdsl.normal.terms import Entry, Sum, Term, scaled
from svmdsl.problem import Array
from svmdsl.risk.reading.cells import Bindings, Cells, KnownSum, NotRisk

STEEPEST = 1e6
"""A slope that grows without limit, as a root's does at 0, is held to so many times the least."""
CHORD = [Fraction(k, 8) for k in (1, 3, 5, 7)]
"""The mean of the tangents at these points is near the chord from 0 to 1."""
DIFFERENCE = 1e-5
"""The step of a finite difference, as a share of the argument's size."""


class Slopes:
    """The evaluator of one tangent's arrays."""

    def __init__(self, step: Step, tangent: Tangent) -> None:
        self.tangent, self.pieces, arguments = tangent, step.problem.pieces, tangent.arguments
        known = partial(KnownSum, pieces=self.pieces)
        self.arguments = [known(each) for each in arguments]
        self.constants = [known(tuple(e for e in each if not e.unknown)) for each in arguments]
        inner = partial(step.majorants.with_inner, tangent.piece)
        levels = [()] if tangent.squares else [(Term(each),) for each in CHORD]
        self.firsts = [[known(inner(each, level)) for each in arguments] for level in levels]

    def at(self, point: Bindings, damping: float, is_first: bool) -> dict[str, Array]:
        """Return the arrays by name. `NotRisk` is raised if the function has no slope at the point.

        The first step knows no point. It replaces a concave function of a hinge or a size by about
        its chord from 0 to 1, which makes a bounded hinge a plain one, and a root a 1-norm.
        """
        found = [self._at(point, each, damping) for each in self.firsts] if is_first else []
        if not found:
            return self._at(point, self.arguments, damping)
        return {name: reduce(add, (e[name] for e in found)) / len(found) for name in found[0]}

    def _at(self, point: Bindings, arguments: list[KnownSum], damping: float) -> dict[str, Array]:
        tangent, piece = self.tangent, self.tangent.piece
        cells = point.cells(piece.entry.indices, piece.guards)
        inner = point.cells(cells.at + piece.over, piece.guards + piece.among)
        owners, found = inner.within(cells), dict[Entry, Array]()
        values = [each.each(inner) for each in arguments]
        if tangent.squares:
            level, slopes, weights = self._by_differences(values, cells, damping)
            for (last, weight), value, own in zip(tangent.squares, values, weights, strict=True):
                found |= {last: value, weight: own}
        else:
            parts = [(each, owners) for each in values]
            level = piece.atom.helper_value(parts, cells.size)
            slopes = _subgradient(piece.atom, parts, level)
            level, slopes = -level, [-each for each in slopes]
        for slope, value, constant in zip(slopes, values, self.constants, strict=True):
            level = level - np.bincount(owners, slope * (value - constant.at(inner)), cells.size)
        for each in tangent.slopes:
            slope = slopes[each.place]
            found[each.entry] = np.maximum(each.sign * slope, 0) if each.sign else slope
        if not all(np.isfinite(each).all() for each in (level, *found.values())):
            raise NotRisk(f"{piece.quoted} has no slope there")
        arrays = {entry.name: inner.grid.spread(each) for entry, each in found.items()}
        return {**arrays, tangent.level.name: cells.grid.spread(level)}

    def _by_differences(
        self, values: list[Array], cells: Cells, damping: float
    ) -> tuple[Array, list[Array], list[Array]]:
        """Return a smooth function's value, and its slopes and its squares' weights in each
        argument. A weight is the function's own curvature where that is positive, plus the damping
        times a typical one. The differences are taken upwards, as an argument may stop at 0."""
        formula = scaled(self.tangent.formula, self.tangent.sign)
        named = {last.name: e for (last, _), e in zip(self.tangent.squares, values, strict=True)}
        value = partial(_value, formula, self.pieces, cells)
        level, slopes, weights = value(named), [], []
        for name, own in named.items():
            size = np.abs(own).mean() or 1.0
            step = DIFFERENCE * size
            near, far = (value({**named, name: own + k * step}) - level for k in (1, 2))
            slope, curvature = (4 * near - far) / (2 * step), (far - 2 * near) / step**2
            typical = np.mean(np.abs(curvature) + np.abs(slope) / size) or 1.0
            slopes.append(slope)
            weights.append(np.maximum(curvature, 0) + damping * typical)
        return level, slopes, weights


def _value(formula: Sum, pieces: Pieces, cells: Cells, named: Mapping[str, Array]) -> Array:
    """Evaluate a smooth function in each cell, with these values for its arguments."""
    total = np.zeros(cells.size)
    for term in formula:
        factor = named.get(term.unknown, 1.0)
        if piece := pieces.of(term):
            arguments = (_value(each, pieces, cells, named) for each in piece.arguments)
            parts = [(each, np.arange(cells.size)) for each in arguments]
            factor = piece.atom.helper_value(parts, cells.size)
        total += KnownSum((term.multiple,)).at(cells) * factor
    return total


def _subgradient(atom: Atom, parts: Numbers, value: Array) -> list[Array]:
    """Return the slopes in each argument of a convex atom that has this value. At a kink they are
    midway between those on its sides."""
    numbers, owners = map(np.concatenate, zip(*parts, strict=True))
    if atom is ABS:
        slopes = np.sign(numbers)
    elif atom is MAX:
        slopes = 1.0 * (numbers == value[owners])
        slopes /= np.bincount(owners, slopes)[owners]
    else:
        slopes = atom.derivatives([(numbers, owners)], len(value))[0]
    if atom.domain and atom.trend(0, np.inf) < 0:
        least = np.abs(slopes).min(initial=np.inf)
        slopes = np.maximum(slopes, -STEEPEST * (least if least < np.inf else 1.0))
    return np.split(slopes, len(parts))
