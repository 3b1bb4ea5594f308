"""Visiting a tree, and reading the numbers that it spells out."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator

from svmdsl.language.tree import Binary, Expr, Negate, Node, Number

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}


def children(node: Node) -> Iterator[Node]:
    """The nodes directly below this one."""
    for value in vars(node).values():
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Node):
                yield each


def walk(node: Node) -> Iterator[Node]:
    """This node and all below it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(list(children(node)))


def literal(node: Expr | None) -> float | None:
    """The value of arithmetic on written numbers, such as `-1/2`. None for anything else."""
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
