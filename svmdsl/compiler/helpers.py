"""Helper variables for atoms of unknowns, and the check that they are used convexly.

A helper u for a convex function f is held only by u >= f. That is exact when nothing in the model
gains from a larger u, which is read from the signs of the compiled coefficients.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.builders import Parts
from svmdsl.compiler.known import located
from svmdsl.compiler.labels import Labels, shape_of
from svmdsl.errors import Span, SvmError
from svmdsl.problem import (
    Array,
    Cones,
    Definition,
    Expression,
    Grid,
    Problem,
    Rows,
    Sparse,
    Variables,
)
from svmdsl.problem.cones import SECOND_ORDER, Cone
from svmdsl.problem.expression import proportion
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.squares import stacked

_Floor = Callable[[Expression], Array]
_RECENT = 16
"""A new helper is compared with this many before it, so that compiling takes linear time."""


def grid_of(labels: Labels) -> Grid:
    axes, starts = tuple(each.axis for each in labels), tuple(each.start for each in labels)
    return Grid(shape_of(labels), axes, starts)


@dataclass(frozen=True)
class _Use:
    """An expression that the model wants small, or holds at a value."""

    expression: Expression
    span: Span | None
    held: bool = False


@dataclass(frozen=True)
class _Helper:
    atom: Atom
    parts: Parts
    block: Variables
    expression: Expression
    places: list[Span]


class Helpers:
    def __init__(self, taken: Iterable[str], affine_only: bool = False) -> None:
        self._taken, self._affine_only = set(taken), affine_only
        self._made: dict[str, _Helper] = {}

    def allow_curved(self) -> None:
        """Called before time or memory is spent on anything that is not affine."""
        if self._affine_only:
            raise SvmError("this is not affine")

    def name(self, stem: str) -> str:
        number = 1
        while f"{stem}_{number}" in self._taken:
            number += 1
        self._taken.add(f"{stem}_{number}")
        return f"{stem}_{number}"

    def define(self, atom: Atom, parts: Parts, rows: Labels, span: Span) -> Expression:
        """A helper for the atom of these parts: the same one as before, if it has been met."""
        grid = grid_of(rows)
        definition = Definition(atom, tuple((part.simplified(), owners) for part, owners in parts))
        parts = definition.parts
        if not any(part.degree for part, _ in parts):
            return Expression(definition.value({}, grid.size))
        for made in islice(reversed(self._made.values()), _RECENT):
            if made.atom == atom and made.block.size == grid.size and _same(made.parts, parts):
                made.places.append(span)
                return made.expression
        known = [(part.constant, owners) for part, owners in parts if not part.degree]
        lower, upper = atom.helper_floor(known, grid.size), np.broadcast_to(np.inf, grid.size)
        if not np.all(lower < np.inf):
            raise SvmError("this value is infinite", span)
        name = self.name(atom.helper or atom.name)
        block = Variables(name, grid, lower, upper, False, span, True, definition)
        self._made[name] = _Helper(atom, parts, block, block.expression, [span])
        return self._made[name].expression

    def attach(self, problem: Problem) -> Problem:
        """The problem with the helpers that it uses, and the rows and cones that hold them up."""
        uses = [
            _Use(-rows.body, rows.span, rows.relation == "==")
            for rows in problem.rows.values()
            if not rows.body.names.isdisjoint(self._made)
        ]
        if problem.objective is not None:
            uses.append(_Use(problem.objective, problem.objective_span))
        variables = {**problem.variables, **{name: h.block for name, h in self._made.items()}}
        floor = partial(self._floor, variables)
        blocks: list[Variables | Rows | Cones] = []
        for name, helper in reversed(self._made.items()):
            if not (users := [use for use in uses if name in use.expression.names]):
                continue
            block = helper.block
            if wrong := next((use for use in users if not _rises_with(use, name, floor)), None):
                block = replace(block, span=_within(helper.places, wrong.span))
                if not helper.atom.has_exact_form:
                    raise SvmError(helper.atom.misuse[0], block.span, *helper.atom.misuse[1:])
            graph = _Epigraph(block, block.expression, bool(wrong), self.name, floor)
            with located(helper.places[0]):
                helper.atom.epigraph(graph, helper.parts)
            blocks = [block, *graph.blocks, *blocks]
            uses += (
                _Use(each, block.span, bool(wrong)) for each in self._wanted_small(helper, floor)
            )
        return problem.including(*blocks)

    def _wanted_small(self, helper: _Helper, floor: _Floor) -> Iterator[Expression]:
        """What must not grow with the helpers inside it, for this helper not to."""
        ways = helper.atom.monotonicity
        for place, (part, _) in enumerate(helper.parts):
            if part.names.isdisjoint(self._made):
                continue
            way, concave = ways[min(place, len(ways) - 1)], helper.atom.curvature == "concave"
            if way in ("increasing", "decreasing"):
                yield part if (way == "increasing") != concave else -part
                continue
            for side in (part, -part):
                # A row that cannot be positive adds nothing to its size from this side.
                yield side.scaled(1.0 * (floor(-side) < 0)) if way and not concave else side

    def _floor(self, variables: Mapping[str, Variables], expression: Expression) -> Array:
        floor = expression.constant + (0 if is_sum_of_squares(expression) else -np.inf)
        for name, coefficient in expression.linear.items():
            lower, upper = variables[name].lower, variables[name].upper
            if (helper := self._made.get(name)) and np.any(lower < 0):
                floors = [(self._floor(variables, part), owners) for part, owners in helper.parts]
                lower = helper.atom.helper_floor(floors, len(lower))
            for sign, bound in ((1.0, lower), (-1.0, -upper)):
                side = coefficient.scaled(sign).mapped(lambda v: np.maximum(v, 0))
                open_ = np.isinf(bound)
                floor = floor + side.dot(np.where(open_, 0, bound))
                floor[side.dot(open_.astype(float)) > 0] = -np.inf
        return floor


@dataclass
class _Epigraph:
    """The compiler's `Epigraph`, which gathers the blocks that an atom asks for."""

    block: Variables
    u: Expression
    exact: bool
    name: Callable[[str], str]
    _floor: _Floor
    blocks: list[Variables | Rows | Cones] = field(default_factory=list)

    def above(self, part: Expression, owners: Array) -> None:
        block, u, grid = self.block, self.u, self.block.grid
        if not np.array_equal(owners, np.arange(block.size)):
            u, grid = u.mapped_by(Sparse.selecting(owners, block.size)), Grid.plain(part.size)
        name = self.name(block.name)
        self.blocks.append(Rows(name, u - part, ">=", grid, block.span, defines=block.name))

    def cones(self, head: Expression, tails: Parts, kind: Cone | None = None) -> None:
        if head.products or any(tail.products for tail, _ in tails):
            raise SvmError("this function of a quadratic is outside the models that solve")
        tail, owners = stacked([t for t, _ in tails]), np.concatenate([o for _, o in tails])
        if np.any(np.diff(owners) < 0):
            order = np.argsort(owners, kind="stable")
            tail, owners = tail.take(order), owners[order]
        about = self.exact, self.block.span, self.block.name, kind or SECOND_ORDER
        self.blocks.append(Cones(self.name(self.block.name), head, tail, owners, *about))

    def variable(self) -> Expression:
        added = Variables.added(self.name(self.block.name), self.block.size)
        self.blocks.append(replace(added, grid=self.block.grid, span=self.block.span))
        return added.expression

    def floor(self, part: Expression) -> Array:
        return self._floor(part)


def _within(places: list[Span], outer: Span | None) -> Span:
    """Of the places where one expression is written, the one in `outer`, else the first."""
    return next((p for p in places if outer and outer.start <= p.start < outer.end), places[0])


def _same(a: Parts, b: Parts) -> bool:
    if len(a) != len(b):
        return False
    for (first, first_owners), (second, second_owners) in zip(a, b, strict=True):
        if first.products or second.products or not np.array_equal(first_owners, second_owners):
            return False
        if not np.array_equal(first.constant, second.constant):
            return False
        ratio = proportion(first, second) if first.degree or second.degree else np.ones(1)
        if ratio is None or np.any(ratio != 1):
            return False
    return True


def _rises_with(use: _Use, name: str, floor: _Floor) -> bool:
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
            if np.any(floor(other)[rising] < 0) or np.any(floor(-other)[falling] < 0):
                return False
    return True
