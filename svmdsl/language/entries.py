"""One entry of an array expression: `a[i] * y[i]` for `a * y`."""

from dataclasses import replace
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.language.walk import children, mapped, walk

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
        case t.Index(base, indices):
            return entry(base, filled(indices, at))
        case t.Transpose(operand):
            return entry(operand, at[::-1])
        case t.ListOf(items) if isinstance(at[0], t.Number) and at[0].value <= len(items):
            return entry(items[int(at[0].value) - 1], at[1:])
        case t.Reduce(_, body):
            return replace(node, body=entry(body, at), axes=())
        case t.Decided():
            return _index(node, at)
        case t.Named() | t.Comprehension() | t.ListOf() | t.Slice() | t.Rearranged():
            return _index(node, at)
    return replace(mapped(node, lambda child: entry(child, at)), axes=())


def filled(indices: _Indices, at: _Indices) -> tuple[Any, ...]:
    """The indices with `at` in place of each colon, and after the last."""
    rest = iter(at)
    return (*[each or next(rest) for each in indices], *rest)


def _index(node: t.Expr, at: _Indices) -> t.Expr:
    axes = tuple(axis for axis, index in zip(node.axes, at, strict=True) if index is None)
    match node:
        case _ if axes == node.axes:
            return node
        case t.Transpose(operand):
            return _index(operand, at[::-1])
        case t.Index(base, indices):
            return _index(base, filled(indices, at))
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
        case t.Slice() | t.Rearranged() | t.Decided():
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


def over_whole(node: t.Node, axis: t.Axis) -> t.Expr | None:
    """A sum, a norm or an array with no loop over this axis: `sum(w * X[i])` for
    `sum(w[j] * X[i, j] for j in d)`. None if the node is no such thing, or needs its index."""
    if not isinstance(node, t.Reduce | t.Comprehension) or node.body.axes:
        return None
    loop = next((each for each in reversed(node.loops) if axis_of(each) == axis), None)
    if loop is None:
        return None

    def uses_index(*parts: t.Node | None) -> bool:
        names = (each for each in walk(*filter(None, parts)) if isinstance(each, t.Name))
        return any(each.symbol is loop.symbol for each in names)

    def whole(part: Any) -> Any:
        match part:
            case t.Index(base, (*others, t.Name(symbol=loop.symbol))) if not part.axes:
                return _index(base, (*others, None))
            case t.Binary() | t.Negate() | t.Call("abs") | t.Reduce("sum" | "mean"):
                if uses_index(part) and getattr(part, "operator", "") != "@":
                    return replace(mapped(part, whole), axes=(axis,))
        return part

    body, rest = whole(node.body), tuple(each for each in node.loops if each is not loop)
    test = node.condition if isinstance(node, t.Reduce) else None
    if not body.axes or uses_index(body, test, *rest) or (test and not rest):
        return None
    if isinstance(node, t.Reduce) and node.function in ("sum", "norm"):
        body = t.Call(node.function, (body,), span=node.span)
    elif isinstance(node, t.Reduce) or loop is not node.loops[-1]:
        return None
    return replace(node, body=body, loops=rest) if rest else body
