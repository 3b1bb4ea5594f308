"""Loops and indices for the expressions that a pass writes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of, is_named
from svmdsl.language.lengths import size_of
from svmdsl.language.walk import mapped, walk

ONE: t.Expr = t.Number(1)


class Indices:
    """Remembers the loop of every index, in the program or made since."""

    def __init__(self, program: t.Program) -> None:
        nodes = walk(*program.statements)
        self.loops = {each.symbol: each for each in nodes if isinstance(each, t.Loop)}

    def over(self, axes: Iterable[t.Axis]) -> tuple[tuple[t.Loop, ...], tuple[t.Expr, ...]]:
        """New loops over these axes, and their indices."""
        overs = [str(a) if is_named(a) else t.Range(ONE, self.size(a)) for a in axes]
        loops = tuple(self._fresh(t.Loop("i", over)) for over in overs)
        return loops, tuple(map(index_of, loops))

    def size(self, axis: t.Axis) -> t.Expr:
        if is_named(axis) or not isinstance(axis, str):
            return size_of(axis)
        over = next(each.over for each in self.loops.values() if axis_of(each) == axis)
        assert isinstance(over, t.Range)
        return t.Binary("+", t.Binary("-", over.last, over.first), ONE)

    def substituted(self, node: t.Expr, values: Mapping[t.Symbol, t.Expr]) -> t.Expr:
        """With these in place of their symbols, and new indices, so that it may nest in itself."""
        known = dict(values)

        def changed(each: Any) -> Any:
            if isinstance(each, t.Name):
                return known.get(each.symbol, each)
            if not isinstance(each, t.Reduce | t.Comprehension):
                return mapped(each, changed)
            loops = []
            for loop in each.loops:
                loops.append(self._fresh(mapped(loop, changed)))
                known[loop.symbol] = index_of(loops[-1])
            return replace(mapped(replace(each, loops=()), changed), loops=tuple(loops))

        return changed(node)

    def inlined(self, call: t.Apply) -> t.Expr:
        """The function's body, with the call's arguments."""
        function = call.symbol
        assert function.body is not None
        symbols = (each.symbol for each in function.parameters)
        return self.substituted(function.body, dict(zip(symbols, call.arguments, strict=True)))

    def _fresh(self, loop: t.Loop) -> t.Loop:
        loop = replace(loop, symbol=t.Symbol(loop.name, "index", loop.span))
        self.loops[loop.symbol] = loop
        return loop


def index_of(loop: t.Loop) -> t.Expr:
    return t.Name(loop.name, symbol=loop.symbol, span=loop.span)


def array(body: t.Expr, loops: tuple[t.Loop, ...]) -> t.Expr:
    """`[body for loops]`, or with no loops the body itself."""
    axes = (*map(axis_of, loops), *body.axes)
    return t.Comprehension(body, loops, span=body.span, axes=axes) if loops else body


def total(body: t.Expr, loops: tuple[t.Loop, ...]) -> t.Expr:
    """`sum(body for loops)`, or with no loops the body itself."""
    return t.Reduce("sum", body, loops, None, span=body.span, axes=body.axes) if loops else body


def indexed(base: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """`base[at]`, on its first axes."""
    return t.Index(base, at, span=base.span, axes=base.axes[len(at) :]) if at else base


def plus(left: t.Expr, right: t.Expr) -> t.Expr:
    return t.Binary("+", left, right, span=left.span)


def times(left: t.Expr, right: t.Expr) -> t.Expr:
    return t.Binary("*", left, right, span=right.span)
