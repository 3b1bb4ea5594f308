"""The points whose images span a feature space's unknowns, and the place of each among them."""

from __future__ import annotations

from functools import reduce

from svmdsl.errors import SvmError
from svmdsl.kernels.indices import ONE, Indices, array, index_of, plus, times
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.language.uses import alike, free_locals


class Basis:
    def __init__(self, indices: Indices) -> None:
        self._indices = indices
        self.blocks: list[t.Expr] = []
        """Arrays of points, whose rows follow each other."""

    def place(self, point: t.Expr) -> t.Expr:
        """Its number from 1. The array that it is a row of joins the basis, if that lacks it."""
        block, row = self._as_row(point)
        for earlier in self.blocks:
            if alike(earlier, block):
                return row
            row = plus(row, reduce(times, map(self._indices.size, earlier.axes[:-1]), ONE))
        self.blocks.append(block)
        return row

    def _as_row(self, point: t.Expr) -> tuple[t.Expr, t.Expr]:
        """The array of the points that this is as its indices run, and its own row of that."""
        match point:
            case t.Index(matrix, (t.Expr() as index, *_)) if len(matrix.axes) == 2:
                if not free_locals(matrix):
                    return matrix, index
        loops = tuple(self._indices.loops[symbol] for symbol in free_locals(point))
        row: t.Expr = t.Number(0)
        for loop in loops:
            if free_locals(loop):
                message = "a point that is worked out from indices needs each to have a fixed range"
                fix = "name the points first, as in let D = [X[i + 1] - X[i] for i in 1..n - 1]"
                raise SvmError(message, point.span, help=fix)
            first = ONE if isinstance(loop.over, str) else loop.over.first
            before = times(row, self._indices.size(axis_of(loop)))
            row = plus(before, t.Binary("-", index_of(loop), first))
        return array(point, loops), plus(row, ONE)
