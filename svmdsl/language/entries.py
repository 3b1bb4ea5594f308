"""Between an array expression and its entries: `a[i] * y[i]` for `a * y`, and back."""

from dataclasses import replace
from typing import Any

from svmdsl.atoms import ATOMS
from svmdsl.language import tree as t
from svmdsl.language.walk import children, mapped

_Indices = tuple[t.Expr | None, ...]


def entry(node: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """Write `node[at]`, where `at` has an index for every axis, with the indices moved as far
    inwards as they go."""
    if not node.axes:
        return node
    match node:
        case t.Binary("@", left, right):
            split = len(left.axes) - 1
            row, column = sliced(left, (*at[:split], None)), sliced(right, (None, *at[split:]))
            return replace(node, left=row, right=column, axes=())
        case t.Index(base, indices):
            return entry(base, filled(indices, at))
        case t.Transpose(operand):
            return entry(operand, at[::-1])
        case t.ListOf(items) if isinstance(at[0], t.Number) and at[0].value <= len(items):
            return entry(items[int(at[0].value) - 1], at[1:])
        case t.Reduce(_, body):
            return replace(node, body=entry(body, at), axes=())
        case t.Named() | t.Decided() | t.Comprehension() | t.ListOf() | t.Slice() | t.Rearranged():
            return sliced(node, at)
    if takes_whole(node):
        return sliced(node, at)
    return replace(mapped(node, lambda child: entry(child, at)), axes=())


def takes_whole(node: t.Node) -> bool:
    """Say whether the node calls a function of a whole array, as `inv(A)` does."""
    return isinstance(node, t.Call) and bool((node.atom or ATOMS[node.function]).rank)


def filled(indices: _Indices, at: _Indices) -> tuple[Any, ...]:
    """Replace each colon among the indices by the next of `at`, and append the rest of `at`."""
    rest = iter(at)
    return (*[each or next(rest) for each in indices], *rest)


def sliced(node: t.Expr, at: _Indices) -> t.Expr:
    """Write `node[at]` with one pair of brackets and no transpose. None is a colon."""
    axes = tuple(axis for axis, index in zip(node.axes, at, strict=True) if index is None)
    match node:
        case _ if axes == node.axes:
            return node
        case t.Transpose(operand):
            return sliced(operand, at[::-1])
        case t.Index(base, indices):
            return sliced(base, filled(indices, at))
    while at[-1] is None:
        at = at[:-1]
    return t.Index(node, at, span=node.span, axes=axes)


def is_entrywise(node: t.Node) -> bool:
    """Say whether this array is built by an operation that linear algebra has no notation for."""
    match node:
        case t.Binary("^") | t.Call() | t.Compare():
            return bool(node.axes) and not takes_whole(node)
        case t.Binary("+" | "-", left, right) if bool(left.axes) != bool(right.axes):
            return True
        case t.Binary("*", left, right) if left.axes and right.axes:
            return True
        case t.Binary("/", _, part) | t.Conditional(_, part) if part.axes:
            return True
        case t.Binary("+" | "-" | "*" | "/") | t.Negate() | t.Transpose() | t.Conditional():
            return any(map(is_entrywise, children(node)))
    return isinstance(node, t.Reduce) and is_entrywise(node.body)
