"""Compiling `f if condition else g`, where the condition is on an unknown.

The normal form writes it as hinges, squares and Huber functions. Here the data settles what the
declarations alone may not: the order of the knots, and whether the pieces join up.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from svmdsl.compiler.known import evaluate
from svmdsl.compiler.labels import union
from svmdsl.compiler.values import Value
from svmdsl.language import tree
from svmdsl.normal import as_array, terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Piece, SharedPieces, Unreadable
from svmdsl.normal.piecewise import Rounded
from svmdsl.normal.signs import ROUNDING, Interval, Signs
from svmdsl.normal.terms import Entry, Sum

if TYPE_CHECKING:
    from svmdsl.compiler.evaluator import Evaluator, Frame


def piecewise(evaluator: Evaluator, node: tree.Conditional, frame: Frame) -> Value:
    """Return the value of the choice, by expanding it in the normal form and evaluating the
    result."""
    evaluator.helpers.allow_curved()
    local, values = {}, {}
    for place, (symbol, value) in enumerate(frame.values.items()):
        own = replace(symbol, name=f"{symbol.name} {place}", is_known=not value.degree)
        local[symbol], values[own] = tree.Name(own.name, symbol=own, axes=own.axes), value
    frame = replace(frame, values=values)
    pieces = _Smooth(Measured(evaluator, frame))
    at = tuple(trees.fresh(axis, whole=True) for axis in node.axes)
    found = _Tolerant(evaluator.program, pieces).expand(trees.inlined(node, local), at)
    return evaluator.value(as_array(found, at, pieces), frame)


class Measured(Signs):
    """Ranges of known values that are measured in the data, rather than read from the
    declarations."""

    is_exact = True

    def __init__(self, evaluator: Evaluator, frame: Frame) -> None:
        super().__init__(evaluator.program)
        self._evaluator, self._frame = evaluator, frame
        self._of_number = cache(self._measured)

    def range(self, value: Sum) -> Interval:
        if not value or terms.has(value, "primal"):
            return super().range(value)
        return (self._measured if terms.free_indices(value) else self._of_number)(value)

    def _measured(self, value: Sum) -> Interval:
        at = terms.free_indices(value)
        parts = [self._evaluator.known(as_array((e,), at), self._frame) for e in value]
        parts = [each.over(parts[0].axes) for each in parts]
        labels = union(*(each.labels for each in parts))
        numbers = np.array([evaluate(each.known, labels) for each in parts])
        sums = np.where(abs(numbers.sum(0)) > ROUNDING * abs(numbers).sum(0), numbers.sum(0), 0)
        return (float(sums.min()), float(sums.max())) if sums.size else (0, 0)


class _Smooth(SharedPieces):
    """A store of pieces that merges a Huber function and the hinge inside it into one smooth
    function."""

    def new(self, piece: Piece) -> Sum:
        if isinstance(piece.atom, Rounded) and piece.body and (hinge := self.of(piece.body[0])):
            piece = replace(piece, atom=Rounded(is_one_sided=True), arguments=(hinge.body,))
        return super().new(piece)


class _Tolerant(Expander):
    """An expander that treats any part which has no expansion, such as a slice, as an unknown."""

    def expand(
        self, node: tree.Expr, at: tuple[tree.Expr, ...] = (), guards: tuple[tree.Expr, ...] = ()
    ) -> Sum:
        try:
            return super().expand(node, at, guards)
        except Unreadable:
            if isinstance(node, tree.Conditional):
                raise
            return terms.single(Entry("", at if node.axes else (), node.axes, "primal", array=node))
