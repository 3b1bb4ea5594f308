"""Between an array expression and its entries: `a[i] * y[i]` for `a * y`, and back."""

from dataclasses import replace
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.axes import axis_of
from svmdsl.language.uses import free_locals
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
        case t.Named() | t.Decided() | t.Comprehension() | t.ListOf() | t.Slice() | t.Rearranged():
            return _index(node, at)
    return replace(mapped(node, lambda child: entry(child, at)), axes=())


def filled(indices: _Indices, at: _Indices) -> tuple[Any, ...]:
    """Replace each colon among the indices by the next of `at`, and append the rest of `at`."""
    rest = iter(at)
    return (*[each or next(rest) for each in indices], *rest)


def _index(node: t.Expr, at: _Indices) -> t.Expr:
    """Write `node[at]` with one pair of brackets and no transpose. None is a colon."""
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


def is_entrywise(node: t.Node) -> bool:
    """Say whether this array is built by an operation that linear algebra has no notation for."""
    match node:
        case t.Binary("^") | t.Call() | t.Compare():
            return bool(node.axes)
        case t.Binary("+" | "-", left, right) if bool(left.axes) != bool(right.axes):
            return True
        case t.Binary("*", left, right) if left.axes and right.axes:
            return True
        case t.Binary("/", _, part) | t.Conditional(_, part) if part.axes:
            return True
        case t.Binary("+" | "-" | "*" | "/") | t.Negate() | t.Transpose() | t.Conditional():
            return any(map(is_entrywise, children(node)))
    return isinstance(node, t.Reduce) and is_entrywise(node.body)


def over_whole(node: t.Node, axis: t.Axis) -> t.Expr | None:
    """Write a sum, a norm or an array without its loop over this axis, as `sum(w * X[i])` for
    `sum(w[j] * X[i, j] for j in d)`. Return None if the node has no such loop, or if the loop's
    index does more than pick each array's entries on the last axis."""
    if not isinstance(node, t.Reduce | t.Comprehension) or node.body.axes:
        return None
    loop = next((each for each in reversed(node.loops) if axis_of(each) == axis), None)
    if loop is None:
        return None

    def uses_index(*parts: t.Node | None) -> bool:
        return any(loop.symbol in free_locals(each) for each in parts if each)

    def whole(part: Any) -> Any:
        match part:
            case t.Index(base, (*others, t.Name(symbol=loop.symbol))) if not part.axes:
                if base.axes[-1] == axis:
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
