"""The parameters of a two-class model that apply to only one of its classes."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import add, eq, ge, gt, le, lt, ne, sub

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.walk import children, literal, unindexed

BOTH = 0
"""As a side, which is otherwise the label +1 or -1: rows of either class."""

_OPERATORS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge, "+": add, "-": sub}


def class_parameters(program: Program) -> dict[str, int]:
    """The label, +1 or -1, of each parameter that bears only on rows with that label."""
    reader = _Reader(program)
    for statement in program.statements:
        if isinstance(statement, t.Objective | t.Constraint | t.Var):
            reader.visit(statement, BOTH)
    return {name: side for name, (side, *more) in reader.sides.items() if side and not more}


@dataclass
class _Reader:
    program: Program
    sides: dict[str, set[int]] = field(default_factory=dict)
    """For each parameter, the side of each place where it is used."""

    def visit(self, node: t.Node, side: int) -> None:
        """Note the parameters in a node that is evaluated only for rows of this side."""
        match node:
            case t.Name(name, symbol=t.Symbol(kind="param")):
                self.sides.setdefault(name, set()).add(side)
                default = next(p.default for p in self.program.all(t.Param) if p.name == name)
                self.visit(default, side)
            case t.Name(symbol=symbol) | t.Apply(symbol=symbol) if symbol.body:
                self.visit(symbol.body, side)
            case t.Conditional(then, condition, otherwise) if chosen := self.side(condition):
                self.visit(then, chosen)
                self.visit(otherwise, -chosen)
                return
            case t.Binary("*" | "@" | "/") | t.Reduce() | t.Constraint() | t.Var():
                side = self.side(node) or side
        for child in children(node):
            self.visit(child, side)

    def side(self, node: t.Node | None) -> int:
        """The one label for which a condition can hold, or an expression be other than 0."""
        match node := node and unindexed(node):
            case t.Compare(symbol, left, right) | t.Binary("+" | "-" as symbol, left, right):
                at = [[self._value(each, label) for each in (left, right)] for label in (1, -1)]
                if None in at[0]:
                    return BOTH
                positive, negative = (bool(_OPERATORS[symbol](*values)) for values in at)
                return positive - negative
            case t.Name(name, symbol=t.Symbol(kind="var")):
                return self.side(next(v for v in self.program.all(t.Var) if v.name == name))
            case t.Name(symbol=symbol) | t.Apply(symbol=symbol):
                return self.side(symbol.body)
            case t.Var(condition=condition) | t.Constraint(condition=condition):
                return self.side(condition)
            case t.Reduce(_, left, _, right) | t.Binary("*" | "@", left, right):
                return self.side(left) or self.side(right)
            case t.Logical("and", left, right):
                return self.side(left) or self.side(right)
            case t.Conditional(then, condition, otherwise):
                return ((literal(otherwise) == 0) - (literal(then) == 0)) * self.side(condition)
            case t.Not(operand):
                return -self.side(operand)
            case t.Negate(inner) | t.Binary("/" | "^", inner) | t.Call(_, (inner,)):
                return self.side(inner)
        return BOTH

    def _value(self, node: t.Expr, label: int) -> float | None:
        name = unindexed(node)
        is_label = isinstance(name, t.Name) and name.name == self.program.target
        return label if is_label else literal(node)
