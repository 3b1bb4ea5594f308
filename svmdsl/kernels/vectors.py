"""Single vectors of a feature space, as linear combinations.

A *vector* here is an expression over the kernel's axis alone, made by `-`, `+`, scaling, choices
and sums from two kinds of leaf: a mapped point, and one vector of a named array.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from svmdsl.kernels.indices import indexed, loops_over, total
from svmdsl.language import tree as t
from svmdsl.language.checking.feature_space import as_inner_products, space_of
from svmdsl.language.entries import entry, filled
from svmdsl.language.uses import alike, free_locals, inlined, substituted
from svmdsl.language.walk import children, mapped, walk

Change = Callable[[t.Expr], t.Expr]


def other_axes(node: t.Expr | t.Symbol | t.Var) -> tuple[t.Axis, ...]:
    """Return the node's axes without that of a kernel."""
    return tuple(axis for axis in node.axes if not isinstance(axis, t.FeatureAxis))


def vector_at(node: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """Return the one vector of an array that lies at these places on the array's other axes."""
    if not (axis := space_of(node)):
        return node
    match node:
        case t.Name() if node.symbol.body and not is_kept(node.symbol):
            return vector_at(substituted(node.symbol.body, {}), at)
        case t.Name() | t.Dual():
            return indexed(replace(node, axes=(*other_axes(node), axis)), at)
        case t.Mapped(_, argument):
            return replace(node, argument=indexed(argument, at), axes=(axis,))
        case t.Apply():
            return vector_at(inlined(node), at)
        case t.Transpose(operand):
            return vector_at(operand, at)
        case t.Index(base, given):
            places = zip(given, base.axes, strict=False)
            return vector_at(base, filled(tuple(index for index, own in places if own != axis), at))
        case t.Binary("@", left, right):
            split, (loops, shared) = len(other_axes(left)) - 1, loops_over(left.axes[-1:])
            first, second = (*at[:split], *shared), (*shared, *at[split:])
            if space_of(left):
                scale, vector = entry(right, second), vector_at(left, first)
            else:
                scale, vector = entry(left, first), vector_at(right, second)
            return total(t.Binary("*", scale, vector, span=node.span, axes=(axis,)), loops)
        case t.Comprehension(body, loops):
            values = {e.symbol: _counted(e, place) for e, place in zip(loops, at, strict=False)}
            return vector_at(substituted(body, values), at[len(loops) :])
        case t.ListOf(items):
            *others, chosen = (vector_at(each, at[1:]) for each in items)
            for number, item in enumerate(others, 1):
                test = t.Compare("==", at[0], t.Number(number))
                chosen = t.Conditional(item, test, chosen, axes=(axis,))
            return replace(chosen, span=node.span)
    combined = linearly(node, lambda part: vector_at(part, at), lambda scalar: scalar)
    return replace(combined, axes=(axis,))


def _counted(loop: t.Loop, place: t.Expr) -> t.Expr:
    """Return the value of a loop's index at this turn of the loop, counted from 1."""
    if isinstance(loop.over, str):
        return place
    if loop.members:
        return loop.member(place)
    return t.Binary("+", place, t.Binary("-", loop.over.first, t.Number(1)))


def is_kept(let: t.Symbol) -> bool:
    """Say whether a let over a kernel's axis keeps its name, and holds weights as a variable does.
    A let such as `[φ(X[i]) - c for i in n]` would hold n² weights, so it is written out instead."""
    assert let.body is not None
    _, at = loops_over(other_axes(let))
    return _is_solved(let) and not (at and has_points(vector_at(let.body, at), False))


def _is_solved(symbol: t.Symbol) -> bool:
    """Say whether the symbol's value depends on the solve of any of the model's problems."""
    if symbol.body is None:
        return symbol.kind in ("var", "constraint")
    return any(_is_solved(each.symbol) for each in walk(symbol.body) if isinstance(each, t.Named))


def has_points(vector: t.Expr, in_sums: bool) -> bool:
    """Say whether a vector has a mapped point in it. One inside a sum counts only if `in_sums`."""
    if isinstance(vector, t.Mapped):
        return True
    parts = () if isinstance(vector, t.Reduce) and not in_sums else children(vector)
    return any(has_points(e, in_sums) for e in parts if isinstance(e, t.Expr) and space_of(e))


def linearly(vector: t.Expr, of_part: Change, of_scalar: Callable[..., t.Node]) -> t.Expr:
    """Apply `of_part` to each vector that this vector combines, and `of_scalar` to its other
    parts, such as a factor or a loop."""
    made: list[t.Expr] = []

    def changed(part: t.Node) -> t.Node:
        if not (isinstance(part, t.Expr) and space_of(part)):
            return of_scalar(part)
        made.append(of_part(part))
        return made[-1]

    return replace(mapped(vector, changed), axes=made[0].axes)


class _Curved(Exception):
    """The decision is not affine in one mapped point."""


def normal(decision: t.Decision, axis: str) -> t.Expr | None:
    """Return the vector u over this axis, if the decision is `u @ φ(x) + b`. The b may hold such
    terms for other kernels."""
    x = decision.parameter.symbol
    points: list[t.Expr] = []

    def varies(node: t.Node | None) -> bool:
        return node is not None and x in free_locals(node)

    def slope(node: t.Expr, partner: t.Expr | None) -> t.Expr | None:
        """Return the node's gradient in φ(x), with None for 0. If the node is a vector, the
        gradient is that of its dot product with `partner`."""
        if not varies(node):
            return None
        over: dict[str, Any] = {"axes": (t.FeatureAxis(axis),), "span": node.span}
        match node := as_inner_products(node) or node:
            case t.Mapped(name) if name != axis:
                return None
            case t.Mapped(_, point) if free_locals(point) == [x]:
                points.append(point)
                if alike(point, points[0]):
                    return partner
            case t.Apply():
                return slope(inlined(node), partner)
            case t.Negate(operand):
                return (part := slope(operand, partner)) and t.Negate(part, **over)
            case t.Binary("+" | "-" as sign, left, right):
                first, second = slope(left, partner), slope(right, partner)
                if first and second:
                    return t.Binary(sign, first, second, **over)
                return first or (second and (t.Negate(second, **over) if sign == "-" else second))
            case t.Binary("*" | "@" | "⟨", left, right) if not varies(left):
                return slope(replace(node, left=right, right=left), partner)
            case t.Binary("@" | "⟨", left, right) if not varies(right) and space_of(right):
                if left.axes == right.axes == (space_of(right),):
                    return slope(left, right)
            case t.Binary("*" | "/" as sign, left, right) if not (varies(right) or right.axes):
                return (part := slope(left, partner)) and t.Binary(sign, part, right, **over)
            case t.Reduce("sum" | "mean", body, _, test) if not varies(test):
                return (part := slope(body, partner)) and replace(node, body=part, **over)
        raise _Curved

    with suppress(_Curved):
        return slope(decision.body, None)
    return None
