"""Axes as types: which of them fit together, and what to call them in a message."""

from svmdsl.language.lengths import differ
from svmdsl.language.printing.printer import unparse
from svmdsl.language.tree import Axis, Expr, Length, Loop, Name, Range
from svmdsl.language.walk import literal

Axes = tuple[Axis, ...]


def is_named(axis: Axis) -> bool:
    return isinstance(axis, str) and ".." not in axis


def fits(first: Axis, second: Axis) -> bool:
    """Whether two axes may be the same. Lengths that only the data settles are compared later."""
    if isinstance(first, Length) or isinstance(second, Length):
        return not differ(first, second)
    if isinstance(first, int) != isinstance(second, int):
        return True
    both_ranges = isinstance(first, str) and not is_named(first) and not is_named(second)
    return first == second or both_ranges


def common(first: Axes, second: Axes) -> Axes | None:
    """The axes that both are, named where either names them. None if they differ."""
    if len(first) != len(second) or not all(map(fits, first, second)):
        return None
    return tuple(a if isinstance(a, str) else b for a, b in zip(first, second, strict=True))


def axis_of(loop: Loop) -> Axis:
    if isinstance(loop.over, str):
        return loop.over
    match loop.over:
        case Range(start, Name(name) as end) if literal(start) == 1 and end.symbol.kind == "axis":
            return name
    first, last = literal(loop.over.first), literal(loop.over.last)
    if first is not None and last is not None:
        return max(0, int(last) - int(first) + 1)
    return unparse(loop.over)


def describe(axes: Axes) -> str:
    """As in "a vector over n"."""
    if not axes:
        return "a number"
    noun = {1: "a vector", 2: "a matrix"}.get(len(axes), "an array")
    return f"{noun} {_extent(axes)}"


def remark(*nodes: Expr) -> str:
    """As in "y is over n, w is over d"."""
    return ", ".join(
        f"{quote(node)} is {_extent(node.axes) if node.axes else 'a number'}" for node in nodes
    )


def quote(node: Expr, longest: int = 40) -> str:
    """The user's own text for a node, on one line and cut short."""
    text = " ".join(node.span.text.split())
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def _extent(axes: Axes) -> str:
    if len(axes) > 1:
        return f"over [{', '.join(map(str, axes))}]"
    return f"over {axes[0]}" if isinstance(axes[0], str) else f"of length {axes[0]}"
