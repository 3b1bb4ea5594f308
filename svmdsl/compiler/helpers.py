"""Helper variables for `max`, norms and reciprocals, and the check that they are used convexly.

A helper u for a convex function f is held only by u >= f. That is exact when nothing in the model
gains from a larger u, which is read from the signs of the compiled coefficients.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.compiler.known import Labels, shape_of
from svmdsl.errors import Span, SvmError
from svmdsl.problem import (
    Array,
    Cones,
    Definition,
    Diagonal,
    Expression,
    Grid,
    Problem,
    Rows,
    Sparse,
    Variables,
)
from svmdsl.problem.expression import proportion


def grid_of(labels: Labels) -> Grid:
    axes, starts = tuple(each.axis for each in labels), tuple(each.start for each in labels)
    return Grid(shape_of(labels), axes, starts)


@dataclass(frozen=True)
class _Use:
    """An expression that the model wants small, or holds at a value."""

    expression: Expression
    span: Span | None
    held: bool = False


class Helpers:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._made: list[tuple[Variables, Definition, Expression]] = []
        self._places: dict[str, list[Span]] = {}

    def name(self, stem: str) -> str:
        number = 1
        while f"{stem}_{number}" in self._taken:
            number += 1
        self._taken.add(f"{stem}_{number}")
        return f"{stem}_{number}"

    def define(self, definition: Definition, rows: Labels, span: Span) -> Expression:
        """A helper for this definition: the same one as before, if it has been met."""
        grid = grid_of(rows)
        parts = tuple((part.simplified(), owners) for part, owners in definition.parts)
        definition = replace(definition, parts=parts)
        if not any(part.degree for part, _ in parts):
            return Expression(definition.value({}, grid.size))
        for block, known, expression in self._made[-16:]:
            if block.size == grid.size and _same(known, definition):
                self._places[block.name].append(span)
                return expression
        lower = np.full(grid.size, -np.inf if definition.kind == "max" else 0.0)
        for part, owners in definition.parts:
            if definition.kind == "max" and not part.degree:
                np.maximum.at(lower, owners, part.constant)
        if not np.all(lower < np.inf):
            raise SvmError("this value is infinite", span)
        upper = np.broadcast_to(np.inf, grid.size)
        block = Variables(
            self.name(definition.kind), grid, lower, upper, False, span, True, definition
        )
        self._places[block.name] = [span]
        self._made.append((block, definition, block.expression))
        return self._made[-1][2]

    def attach(self, problem: Problem) -> Problem:
        """The problem with the helpers that it uses, and the rows and cones that hold them up."""
        uses = [
            _Use(-rows.body, rows.span, rows.relation == "==")
            for rows in problem.rows.values()
            if not rows.body.names.isdisjoint(self._places)
        ]
        uses += (
            [] if problem.objective is None else [_Use(problem.objective, problem.objective_span)]
        )
        everything = problem.including(*(block for block, _, _ in self._made))
        blocks: list[Variables | Rows | Cones] = []
        for block, definition, _ in reversed(self._made):
            users = [use for use in uses if block.name in use.expression.names]
            if not users:
                continue
            wrong = next((u for u in users if not _rises_with(u, block.name, everything)), None)
            if wrong:
                block = replace(block, span=_within(self._places[block.name], wrong.span))
                if definition.kind != "norm":
                    raise _not_convex(block, definition)
            holders, further = self._hold(block, definition, wrong is not None, everything)
            blocks = [block, *holders, *blocks]
            uses += further
        return problem.including(*blocks)

    def _hold(
        self, block: Variables, definition: Definition, exact: bool, problem: Problem
    ) -> tuple[list[Rows | Cones], list[_Use]]:
        u = block.expression
        if definition.kind == "max":
            parts = [(part, owners) for part, owners in definition.parts if part.degree]
            uses = [_Use(part, block.span) for part, _ in parts]
            return [self._above(block, *part) for part in parts], uses
        ((part, owners),) = definition.parts
        name = self.name(block.name)
        if definition.kind == "norm":
            squares = Expression.product(part, part, Diagonal.identity(part.size))
            cones = Cones(name, u, part, owners, exact, block.span, block.name)
            return [cones], [_Use(squares, block.span, exact)]
        if np.any(_floor(part, problem) < 0):
            raise SvmError(
                "dividing by an unknown is convex only where it cannot be negative",
                block.span,
                help="declare it with a lower bound, as in var M >= 0",
            )
        # u·e >= 1 is the cone u + e >= ‖(2, u - e)‖.
        owners = np.repeat(owners, 2)
        second = np.tile([0.0, 1.0], part.size)
        tail = (u - part).take(owners).scaled(second) + 2 * (1 - second)
        cones = Cones(name, u + part, tail, owners, False, block.span, block.name)
        return [cones], [_Use(-part, block.span)]

    def _above(self, block: Variables, part: Expression, owners: Array) -> Rows:
        if np.array_equal(owners, np.arange(block.size)):
            body, grid = block.expression - part, block.grid
        else:
            body = block.expression.mapped_by(Sparse.selecting(owners, block.size)) - part
            grid = Grid.plain(part.size)
        return Rows(self.name(block.name), body, ">=", grid, block.span, defines=block.name)


def _within(places: list[Span], outer: Span | None) -> Span:
    """Of the places where one expression is written, the one in `outer`, else the first."""
    return next((p for p in places if outer and outer.start <= p.start < outer.end), places[0])


def _same(a: Definition, b: Definition) -> bool:
    if a.kind != b.kind or len(a.parts) != len(b.parts):
        return False
    for (first, first_owners), (second, second_owners) in zip(a.parts, b.parts, strict=True):
        if first.products or second.products or not np.array_equal(first_owners, second_owners):
            return False
        if not np.array_equal(first.constant, second.constant):
            return False
        ratio = proportion(first, second) if first.degree or second.degree else np.ones(1)
        if ratio is None or np.any(ratio != 1):
            return False
    return True


def _rises_with(use: _Use, name: str, problem: Problem) -> bool:
    """Whether no entry of the expression can fall as the named helper grows."""
    if use.held:
        return False
    expression = use.expression
    if name in expression.linear and expression.linear[name].row_range()[0].any():
        return False
    for each in expression.products:
        for factor, other in ((each.left, each.right), (each.right, each.left)):
            if name not in factor.linear:
                continue
            ones = np.ones(each.weights.shape[0])
            adds = each.weights.mapped(lambda v: np.maximum(v, 0)).tdot(ones) > 0
            takes = each.weights.mapped(lambda v: np.minimum(v, 0)).tdot(ones) < 0
            low, high = factor.linear[name].row_range()
            rising = adds & (high > 0) | takes & (low < 0)
            falling = adds & (low < 0) | takes & (high > 0)
            if np.any(_floor(other, problem)[rising] < 0) or np.any(
                _floor(-other, problem)[falling] < 0
            ):
                return False
    return True


def _floor(expression: Expression, problem: Problem) -> Array:
    """A lower bound on each entry, from the variables' bounds."""
    floor = np.where(expression.degree == 2, -np.inf, expression.constant)
    for name, coefficient in expression.linear.items():
        block = problem.variables[name]
        if block.definition and block.definition.kind == "max" and np.any(block.lower < 0):
            lower = block.lower.copy()
            for part, owners in block.definition.parts:
                np.maximum.at(lower, owners, _floor(part, problem))
            block = replace(block, lower=lower)
        for sign, bound in ((1.0, block.lower), (-1.0, -block.upper)):
            side = coefficient.scaled(sign).mapped(lambda v: np.maximum(v, 0))
            open_ = np.isinf(bound)
            floor = floor + side.dot(np.where(open_, 0, bound))
            floor[side.dot(open_.astype(float)) > 0] = -np.inf
    return floor


def _not_convex(block: Variables, definition: Definition) -> SvmError:
    if definition.kind == "reciprocal":
        return SvmError(
            "dividing by an unknown makes this model non-convex",
            block.span,
            "the model gains when this is large",
            "to make 1 / e large, minimize e",
        )
    return SvmError(
        "this makes the model non-convex, and it is not quadratic",
        block.span,
        "the model gains from the wrong side of this",
        "max, abs and norms may be minimised or bounded above; "
        "min may be maximised or bounded below",
    )
