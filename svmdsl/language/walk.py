"""Visiting and rewriting a tree, and reading the numbers that it spells out."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from svmdsl.language.tree import Binary, Expr, Index, Length, Negate, Node, Number, Transpose

N = TypeVar("N", bound=Node)
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}


def children(node: Node) -> list[Node]:
    """List the nodes directly below this one."""
    found: list[Node] = []
    for name in node.branches:
        value = getattr(node, name)
        for each in value if type(value) is tuple else (value,):
            if isinstance(each, Node):
                found.append(each)
            elif type(each) is Length:
                found.append(each.value)
    return found


def mapped(node: N, change: Callable[[Any], Node]) -> N:
    """Copy the node, with `change` applied to each of its children."""
    new = object.__new__(type(node))
    own = vars(new)
    own.update(vars(node))  # This is several times as fast as `dataclasses.replace`.
    for name in node.branches:
        value = own[name]
        if isinstance(value, Node):
            own[name] = change(value)
        elif type(value) is tuple:
            own[name] = tuple([change(e) if isinstance(e, Node) else e for e in value])
    return new


def walk(*nodes: Node) -> Iterator[Node]:
    """Yield these nodes and all below them, parents first."""
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        yield node
        if node.branches:
            pending += children(node)[::-1]


def names_in(*nodes: Node) -> list[str]:
    """List every name that these nodes declare or use as a value, in the order of the text."""
    return [name for node in walk(*nodes) if (name := getattr(node, "name", None))]


def unindexed(node: Node) -> Node:
    """Take any indices and transposes off a node."""
    while isinstance(node, Index | Transpose):
        node = node.base if isinstance(node, Index) else node.operand
    return node


def literal(node: Expr | None) -> float | None:
    """Work out arithmetic on written numbers, such as `-1/2`. Return None for anything else."""
    match node:
        case Number(value):
            return value
        case Negate(operand):
            inner = literal(operand)
            return None if inner is None else -inner
        case Binary(symbol, left, right) if symbol in _ARITHMETIC:
            if (second := literal(right)) is None or (first := literal(left)) is None:
                return None
            try:
                return _ARITHMETIC[symbol](first, second)
            except (ArithmeticError, ValueError):
                return None
    return None
