"""The points whose images span a feature space's unknowns, and the place of each among them."""

from functools import reduce

from svmdsl.errors import SvmError
from svmdsl.kernels.indices import array, index_of, loop_of, plus, times
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.language.lengths import ONE, size_of
from svmdsl.language.uses import alike, free_locals


def place_among(blocks: list[t.Expr], point: t.Expr) -> t.Expr:
    """Return the number of a point, from 1, among the rows of these arrays taken in turn. If the
    array that the point is a row of is not among them yet, it is appended."""
    block, row = _as_row(point)
    for earlier in blocks:
        if alike(earlier, block):
            return row
        row = plus(row, reduce(times, map(size_of, earlier.axes[:-1]), ONE))
    blocks.append(block)
    return row


def _as_row(point: t.Expr) -> tuple[t.Expr, t.Expr]:
    """Return the array of all the values that a point takes as its indices run, and the number of
    the point's own row in that array."""
    match point:
        case t.Index(matrix, (t.Expr() as index, *_)) if len(matrix.axes) == 2:
            if not free_locals(matrix):
                return matrix, index
    loops = tuple(map(loop_of, free_locals(point)))
    row: t.Expr = t.Number(0)
    for loop in loops:
        if free_locals(loop):
            message = "a point that is worked out from indices needs each to have a fixed range"
            fix = "name the points first, as in let D = [X[i + 1] - X[i] for i in 1..n - 1]"
            raise SvmError(message, point.span, help=fix)
        first = ONE if isinstance(loop.over, str) else loop.over.first
        row = plus(times(row, size_of(axis_of(loop))), t.Binary("-", index_of(loop), first))
    return array(point, loops), plus(row, ONE)
