"""Axes as types: which of them fit together, and what to call them in a message."""

from svmdsl.language.lengths import length, range_length, size_of
from svmdsl.language.printing.printer import unparse
from svmdsl.language.tree import Axis, Binary, Expr, Length, Loop, Name, Range, RangeAxis
from svmdsl.language.walk import literal

Axes = tuple[Axis, ...]


def is_named(axis: Axis) -> bool:
    """Say whether the axis has a name, and so is neither a range nor only a length."""
    return isinstance(axis, str) and ".." not in axis


def fits(first: Axis, second: Axis) -> bool:
    """Say whether two axes may be the same. Lengths that only the data settles are compared when
    the data is there."""
    if isinstance(first, Length) or isinstance(second, Length):
        gap = length(Binary("-", size_of(first), size_of(second)))
        return gap == 0 or isinstance(gap, Length)
    are_ranges = isinstance(first, RangeAxis) and isinstance(second, RangeAxis)
    return first == second or are_ranges or isinstance(first, int) != isinstance(second, int)


def common(first: Axes, second: Axes) -> Axes | None:
    """Return the axes that two arrays share, by name where either has one. None if they differ."""
    if len(first) != len(second) or not all(map(fits, first, second)):
        return None
    return tuple(a if isinstance(a, str) else b for a, b in zip(first, second, strict=True))


def axis_of(loop: Loop) -> Axis:
    """Return the axis of an array that has an entry for each turn of the loop."""
    match loop.over:
        case str(name):
            return name
        case Range(start, Name(name) as end) if literal(start) == 1 and end.symbol.kind == "axis":
            return name
    first, last = literal(loop.over.first), literal(loop.over.last)
    if first is not None and last is not None:
        return max(0, int(last) - int(first) + 1)
    axis = RangeAxis(unparse(loop.over))
    axis.value = size_of(range_length(loop.over))
    return axis


def describe(axes: Axes) -> str:
    """Describe a value with these axes, as in "a vector over n"."""
    if not axes:
        return "a number"
    noun = {1: "a vector", 2: "a matrix"}.get(len(axes), "an array")
    return f"{noun} {_extent(axes)}"


def remark(*nodes: Expr) -> str:
    """Write the label that gives each node's axes, as in "y is over n, w is over d"."""
    return ", ".join(
        f"{quote(node)} is {_extent(node.axes) if node.axes else 'a number'}" for node in nodes
    )


def quote(node: Expr) -> str:
    """Return the user's own text for a node, on one line and cut to 40 characters."""
    text = " ".join(node.span.text.split())
    return text if len(text) <= 40 else f"{text[:37]}..."


def _extent(axes: Axes) -> str:
    if len(axes) > 1:
        return f"over [{', '.join(map(str, axes))}]"
    return f"over {axes[0]}" if isinstance(axes[0], str) else f"of length {axes[0]}"
