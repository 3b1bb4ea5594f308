"""Giving a model's rows weights, so that a weight of k counts as k copies of its row.

Copies of a row are alike, so they can share their variables. Every sum over the rows then takes the
weights as factors, and the number of rows becomes their total. A constraint on each row, or a
largest value among the rows, stays as it is.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from itertools import count
from typing import Any

from svmdsl import language
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.uses import uses
from svmdsl.language.walk import children, literal, mapped, names_in

_BY_ORDER, _NO_SUM = "this depends on the order of the rows", "this is not a sum over the rows"
_OTHERWISE = (
    "use a model with a loss for each row, or declare the weights as data and use them there"
)
_times = partial(reduce, partial(t.Binary, "*"))


class Unweighable(SvmError):
    """A model joins its rows in some way other than by adding them up."""


def with_weights(program: t.Program) -> tuple[t.Program, str]:
    """Return the model with a weight for each row, and the name of the data that holds them. It is
    refused if they would change nothing."""
    try:
        found, weight = weighted_form(program)
        stated = (*found.all(t.Objective), *found.all(t.Constraint))
        if not any(weight in uses(found, each) for each in stated):
            name = program.source.name
            raise Unweighable(f"nothing in {name} is added up over the rows, so no row has a loss")
    except Unweighable as why:
        raise SvmError(
            f"this model cannot take weights: {why.message}", why.span, help=_OTHERWISE
        ) from None
    return found, weight


def weighted_form(program: t.Program) -> tuple[t.Program, str]:
    """Write the weights into the model, or raise `Unweighable`."""
    if not isinstance(axis := program.row_axis, str):
        raise Unweighable("it has no rows of data")
    weigher = _Weigher(program, axis)
    kept = t.Score | t.Kernel
    changed = [e if isinstance(e, kept) else weigher.changed(e) for e in program.statements]
    place = next(k for k, e in enumerate(changed) if isinstance(e, t.Data) and axis in e.axes)
    declared = t.Data(weigher.weight.name, (axis,), t.Domain(t.Number(0.0)), t.Number(1.0))
    changed.insert(place + 1, declared)
    text, source = language.unparse(replace(program, statements=tuple(changed))), program.source
    return language.parse(text, f"{source.name} with weights", source.path), weigher.weight.name


class _Weigher:
    """A rewriter of a checked tree. What it makes is only printed, so needs no axes or symbols."""

    def __init__(self, program: t.Program, axis: str) -> None:
        self.axis, taken = axis, {*program.symbols, *names_in(*program.statements)}
        names = ("row_weight" + "_" * k for k in count())
        self.weight = t.Name(next(each for each in names if each not in taken))
        self._indices = (name for k in count(1) if (name := f"i{k}") not in taken)

    def changed(self, node: Any) -> Any:
        """Return the node as it would be if each row were repeated as often as its weight says."""
        self._check(node)
        new = mapped(node, self.changed)
        match node:
            case t.Name(self.axis, symbol=symbol) if symbol.kind == "axis":
                return t.Call("sum", (self.weight,))
            case t.Dual() if (
                self.axis in node.axes
            ):  # A row's multiplier is that of all its copies.
                return self._scaled(new, node.axes, t.Number(-1.0))
            case t.Binary("@", left, right) if left.axes[-1:] == (self.axis,):
                if left.axes[1:]:
                    return replace(new, right=self._scaled(new.right, right.axes[:1]))
                return replace(new, left=self._scaled(new.left, left.axes))
            case t.Reduce("sum" | "mean" | "norm"):
                return self._reduced(new)
            case t.Call("sum" | "mean", (whole,)) if self.axis in whole.axes:
                loops, entry = self._looped(new.arguments[0], whole.axes)
                return self._reduced(t.Reduce(node.function, entry, loops, None))
            case t.Call("norm", (whole, *_)) if self.axis in whole.axes:
                order = (*new.arguments, t.Number(2.0))[1]
                if isinstance(order, t.Word) or literal(order) == 0:
                    raise Unweighable(_NO_SUM, node.span)
                share = t.Binary("/", t.Number(1.0), order)
                own = self._scaled(new.arguments[0], whole.axes, share)
                return new if literal(share) == 0 else replace(new, arguments=(own, order))
        return new

    def _check(self, node: Any) -> None:
        """Refuse what depends on the order of the rows, or joins them other than by a sum."""
        parts = [each for each in children(node) if isinstance(each, t.Expr)]
        has_rows = any(self.axis in each.axes for each in parts)
        names = [each.symbol for each in parts if isinstance(each, t.Name)]
        is_placed = any(e.kind == "index" and e.positions == self.axis for e in names)
        match node:
            case t.Range() if is_placed or self.axis in names_in(*parts):
                raise Unweighable(_BY_ORDER, node.span)
            case t.Slice(base, place) if base.axes[place] == self.axis:
                raise Unweighable(_BY_ORDER, node.span)
            case t.Binary() | t.Compare() if is_placed:
                raise Unweighable(_BY_ORDER, node.span)
            case t.Call("sum" | "mean" | "norm" | "min" | "max"):
                return
            case t.Call(name) if has_rows and (name == "inv" or self.axis not in node.axes):
                raise Unweighable(_NO_SUM, node.span)
            case t.Rearranged() | t.Constraint(is_semidefinite=True) if has_rows:
                raise Unweighable(_NO_SUM, node.span)

    def _factors(self, loops: tuple[t.Loop, ...]) -> list[t.Expr]:
        return [t.Index(self.weight, (t.Name(e.name),)) for e in loops if e.over == self.axis]

    def _reduced(self, node: t.Reduce) -> t.Expr:
        if not (factors := self._factors(node.loops)):
            return node
        if node.function == "norm":
            return replace(node, body=_times([t.Call("sqrt", (_times(factors),)), node.body]))
        total = replace(node, function="sum", body=_times([*factors, node.body]))
        size = replace(total, body=_times(factors))
        return total if node.function == "sum" else t.Binary("/", total, size)

    def _looped(self, node: t.Expr, axes: tuple[t.Axis, ...]) -> tuple[tuple[t.Loop, ...], t.Index]:
        """Return a loop over each of an array's first axes, and the array at those loops."""
        loops = tuple(t.Loop(next(self._indices), _over(each)) for each in axes)
        return loops, t.Index(node, tuple(t.Name(each.name) for each in loops))

    def _scaled(
        self, node: t.Expr, axes: tuple[t.Axis, ...], power: t.Expr | None = None
    ) -> t.Expr:
        """Multiply an array by this power of the weights, along the rows among its first axes."""
        loops, entry = self._looped(node, axes)
        factor = _times(self._factors(loops))
        factor = t.Binary("^", factor, power) if power else factor
        return t.Comprehension(_times([factor, entry]), loops)


def _over(axis: t.Axis) -> str | t.Range:
    """Return what an index runs over to cover the axis."""
    if type(axis) is str:
        return axis
    if isinstance(axis, t.Length | t.RangeAxis):
        return t.Range(t.Number(1.0), axis.value)
    if isinstance(axis, int):
        return t.Range(t.Number(1.0), t.Number(axis))
    raise Unweighable("it adds up an array over both the rows and a kernel's features")
