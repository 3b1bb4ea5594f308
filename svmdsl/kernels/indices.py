"""Loops, indices and the places of points, for the pass that writes a model in coefficients."""

from collections.abc import Iterable
from functools import reduce

from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of, is_named
from svmdsl.language.lengths import ONE, size_of
from svmdsl.language.uses import alike, free_locals


def loops_over(axes: Iterable[t.Axis]) -> tuple[tuple[t.Loop, ...], tuple[t.Expr, ...]]:
    """Make a new loop over each of these axes. Return the loops and their indices."""
    overs = [str(axis) if is_named(axis) else t.Range(ONE, size_of(axis)) for axis in axes]
    loops = tuple(loop_of(t.Symbol("i", "index", t.NOWHERE, over=over)) for over in overs)
    return loops, tuple(map(index_of, loops))


def loop_of(index: t.Symbol) -> t.Loop:
    return t.Loop(index.name, index.over, symbol=index)


def index_of(loop: t.Loop) -> t.Expr:
    return t.Name(loop.name, symbol=loop.symbol, span=loop.span)


def array(body: t.Expr, loops: tuple[t.Loop, ...]) -> t.Expr:
    """Write `[body for loops]`, or with no loops the body itself."""
    axes = (*map(axis_of, loops), *body.axes)
    return t.Comprehension(body, loops, span=body.span, axes=axes) if loops else body


def total(body: t.Expr, loops: tuple[t.Loop, ...]) -> t.Expr:
    """Write `sum(body for loops)`, or with no loops the body itself."""
    return t.Reduce("sum", body, loops, None, span=body.span, axes=body.axes) if loops else body


def indexed(base: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """Write `base[at]`, with the indices on the first axes."""
    return t.Index(base, at, span=base.span, axes=base.axes[len(at) :]) if at else base


def plus(left: t.Expr, right: t.Expr) -> t.Expr:
    return t.Binary("+", left, right, span=left.span)


def times(left: t.Expr, right: t.Expr) -> t.Expr:
    return t.Binary("*", left, right, span=right.span)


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
        row = plus(times(row, size_of(axis_of(loop))), _turns_before(loop))
    return array(point, loops), plus(row, ONE)


def _turns_before(loop: t.Loop) -> t.Expr:
    """Write how many turns of the loop come before the one with its index's value."""
    if not loop.members:
        return t.Binary("-", index_of(loop), ONE if isinstance(loop.over, str) else loop.over.first)
    turns: t.Expr = t.Number(0)
    for place, item in enumerate(loop.members):
        turns = t.Conditional(t.Number(place), t.Compare("==", index_of(loop), item), turns)
    return turns
