"""How a model changes when some of its variables are multiplied by a positive number.

In `min(y * (X @ w + b)) / norm(w)`, multiplying w and b by such a number changes nothing. So the
norm may be fixed at 1, and what is left is the usual model of the widest margin.
"""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import compress, product
from typing import Any

from svmdsl.language import tree as t
from svmdsl.language.spellings.compositions import opened
from svmdsl.language.uses import alike, free_locals, is_known
from svmdsl.language.walk import children, literal, mapped, walk

MOST_OPEN = 10
"""Which variables scale is found by trying every choice, for at most this many."""
_KEEP_SCALE = ("sum", "mean", "min", "max", "abs")


def at_unit_norm(statements: Sequence[t.Statement]) -> tuple[list[t.Statement], t.Expr | None]:
    """Give the statements with the norm that they divide by put to 1, and that norm. If they are
    not the same at every scale, give them as they were, and None."""
    as_written = list(statements), None
    named = (each.symbol for each in _in_divisors(*statements) if isinstance(each, t.Named))
    if all(each.is_known and each.kind != "parameter" for each in named):
        return as_written
    model = {id(e): written_out(e) for e in statements if isinstance(e, t.Objective | t.Constraint)}
    calls = (each for each in _in_divisors(*model.values()) if isinstance(each, t.Call | t.Reduce))
    norms = (each for each in calls if each.function in ("norm", "sqrt") and not is_known(each))
    if not (norm := next(norms, None)) or free_locals(norm):
        return as_written
    written = [model.get(id(each), each) for each in statements]
    goals = [each.value for each in written if isinstance(each, t.Objective)]
    choices = (each for each in scalings(written, norm) if degree(norm, each) == 1)
    if not any(common_degree(goals, each) == 0 for each in choices):
        return as_written
    return [at_one(model[id(e)], norm) if id(e) in model else e for e in statements], norm


def at_one(node: Any, part: t.Expr) -> Any:
    """Put 1 in place of a part of the node, and take out the factors of 1 that are left."""
    if alike(node, part):
        return t.Number(1.0, span=node.span)
    match node := mapped(node, lambda child: at_one(child, part)):
        case t.Binary("*" | "/", kept, t.Number(1)) | t.Binary("*", t.Number(1), kept):
            return kept
    return node


def scalings(statements: Sequence[t.Statement], *parts: t.Expr) -> Iterator[set[str]]:
    """Yield each set of variables that can be scaled with no change to any domain or constraint,
    and that holds all the variables of these parts. The constraints must be `written_out`."""
    needed = {e.name for e in walk(*parts) if isinstance(e, t.Name) and not e.symbol.is_known}
    free = {each.name for each in statements if isinstance(each, t.Var) and _can_scale(each)}
    others = sorted(free - needed)
    rows = [each.sides for each in statements if isinstance(each, t.Constraint)]
    if needed <= free and len(others) <= MOST_OPEN:
        for choice in product((True, False), repeat=len(others)):
            scaled = needed | set(compress(others, choice))
            if not any(math.isnan(common_degree(sides, scaled)) for sides in rows):
                yield scaled


def written_out(node: Any) -> Any:
    """Replace each let and call that hides an unknown by what it stands for."""
    hides = isinstance(node, t.Name | t.Apply) and not is_known(node)
    return mapped(opened(node) if hides else node, written_out)


def _in_divisors(*nodes: t.Node) -> Iterator[t.Node]:
    """Yield every node that is a divisor, or a part of one."""
    return walk(*(e.right for e in walk(*nodes) if isinstance(e, t.Binary) and e.operator == "/"))


def _can_scale(var: t.Var) -> bool:
    """Say whether every positive multiple of a value in the variable's domain is in it too."""
    domain = var.domain or t.Domain()
    ends = (literal(each) for each in (domain.lower, domain.upper) if each)
    whole = domain.integer or domain.members
    return not whole and all(end in (0, math.inf, -math.inf) for end in ends)


def common_degree(nodes: Iterable[t.Expr], scaled: Container[str]) -> float:
    """Return the `degree` that these nodes share, or nan. The number 0 has any degree."""
    degrees = {degree(each, scaled) for each in nodes if literal(each) != 0} or {0}
    return degrees.pop() if len(degrees) == 1 else math.nan


def degree(node: t.Expr, scaled: Container[str]) -> float:
    """Return the power of s by which the node is multiplied when these variables are multiplied by
    s > 0, or nan if there is no such power."""
    if is_known(node):
        return 0
    match node:
        case t.Name(name):
            return float(name in scaled)
        case t.Binary("*" | "@" | "/" as operator, left, right):
            return degree(left, scaled) + degree(right, scaled) * (-1 if operator == "/" else 1)
        case t.Binary("^", base, exponent) if (power := literal(exponent)) is not None:
            return degree(base, scaled) * power
        case t.Call("norm", (inner, order)) if literal(order) == 0:
            return 0 * degree(inner, scaled)
        case t.Call("sqrt" | "norm" | "sum_largest" as function, (inner, *_)):
            return degree(inner, scaled) / (2 if function == "sqrt" else 1)
        case t.Index(inner) | t.Slice(inner) | t.Reduce(_, inner) | t.Comprehension(inner):
            return degree(inner, scaled)
        case t.Conditional(then, test, otherwise) if is_known(test):
            return common_degree([then, otherwise], scaled)
    parts = [each for each in children(node) if isinstance(each, t.Expr)]
    is_linear = isinstance(node, t.Negate | t.Transpose | t.ListOf | t.Rearranged)
    keeps = isinstance(node, t.Call) and node.function in _KEEP_SCALE
    if is_linear or keeps or (isinstance(node, t.Binary) and node.operator in "+-"):
        return common_degree(parts, scaled)
    return math.nan if any(degree(each, scaled) for each in parts) else 0
