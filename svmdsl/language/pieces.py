"""`f if condition else g` on an unknown, as a formula in a few leaves."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.compositions import alike, opened
from svmdsl.language.walk import mapped, walk

RULE = (
    "a choice on an unknown must be a convex function of one expression, in pieces of degree at "
    "most 2 that join up; otherwise use max, min or abs, or switch with a var in {0, 1}"
)


@dataclass(frozen=True)
class Leaf(t.Expr):
    place: int


def refusal(cause: str, span: Span, label: str | None = None) -> SvmError:
    return SvmError(cause, span, label, RULE)


def is_step(node: t.Node) -> bool:
    """Whether a formula can take this step."""
    if isinstance(node, t.Call):
        return node.function == "abs" or (
            node.function in ("max", "min") and bool(node.arguments[1:])
        )
    if isinstance(node, t.Binary):
        return node.operator != "@"
    return isinstance(node, t.Negate | t.Conditional | t.Compare | t.Logical | t.Not)


def tested_side(node: t.Conditional, varies: Callable[[t.Node], bool]) -> t.Expr:
    """The first unknown side of a comparison in the condition, without any `abs` round it."""
    tests = (each for each in walk(opened(node.condition)) if isinstance(each, t.Compare))
    side = next((e for each in tests for e in (each.left, each.right) if varies(e)), node.condition)
    while isinstance(side, t.Call) and side.function == "abs":
        (side,) = side.arguments
    return side


def formula(
    node: t.Conditional, is_leaf: Callable[[t.Expr], bool], given: Container[str] = ()
) -> tuple[t.Expr, list[t.Expr]]:
    """The node with a `Leaf` for each of its leaves, and those leaves: the condition's first."""
    leaves: list[t.Expr] = []

    def split(each: t.Expr) -> t.Expr:
        inside = None if is_leaf(each) else opened(each, given)
        if inside and is_step(inside):
            return mapped(inside, split)
        place = next((at for at, leaf in enumerate(leaves) if alike(leaf, each)), len(leaves))
        if place == len(leaves):
            leaves.append(each)
        return Leaf(place, span=each.span)

    test = split(node.condition)
    return t.Conditional(split(node.then), test, split(node.otherwise), span=node.span), leaves
