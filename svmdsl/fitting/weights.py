"""Which of a model's data are row weights. That is read from how the model uses them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.uses import is_known, uses
from svmdsl.language.walk import children, unindexed

Factors = frozenset[str] | None
"""The vectors that multiply every row's term in an expression. None if it has no such terms."""


def weight_names(program: Program) -> frozenset[str]:
    """The vectors over the rows that multiply each row's whole loss: in the objective, in a budget
    on the sum of the losses, or, as in a dual, in the upper bound of each row's variable."""
    reader, axis = _Reader(program), program.row_axis
    objectives = _common(reader.factors(each.value) for each in program.all(t.Objective))
    bounds = [v.domain.upper for v in program.all(t.Var) if v.domain and axis in v.axes]
    budgets = []
    for constraint in program.all(t.Constraint):
        sides = constraint.sides
        for left, operator, right in zip(sides, constraint.operators, sides[1:], strict=False):
            lower, upper = (right, left) if ">" in operator else (left, right)
            if operator != "==" and axis not in (constraint.axes or ()):
                budgets.append(lower)
            elif operator != "==" and reader.is_variable(lower) and is_known(upper):
                bounds.append(upper)
    limits = (reader.factors(each) or () for each in [*bounds, *budgets] if each)
    return objectives or frozenset().union(*limits)


def _common(terms: Iterable[Factors]) -> Factors:
    found = [each for each in terms if each is not None]
    return frozenset.intersection(*found) if found else None


@dataclass(frozen=True)
class _Reader:
    program: Program

    def is_variable(self, node: t.Node) -> bool:
        return isinstance(node := unindexed(node), t.Name) and node.symbol.kind == "var"

    def factors(self, node: t.Node) -> Factors:
        match node := unindexed(node):
            case t.Name(symbol=symbol) | t.Apply(symbol=symbol) if symbol.body and (
                found := self.factors(symbol.body)
            ):
                return found
            case t.Name(name) if self._is_vector_of_numbers(node.symbol):
                return frozenset([name])
            case t.Reduce() | t.Call("sum" | "mean") | t.Binary("@") if is_known(node):
                return None
            case t.Binary("*" | "@", left, right):
                sides = [each for each in map(self.factors, (left, right)) if each is not None]
                return frozenset().union(*sides) if sides else None
            case t.Binary("+" | "-") if not is_known(node):
                return _common(map(self.factors, children(node)))
            case t.Conditional(then, _, otherwise):
                branches = [self.factors(each) or frozenset() for each in (then, otherwise)]
                return _common(branches) if self._has_rows(node) else None
            case t.Binary("/", inner) | t.Negate(inner):
                return self.factors(inner)
            case t.Reduce("sum" | "mean", inner) | t.Call("sum" | "mean", (inner,)):
                return self.factors(inner)
        return frozenset() if self._has_rows(node) else None

    def _is_vector_of_numbers(self, symbol: t.Symbol) -> bool:
        is_plain = symbol.kind == "data" and not symbol.positions
        by_row = symbol.axes == (self.program.row_axis,)
        return is_plain and by_row and symbol.name != self.program.target

    def _has_rows(self, node: t.Node) -> bool:
        shapes, axis = self.program.shapes, self.program.row_axis
        return any(axis in shapes.get(name, ()) for name in uses(self.program, node))
