"""How large a model may be. Within these limits, every later stage may recurse over the tree."""

from __future__ import annotations

from dataclasses import dataclass, field

from svmdsl.errors import Span, SvmError
from svmdsl.language.tree import Apply, Function, Let, Name, Node, Statement, Symbol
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


def _too_deep(span: Span) -> SvmError:
    return SvmError(
        f"this is nested more than {MAX_DEPTH} levels deep",
        span,
        "counting the lets and functions that it uses",
        "write repeated steps with an index, as in sum(e for i in n)",
    )


def _too_large(span: Span) -> SvmError:
    return SvmError(
        f"this has more than {MAX_SIZE:,} numbers, names and operations",
        span,
        "counting each let and function every time that it is used",
        "write repeated terms with an index, and keep large arrays in a data file",
    )


def _check_axes(node: Node) -> None:
    if len(getattr(node, "axes", None) or ()) > MAX_AXES:
        raise SvmError(f"this array has more than {MAX_AXES} axes", node.span)


def check_as_written(statement: Statement) -> None:
    """Refuse a statement that is itself past the limits. It does not recurse."""
    level: list[Node] = [statement]
    size = 0
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in children(node)]
        size += len(level)
        if size > MAX_SIZE:
            raise _too_large(statement.span)
        if not level:
            return
    raise _too_deep(statement.span)


@dataclass
class _Extent:
    size: int = 0
    depth: int = 0
    uses: dict[Symbol, _Extent] = field(default_factory=dict)
    """For each parameter of a function: how often it occurs, and how far down."""

    def add(self, size: int, depth: int) -> None:
        self.size += size
        self.depth = max(self.depth, depth)


class SizeLimit:
    """Measures statements as if lets and calls were written out, without writing them out."""

    def __init__(self) -> None:
        self._extents: dict[str, _Extent] = {}

    def check(self, statement: Statement) -> None:
        _check_axes(statement)
        extent = _Extent()
        if isinstance(statement, Function):
            extent.uses = {each.symbol: _Extent() for each in statement.parameters}
        for child in children(statement):
            self._measure(child, extent, copies=1, depth=1)
        if extent.depth > MAX_DEPTH:
            raise _too_deep(statement.span)
        if extent.size > MAX_SIZE:
            raise _too_large(statement.span)
        if isinstance(statement, Let | Function):
            self._extents[statement.name] = extent

    def _measure(self, node: Node, total: _Extent, copies: int, depth: int) -> None:
        _check_axes(node)
        total.add(copies, depth)
        match node:
            case Name(symbol=symbol) if symbol in total.uses:
                total.uses[symbol].add(copies, depth)
            case Name(name) if node.symbol.body:
                value = self._extents[name]
                total.add(copies * value.size, depth + value.depth)
            case Apply(function, arguments):
                body = self._extents[function]
                total.add(copies * body.size, depth + body.depth)
                for use, argument in zip(body.uses.values(), arguments, strict=True):
                    self._measure(argument, total, copies * max(1, use.size), depth + use.depth + 1)
            case _:
                for child in children(node):
                    self._measure(child, total, copies, depth + 1)
