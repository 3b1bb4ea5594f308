"""Building and rewriting syntax trees whose indices have names that cannot clash."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

from svmdsl.errors import Source, Span
from svmdsl.language import children, walk
from svmdsl.language import tree as t

NOWHERE = Span(Source("", ""), 0, 0)
N = TypeVar("N", bound=t.Node)
_serials = itertools.count()


@dataclass(frozen=True)
class Ix(t.Name):
    """An index, with a name that no model can spell."""

    axis: t.Axis | None
    whole: bool
    """It came from an array operation, so it covers every axis that it is used on."""

    def covers(self, axis: t.Axis) -> bool:
        return self.whole or self.axis == axis


def fresh(axis: t.Axis | None, whole: bool = False) -> Ix:
    return Ix(f"#{next(_serials)}", axis, whole, span=NOWHERE)


def loops(indices: tuple[Ix, ...]) -> tuple[t.Loop, ...]:
    def over(axis: t.Axis | None) -> str | t.Range:
        assert axis is not None
        return axis if isinstance(axis, str) else t.Range(number(1), number(axis), span=NOWHERE)

    return tuple(t.Loop(each.name, over(each.axis), span=NOWHERE) for each in indices)


def number(value: float) -> t.Expr:
    return t.Number(float(value), span=NOWHERE)


def name(text: str) -> t.Expr:
    return t.Name(text, span=NOWHERE)


def call(function: str, *arguments: t.Expr) -> t.Expr:
    return t.Call(function, arguments, span=NOWHERE)


def join(operator: str, *parts: t.Expr) -> t.Expr:
    return reduce(lambda left, right: t.Binary(operator, left, right, span=NOWHERE), parts)


def negated(node: t.Expr) -> t.Expr:
    if isinstance(node, t.Binary) and node.operator in "*/@":
        return replace(node, left=negated(node.left))
    if isinstance(node, t.Number):
        return number(-node.value)
    return t.Negate(node, span=NOWHERE)


def all_of(conditions: tuple[t.Expr, ...]) -> t.Expr | None:
    if not conditions:
        return None
    return reduce(lambda left, right: t.Logical("and", left, right, span=NOWHERE), conditions)


def opposite(condition: t.Expr) -> t.Expr:
    flips = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
    if isinstance(condition, t.Compare):
        return replace(condition, operator=flips[condition.operator])
    return t.Not(condition, span=NOWHERE)


def mapped(node: N, change: Callable[[Any], t.Node]) -> N:
    """The node with `change` applied to each of its children."""

    def each(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple([each(part) for part in value])
        return change(value) if isinstance(value, t.Node) else value

    return replace(node, **{field: each(value) for field, value in vars(node).items()})


def substituted(node: Any, values: Mapping[str, t.Expr]) -> Any:
    if isinstance(node, Ix):
        return values.get(node.name, node)
    return mapped(node, lambda child: substituted(child, values))


def indices_in(node: t.Node) -> list[Ix]:
    """The indices that the node uses and does not itself run over."""
    own = {each.name for each in walk(node) if isinstance(each, t.Loop)}
    return [each for each in walk(node) if isinstance(each, Ix) and each.name not in own]


def free_names(node: t.Node) -> set[str]:
    """The declared names that the node mentions. Any dual counts as the keyword `dual()`."""
    found = {each for child in children(node) for each in free_names(child)}
    match node:
        case t.Name(text) | t.Apply(text):
            found.add(text)
        case t.Dual():
            found.add("dual()")
        case t.Reduce(loops=local) | t.Comprehension(loops=local):
            found -= {each.name for each in local}
            found |= {each for loop in local[:1] for each in free_names(loop)}
        case t.Function(parameters=parameters):
            found -= {each.name for each in parameters}
    return found


def entry_of(node: t.Expr, at: tuple[t.Expr, ...]) -> t.Expr:
    """One entry of a known array, with the indices as far inside as they can go."""
    if not node.axes:
        return node
    match node:
        case t.Index(base, indices):
            return entry_of(base, filled(indices, at))
        case t.Transpose(operand):
            return entry_of(operand, at[::-1])
        case t.ListOf(items) if isinstance(at[0], t.Number) and at[0].value <= len(items):
            return entry_of(items[int(at[0].value) - 1], at[1:])
        case t.Binary("@") | t.Name() | t.Apply() | t.Reduce() | t.Comprehension() | t.ListOf():
            return t.Index(node, at, span=node.span)
    return replace(mapped(node, lambda child: entry_of(child, at)), axes=())


def filled(indices: tuple[t.Expr | None, ...], at: tuple[t.Expr, ...]) -> tuple[t.Expr, ...]:
    """The indices with `at` in place of each colon, and after the last."""
    rest = iter(at)
    return (*[each or next(rest) for each in indices], *rest)
