"""How large a model may be. Within these limits, every later stage may recurse over the tree."""

from collections.abc import Mapping
from functools import cache

from svmdsl.errors import Span, SvmError
from svmdsl.language.tree import Apply, Name, Node, Statement, Symbol
from svmdsl.language.walk import children

MAX_CHARACTERS = 200_000
"""The length of a model's text."""
MAX_DEPTH = 150
"""The levels of brackets or operations in a statement, with lets and calls written out."""
MAX_SIZE = 100_000
"""The numbers, names and operations in a statement, with lets and calls written out."""
MAX_AXES = 16
"""The axes of one array."""
MAX_LOCALS = 32
"""The indices and function parameters in use at one place."""


_Extent = tuple[int, int]
"""How many nodes a tree has, and how many levels."""


def check_as_written(statement: Statement) -> None:
    """Refuse a statement that is itself past the limits. This function does not recurse."""
    level, size, depth = children(statement), 0, 1
    while level:
        size, depth = size + len(level), depth + 1
        _require_within(size, depth, statement.span)
        level = [child for node in level for child in children(node)]


class SizeLimit:
    """Measures statements as if lets and calls were written out, without writing them out."""

    def __init__(self) -> None:
        self._of_body = cache(self._measure_body)

    def check(self, statement: Statement) -> None:
        """Refuse a checked statement that is past the limits."""
        size, depth = self._measure(statement, {})
        _require_within(size - 1, depth - 1, statement.span)

    def _measure(self, node: Node, given: Mapping[Symbol, _Extent]) -> _Extent:
        """Measure a node. `given` has the extents of the enclosing function's arguments."""
        if len(getattr(node, "axes", None) or ()) > MAX_AXES:
            raise SvmError(f"this array has more than {MAX_AXES} axes", node.span)
        if isinstance(node, Name) and node.symbol in given:
            return given[node.symbol]
        parts = [self._measure(each, given) for each in children(node)]
        size, depth = sum(each[0] for each in parts), max((each[1] for each in parts), default=0)
        if isinstance(node, Name | Apply) and node.symbol.body:
            size, depth = map(max, (size, depth), self._of_body(node.symbol, *parts))
        return size + 1, depth + 1

    def _measure_body(self, symbol: Symbol, *arguments: _Extent) -> _Extent:
        return self._measure(symbol.body or Node(), symbol.bound(arguments))


def _require_within(size: int, depth: int, span: Span) -> None:
    if depth > MAX_DEPTH:
        label = "counting the lets and functions that it uses"
        fix = "write repeated steps with an index, as in sum(e for i in n)"
        raise SvmError(f"this is nested more than {MAX_DEPTH} levels deep", span, label, fix)
    if size > MAX_SIZE:
        message = f"this has more than {MAX_SIZE:,} numbers, names and operations"
        label = "counting each let and function every time that it is used"
        fix = "write repeated terms with an index, and keep large arrays in a data file"
        raise SvmError(message, span, label, fix)
