"""Building and rewriting syntax trees whose indices have names that cannot clash."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.lengths import size_of
from svmdsl.language.spellings.double_sums import as_squared_norm
from svmdsl.language.sums import add_up
from svmdsl.language.uses import is_known
from svmdsl.language.walk import mapped, walk

_serials = itertools.count()
Guards = tuple[t.Expr, ...]
"""Conditions that must all hold."""


class Ix(t.Name):
    """An index, with a name that no model can spell."""

    axis: t.Axis | None
    whole: bool
    """Whether the index came from an array operation, and so covers any axis that it indexes."""

    def covers(self, axis: t.Axis) -> bool:
        return self.whole or self.axis == axis


def fresh(axis: t.Axis | None, whole: bool = False) -> Ix:
    """Return a new index over this axis."""
    name = f"#{next(_serials)}"
    return Ix(name, axis, whole, symbol=t.Symbol(name, "index", t.NOWHERE))


def is_feature(index: Ix) -> bool:
    """Whether the index runs over a kernel's axis, so that no text can show it."""
    return isinstance(index.axis, t.FeatureAxis)


def loops(indices: tuple[Ix, ...]) -> tuple[t.Loop, ...]:
    """Return a loop for each index, over its whole axis."""

    def over(axis: t.Axis | None) -> str | t.Range:
        assert axis is not None
        return axis if isinstance(axis, str) else t.Range(number(1), size_of(axis))

    return tuple(t.Loop(each.name, over(each.axis), symbol=each.symbol) for each in indices)


def number(value: float) -> t.Expr:
    return t.Number(float(value))


def call(function: str, *arguments: t.Expr) -> t.Expr:
    return t.Call(function, arguments)


def join(operator: str, *parts: t.Expr) -> t.Expr:
    """Join the parts from left to right with a binary operator."""
    return reduce(lambda left, right: t.Binary(operator, left, right), parts)


def negated(node: t.Expr) -> t.Expr:
    """Return the node's negative, with the sign on the first factor of a product."""
    if isinstance(node, t.Binary) and node.operator in "*/@":
        return replace(node, left=negated(node.left))
    if isinstance(node, t.Number):
        return number(-node.value)
    return t.Negate(node)


def signed_sum(parts: Sequence[tuple[bool, t.Expr]]) -> t.Expr:
    """Add the parts that are marked True and subtract the others, from left to right."""
    (is_added, first), *others = parts or [(True, number(0))]
    rest = [("+" if sign else "-", part) for sign, part in others]
    return add_up(first if is_added else negated(first), rest)


def all_of(conditions: tuple[t.Expr, ...]) -> t.Expr | None:
    """Join the conditions with `and`. Return None if there are none."""
    return reduce(lambda a, b: t.Logical("and", a, b), conditions) if conditions else None


def opposite(condition: t.Expr) -> t.Expr:
    """Return the condition that holds exactly where this one fails."""
    flips = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
    if isinstance(condition, t.Compare):
        return replace(condition, operator=flips[condition.operator])
    return t.Not(condition)


def substituted(node: Any, values: Mapping[str, t.Expr], kind: type[t.Name] = Ix) -> Any:
    """Put these values in place of the indices that they name, or of the names of another
    `kind`."""
    if isinstance(node, kind):
        return values.get(node.name, node)
    return mapped(node, lambda child: substituted(child, values, kind))


def restated(program: t.Program, changes: Iterable[tuple[t.Statement, t.Statement]]) -> t.Program:
    """Return the model with the second statement of each pair in the place of the first."""
    new = {id(old): statement for old, statement in changes}
    return replace(program, statements=tuple(new.get(id(e), e) for e in program.statements))


def indices_in(node: t.Node) -> list[Ix]:
    """Return the indices that the node uses and does not itself loop over."""
    nodes = list(walk(node))
    own = {each.name for each in nodes if isinstance(each, t.Loop)}
    return [each for each in nodes if isinstance(each, Ix) and each.name not in own]


def definition(node: t.Name | t.Apply) -> t.Expr:
    """Return the `inlined` body of a let, or of a function at the arguments of a call."""
    return inlined(node.symbol.body, node.symbol.bound(getattr(node, "arguments", ())))


def inlined(node: Any, local: Mapping[t.Symbol, t.Expr], deep: bool = True) -> Any:
    """Return the node with a fresh index for each loop.

    If `deep`, every let or function that hides an unknown is written out too. `local` holds what
    the indices and parameters around the node stand for.
    """
    match node:
        case t.Name(symbol=symbol) if symbol in local:
            value = local[symbol]
            return value if value.span.text else replace(value, span=node.span)
        case t.Name(symbol=symbol) if deep and symbol.body and not symbol.is_known:
            return definition(node)
        case t.Apply() if deep:
            call = mapped(node, lambda each: inlined(each, local))
            return call if is_known(call) else definition(call)
        case t.Rearranged("I"):  # A part of a sum may be written where it meets no other matrix.
            return inlined(replace(node, function="diag"), local, deep)
        case t.Reduce() if square := as_squared_norm(node):
            return inlined(square, local, deep)
        case t.Reduce() | t.Comprehension() | t.Constraint():
            own = []
            for loop in node.loops:
                index = fresh(loop.over if isinstance(loop.over, str) else None)
                own.append(replace(inlined(loop, local), name=index.name, symbol=index.symbol))
                local = {**local, loop.symbol: index}
            inside = mapped(replace(node, loops=()), lambda each: inlined(each, local, deep))
            return replace(inside, loops=tuple(own))
    return mapped(node, lambda child: inlined(child, local, deep))
