"""Which of a model's data are row weights. That is read from how the model uses them."""

from collections.abc import Iterable
from functools import partial

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.uses import is_known, uses
from svmdsl.language.walk import children, unindexed

Factors = frozenset[str] | None
"""The vectors that multiply every row's term in an expression. None if it has no such terms."""


def weight_names(program: Program) -> frozenset[str]:
    """The vectors over the rows that multiply each row's whole loss: in the objective, in a budget
    on the sum of the losses, or, as in a dual, in the upper bound of each row's variable."""
    factors, axis = partial(_factors, program), program.row_axis
    objectives = _common(factors(each.value) for each in program.all(t.Objective))
    bounds = [v.domain.upper for v in program.all(t.Var) if v.domain and axis in v.axes]
    budgets = []
    for constraint in program.all(t.Constraint):
        sides = constraint.sides
        for left, operator, right in zip(sides, constraint.operators, sides[1:], strict=False):
            lower, upper = (right, left) if ">" in operator else (left, right)
            if operator != "==" and axis not in (constraint.axes or ()):
                budgets.append(lower)
            elif operator != "==" and _is_variable(lower) and is_known(upper):
                bounds.append(upper)
    limits = (factors(each) or () for each in [*bounds, *budgets] if each)
    return objectives or frozenset().union(*limits)


def _common(terms: Iterable[Factors]) -> Factors:
    found = [each for each in terms if each is not None]
    return frozenset.intersection(*found) if found else None


def _factors(program: Program, node: t.Node) -> Factors:
    """The vectors of data that multiply every row's term in the expression."""
    axis, factors = program.row_axis, partial(_factors, program)
    match node := unindexed(node):
        case t.Name(symbol=symbol) | t.Apply(symbol=symbol) if symbol.body:
            if found := factors(symbol.body):
                return found
        case t.Name(name, symbol=t.Symbol(kind="data", positions=None, axes=axes)):
            if axes == (axis,) and name != program.target:
                return frozenset([name])
        case t.Reduce() | t.Call("sum" | "mean") | t.Binary("@") if is_known(node):
            return None
        case t.Binary("*" | "@", left, right):
            sides = [each for each in map(factors, (left, right)) if each is not None]
            return frozenset().union(*sides) if sides else None
        case t.Binary("+" | "-") if not is_known(node):
            return _common(map(factors, children(node)))
        case t.Conditional(then, _, otherwise) if factors(then) and factors(otherwise):
            return _common(map(factors, (then, otherwise)))
        case t.Binary("/", inner) | t.Negate(inner):
            return factors(inner)
        case t.Reduce("sum" | "mean", inner) | t.Call("sum" | "mean", (inner,)):
            return factors(inner)
    has_rows = any(axis in program.shapes.get(name, ()) for name in uses(program, node))
    return frozenset() if has_rows else None


def _is_variable(node: t.Node) -> bool:
    return isinstance(node := unindexed(node), t.Name) and node.symbol.kind == "var"
