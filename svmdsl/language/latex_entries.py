"""One entry of an array expression, since a paper writes `a[i] * y[i]` and not `a * y`."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.language import tree as t
from svmdsl.language.walk import children

_Indices = tuple[t.Expr | None, ...]


def entry(node: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """`node[at]`, with an index for every axis, moved as far inwards as it goes."""
    if not node.axes:
        return node
    match node:
        case t.Binary("@", left, right):
            split = len(left.axes) - 1
            row, column = _index(left, (*at[:split], None)), _index(right, (None, *at[split:]))
            return replace(node, left=row, right=column, axes=())
        case t.Binary(_, left, right) | t.Compare(_, left, right) | t.Logical(_, left, right):
            return replace(node, left=entry(left, at), right=entry(right, at), axes=())
        case t.Negate(operand) | t.Not(operand):
            return replace(node, operand=entry(operand, at), axes=())
        case t.Call(_, arguments):
            return replace(node, arguments=tuple(entry(each, at) for each in arguments), axes=())
        case t.Conditional(then, test, otherwise):
            return t.Conditional(
                entry(then, at), entry(test, at), entry(otherwise, at), span=node.span
            )
        case t.Reduce(_, body):
            return replace(node, body=entry(body, at), axes=())
    return _index(node, at)


def _index(node: t.Expr, at: _Indices) -> t.Expr:
    axes = tuple(axis for axis, index in zip(node.axes, at, strict=True) if index is None)
    match node:
        case _ if axes == node.axes:
            return node
        case t.Transpose(operand):
            return _index(operand, at[::-1])
        case t.Index(base, indices):
            rest = iter(at)
            filled = [index or next(rest) for index in indices]
            return _index(base, (*filled, *rest))
    while at[-1] is None:
        at = at[:-1]
    return t.Index(node, at, span=node.span, axes=axes)


def is_entrywise(node: t.Expr) -> bool:
    """Whether this array is built by an operation that linear algebra has no notation for."""
    match node:
        case _ if not node.axes:
            return False
        case t.Binary("@") | t.Apply() | t.Index() | t.Comprehension() | t.ListOf():
            return False
        case t.Binary("^") | t.Call() | t.Compare():
            return True
        case t.Conditional(_, test) if test.axes:
            return True
        case t.Binary("*" | "/" as operator, left, right) if right.axes:
            if left.axes or operator == "/":
                return True
        case t.Binary("+" | "-", left, right) if not (left.axes and right.axes):
            return True
    return any(is_entrywise(each) for each in children(node) if isinstance(each, t.Expr))
