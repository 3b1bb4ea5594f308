"""A model that divides by a norm, and is the same at any scale, is solved with that norm at 1.

In `min(y * (X @ w + b)) / norm(w)`, multiplying w and b by a positive number changes nothing. So
the norm may be fixed, and what is left is the usual model of the widest margin.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import combinations
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.compositions import alike, opened
from svmdsl.language.uses import is_known
from svmdsl.language.walk import children, literal, mapped, walk

MOST_VARIABLES = 8
"""Which of them scale is found by trying every choice."""
_KEEP_SCALE = ("sum", "mean", "min", "max", "abs")


class _Uneven(Exception):
    """Its terms do not all scale alike."""


def at_unit_norm(statements: Sequence[t.Statement]) -> tuple[list[t.Statement], t.Expr | None]:
    """The statements with the norm put to 1, and that norm; or as they were, and None."""
    if not any(_divisors(*statements)):
        return list(statements), None
    written = [_inlined(e) if isinstance(e, t.Objective | t.Constraint) else e for e in statements]
    model = [each for each in written if isinstance(each, t.Objective | t.Constraint)]
    norms = (e for e in walk(*_divisors(*model)) if _is_norm(e) and not is_known(e))
    if not isinstance(norm := next(norms, None), t.Expr) or _has_free_index(norm):
        return list(statements), None
    free = [each.name for each in statements if isinstance(each, t.Var) and _can_scale(each)]
    choices = (c for size in range(len(free), 0, -1) for c in combinations(free, size))
    if len(free) > MOST_VARIABLES or not any(_is_invariant(model, norm, c) for c in choices):
        return list(statements), None

    def fixed(node: Any) -> Any:
        return t.Number(1.0, span=node.span) if alike(node, norm) else mapped(node, fixed)

    return [fixed(each) if each in model else each for each in written], norm


def _divisors(*nodes: t.Node) -> list[t.Expr]:
    divisors = (e.right for e in walk(*nodes) if isinstance(e, t.Binary) and e.operator == "/")
    return [
        each
        for each in divisors
        if any(
            isinstance(e, t.Named) and (e.symbol.kind == "parameter" or not e.symbol.is_known)
            for e in walk(each)
        )
    ]


def _inlined(node: Any) -> Any:
    hides = isinstance(node, t.Name | t.Apply) and not is_known(node)
    return mapped(opened(node) if hides else node, _inlined)


def _is_norm(node: t.Node) -> bool:
    """Or a root, which serves as well if it grows in step with the scale."""
    return isinstance(node, t.Call) and node.function in ("norm", "sqrt")


def _has_free_index(node: t.Node) -> bool:
    own = {each.symbol for each in walk(node) if isinstance(each, t.Loop)}
    return any(
        e.symbol.is_local and e.symbol not in own for e in walk(node) if isinstance(e, t.Name)
    )


def _can_scale(var: t.Var) -> bool:
    domain = var.domain or t.Domain()
    ends = (literal(each) for each in (domain.lower, domain.upper) if each)
    whole = domain.integer or domain.members
    return not whole and all(end is not None and abs(end) in (0, float("inf")) for end in ends)


def _is_invariant(model: Sequence[t.Statement], norm: t.Expr, scaled: Container[str]) -> bool:
    try:
        for each in model:
            if isinstance(each, t.Constraint):
                _common(each.sides, scaled)
            elif isinstance(each, t.Objective) and _degree(each.value, scaled):
                return False
        return _degree(norm, scaled) == 1
    except _Uneven:
        return False


def _common(nodes: Sequence[t.Expr], scaled: Container[str]) -> float:
    degrees = {_degree(each, scaled) for each in nodes if literal(each) != 0}
    if len(degrees) > 1:
        raise _Uneven
    return max(degrees, default=0)


def _degree(node: t.Expr, scaled: Container[str]) -> float:
    """The power of the scale by which the node is multiplied."""
    if is_known(node):
        return 0
    match node:
        case t.Name(name):
            return float(name in scaled)
        case t.Binary("*" | "@" | "/" as operator, left, right):
            return _degree(left, scaled) + _degree(right, scaled) * (-1 if operator == "/" else 1)
        case t.Binary("^", base, exponent) if (power := literal(exponent)) is not None:
            return _degree(base, scaled) * power
        case t.Call("sqrt" | "norm" as function, (inner, *_)):
            return _degree(inner, scaled) / (2 if function == "sqrt" else 1)
        case t.Index(inner) | t.Slice(inner) | t.Reduce(_, inner) | t.Comprehension(inner):
            return _degree(inner, scaled)
        case t.Conditional(then, test, otherwise) if is_known(test):
            return _common([then, otherwise], scaled)
    parts = [each for each in children(node) if isinstance(each, t.Expr)]
    is_linear = isinstance(node, t.Negate | t.Transpose | t.ListOf | t.Rearranged)
    keeps = isinstance(node, t.Call) and node.function in _KEEP_SCALE
    if is_linear or keeps or (isinstance(node, t.Binary) and node.operator in "+-"):
        return _common(parts, scaled)
    if any(_degree(each, scaled) for each in parts):
        raise _Uneven
    return 0
