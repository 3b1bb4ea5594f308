"""Seeing from its formula that a kernel is symmetric, so that both halves of a gradient are one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from svmdsl.duality.notation import scalar
from svmdsl.language import tree as t
from svmdsl.language.compositions import opened
from svmdsl.language.walk import children, literal
from svmdsl.normal import trees
from svmdsl.normal.terms import Entry, Term, single


def mirrored(term: Term) -> Term:
    """An equal term, in which a symmetric factor has the indices of the two unknowns exchanged."""
    own, copy = term.entry("primal"), term.entry("dual")
    if not (own and copy and own.indices and copy.indices):
        return term
    i, j = own.indices[-1], copy.indices[-1]

    def turned(base: t.Expr) -> t.Expr:
        other = trees.substituted(base, {i.name: j, j.name: i})
        if base in (own, copy) or not {i, j} <= set(trees.indices_in(base)):
            return base
        return other if _form(_written(base)) == _form(_written(other)) else base

    return replace(term, factors=tuple((turned(base), power) for base, power in term.factors))


def _written(base: t.Expr) -> t.Expr:
    if isinstance(base, Entry) and not base.array:
        return t.Index(t.Name(base.name, symbol=base.symbol), base.at)
    return scalar(single(base))


def _form(node: t.Node, even: bool = False) -> Hashable:
    """Equal for expressions that differ only in the order of terms and factors. If `even`, the
    sign does not matter either."""
    node = opened(node) if isinstance(node, t.Expr) else node
    match node:
        case t.Binary("-", left, right) if even:
            return "±", frozenset(map(_form, (left, right)))
        case t.Binary("^", base, power) if literal(power) == 2:
            return "²", _form(base, even=True)
        case t.Call("norm" | "abs" as function, (inner, *rest)):
            return function, _form(inner, even=True), *map(_form, rest)
        case t.Call("min" | "max" as function, arguments):
            return function, frozenset(map(_form, arguments))
        case t.Binary("@", left, right) if len(left.axes) == len(right.axes) == 1:
            return "@", _unordered("*", left, right)
        case t.Binary("+" | "*" as operator, left, right):
            return operator, _unordered(operator, left, right)
    own = (value for value in vars(node).values() if isinstance(value, str | float | int))
    places = [each is None for each in node.indices] if isinstance(node, t.Index) else []
    return type(node).__name__, *own, *places, *map(_form, children(node))


def _unordered(operator: str, *nodes: t.Expr) -> Hashable:
    def operands(node: t.Expr) -> Iterator[t.Expr]:
        if isinstance(node, t.Binary) and node.operator == operator:
            yield from (*operands(node.left), *operands(node.right))
        else:
            yield node

    return frozenset(Counter(_form(each) for node in nodes for each in operands(node)).items())
