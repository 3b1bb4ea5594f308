"""The parameters of a two-class model that apply to only one of its classes.

The model is read twice, as if every label were +1 and as if every label were -1. A parameter that
matters in only one of those readings is for that class.
"""

from operator import add, eq, ge, gt, le, lt, mul, ne, sub
from typing import Any

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.walk import children, unindexed

_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_OPERATORS: dict[str, Any] = {**_COMPARISONS, "+": add, "-": sub, "*": mul, "and": min, "or": max}


def class_parameters(program: Program) -> dict[str, int]:
    """Map each parameter that applies only to the rows of one class to that label, +1 or -1."""
    parts = [e for e in program.statements if isinstance(e, t.Objective | t.Constraint | t.Var)]
    positive, negative = (_names([_folded(e, program, label) for e in parts]) for label in (1, -1))
    return {name: 1 if name in positive else -1 for name in sorted(positive ^ negative)}


def _folded(node: t.Node, program: Program, label: int) -> float | set[str]:
    """Fold a node to a number, as if every row had this label, or else name the parameters that it
    still depends on. A condition comes to 0 or 1, and what a filter leaves out comes to 0."""
    match node := unindexed(node):
        case t.Number(value):
            return float(value)
        case t.Name(program.target):
            return float(label)
        case t.Name(name, symbol=t.Symbol(kind="param")):
            default = next(each.default for each in program.all(t.Param) if each.name == name)
            return _names([{name}, _folded(default, program, label)])
        case t.Name(name, symbol=t.Symbol(kind="var")):
            return _folded(next(e for e in program.all(t.Var) if e.name == name), program, label)
        case t.Name(symbol=symbol) | t.Apply(symbol=symbol) if symbol.body:
            arguments = [_folded(each, program, label) for each in children(node)]
            body = _folded(symbol.body, program, label)
            return body if isinstance(body, float) else _names([body, *arguments])
        case t.Reduce() | t.Constraint() | t.Var() if node.condition:
            if _folded(node.condition, program, label) == 0:
                return 0.0
    match node, parts := [_folded(each, program, label) for each in children(node)]:
        case t.Conditional(), [then, float(test), otherwise]:
            return then if test else otherwise
        case t.Binary("*" | "@") | t.Logical("and"), [0, _] | [_, 0]:
            return 0.0
        case t.Binary("/" | "^") | t.Reduce() | t.Call("sum" | "mean" | "norm" | "abs"), [0, *_]:
            return 0.0
        case t.Binary(sign) | t.Compare(sign) | t.Logical(sign), [float(), float()]:
            return float(_OPERATORS[sign](*parts)) if sign in _OPERATORS else set()
        case t.Negate() | t.Not(), [float(value)]:
            return -value if isinstance(node, t.Negate) else float(not value)
    return _names(parts)


def _names(parts: list[float | set[str]]) -> set[str]:
    return {name for each in parts if isinstance(each, set) for name in each}
