"""Loops, indices and small expressions for the pass that writes a model in coefficients."""

from collections.abc import Iterable

from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of, is_named
from svmdsl.language.lengths import ONE, size_of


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
