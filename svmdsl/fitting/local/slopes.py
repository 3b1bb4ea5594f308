"""The arrays of a step's tangents at one point: their slopes, levels and squares' weights."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.abs import ABS
from svmdsl.atoms.builders import Numbers
from svmdsl.atoms.max import MAX
from svmdsl.normal.majorants import Tangent
from svmdsl.normal.pieces import Pieces
from svmdsl.normal.steps import Step
from svmdsl.normal.terms import Entry, Sum, Term, scaled, unknowns
from svmdsl.problem import Array
from svmdsl.risk.reading.cells import Bindings, Cells, KnownSum, NotRisk

STEEPEST = 1e6
"""A slope that grows without limit, as a root's does at 0, is capped at this multiple of the
function's smallest slope."""
CHORD = [Fraction(k, 8) for k in (1, 3, 5, 7)]
"""The mean of the tangents at these points is near the chord from 0 to 1."""
DIFFERENCE = 1e-5
"""The step of a finite difference, as a share of the argument's size."""


class Slopes:
    """The evaluator of one tangent's arrays, from the values of its function's arguments.

    The tangent at any values of those is a valid one, so they need not be those of a point.
    """

    def __init__(self, step: Step, tangent: Tangent, data: Bindings) -> None:
        self.tangent, self.pieces, piece = tangent, step.problem.pieces, tangent.piece
        self.cells = data.cells(piece.entry.indices, piece.guards)
        self.inner = data.cells(self.cells.at + piece.over, piece.guards + piece.among)
        self.owners, known = self.inner.within(self.cells), partial(KnownSum, pieces=self.pieces)
        self.arguments = [known(each) for each in tangent.arguments]
        constants = (tuple(e for e in each if not e.unknown) for each in tangent.arguments)
        self.constants = np.array([known(each).each(self.inner) for each in constants])
        self.is_unknown = np.array([[bool(unknowns(each))] for each in tangent.arguments])
        inner = partial(step.majorants.with_inner, piece)
        levels = [()] if tangent.squares else [(Term(each),) for each in CHORD]
        self._firsts = [[known(inner(e, level)) for e in tangent.arguments] for level in levels]

    def values(self, point: Bindings, arguments: list[KnownSum] | None = None) -> Array:
        """Return the values of the arguments at a point, with a row for each argument."""
        cells = point.cells(self.inner.at, self.inner.guards)
        return np.array([each.each(cells) for each in arguments or self.arguments])

    def first(self, origin: Bindings, damping: float, is_wide: bool) -> dict[str, Any]:
        """Return the arrays of the first step, which has no last point.

        A concave function of a hinge or of an absolute value is replaced by about its chord from 0
        to 1. That makes a bounded hinge a plain one, and a root a 1-norm. With `is_wide`, the
        tangent at the origin is taken instead, if its slopes are finite.
        """
        if is_wide and all(each.sign for each in self.tangent.slopes):
            own = self.at(self.values(origin), damping)
            if all(np.all(abs(own[each.entry.name]) < STEEPEST) for each in self.tangent.slopes):
                return own
        found = [self.at(self.values(origin, each), damping) for each in self._firsts]
        return {name: sum(each[name] for each in found) / len(found) for name in found[0]}

    def at(self, values: Array, damping: float) -> dict[str, Array]:
        """Return the arrays by name. `NotRisk` is raised if the function has no slope there."""
        tangent, atom, size = self.tangent, self.tangent.piece.atom, self.cells.size
        found: dict[Entry, Array] = {}
        if tangent.squares:
            level, slopes, weights = self._by_differences(values, damping)
            for (last, weight), value, own in zip(tangent.squares, values, weights, strict=True):
                found |= {last: value, weight: own}
        else:
            parts = [(each, self.owners) for each in values]
            if atom.settings and parts[1:]:  # A setting has one value for each cell.
                parts[1] = values[1, np.unique(self.owners, return_index=True)[1]], np.arange(size)
            level = -atom.helper_value(parts, size)
            slopes = -_subgradient(atom, parts, -level)
        changes = (slopes * (values - self.constants)[: len(slopes)]).sum(axis=0)
        level = level - np.bincount(self.owners, changes, size)
        for each in tangent.slopes:
            slope = slopes[each.place]
            found[each.entry] = np.maximum(each.sign * slope, 0) if each.sign else slope
        if not all(np.isfinite(each).all() for each in (level, *found.values())):
            raise NotRisk(f"{tangent.piece.quoted} has no slope there")
        arrays = {entry.name: self.inner.grid.spread(each) for entry, each in found.items()}
        return {**arrays, tangent.level.name: self.cells.grid.spread(level)}

    def _by_differences(self, values: Array, damping: float) -> tuple[Array, Array, list[Array]]:
        """Return a smooth function's value, and its slopes and its squares' weights in each
        argument. A weight is the function's own curvature where that is positive, plus the damping
        times a typical one. The differences are taken upwards, as an argument may stop at 0."""
        formula = scaled(self.tangent.formula, self.tangent.sign)
        named = {last.name: e for (last, _), e in zip(self.tangent.squares, values, strict=True)}
        value = partial(_value, formula, self.pieces, self.cells)
        level, slopes, weights = value(named), [], []
        for name, own in named.items():
            size = np.abs(own).mean() or 1.0
            step = DIFFERENCE * size
            near, far = (value({**named, name: own + k * step}) - level for k in (1, 2))
            slope, curvature = (4 * near - far) / (2 * step), (far - 2 * near) / step**2
            typical = np.mean(np.abs(curvature) + np.abs(slope) / size) or 1.0
            slopes.append(slope)
            weights.append(np.maximum(curvature, 0) + damping * typical)
        return level, np.array(slopes), weights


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


def _subgradient(atom: Atom, parts: Numbers, value: Array) -> Array:
    """Return a row of slopes for each argument of a convex atom that has this value, but for its
    settings. At a kink they are midway between those on its sides."""
    own = [part for place, part in enumerate(parts) if place not in atom.settings]
    numbers, owners = map(np.concatenate, zip(*own, strict=True))
    if atom is ABS:
        slopes = np.sign(numbers)
    elif atom is MAX:
        slopes = 1.0 * (numbers == value[owners])
        slopes /= np.bincount(owners, slopes)[owners]
    else:
        slopes = atom.derivatives([(numbers, owners), *parts[len(own) :]], len(value))[0]
    if atom.domain and atom.trend(0, np.inf) < 0:
        least = np.abs(slopes).min(initial=np.inf)
        slopes = np.maximum(slopes, -STEEPEST * (least if least < np.inf else 1.0))
    return slopes.reshape(len(own), -1)
