"""Helper variables for atoms of unknowns, and the check that they are used convexly.

A helper u for a convex function f is held only by u >= f. That is exact when nothing in the model
gains from a larger u, which is read from the signs of the compiled coefficients. Where something
does and f is piecewise linear, u is held below one of the pieces, and a search finds which.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.builders import Parts
from svmdsl.atoms.divide import RECIPROCAL
from svmdsl.atoms.quadratic import QUADRATIC
from svmdsl.compiler.epigraphs import Graph
from svmdsl.compiler.known import located
from svmdsl.compiler.labels import Labels, grid_of
from svmdsl.compiler.monotone import without_outer
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array, Definition, Expression, Grid, Operator, Problem, Rows, Variables
from svmdsl.problem.expression import proportion
from svmdsl.problem.intervals import Intervals, least
from svmdsl.problem.kind import is_sum_of_squares

_Floor = Callable[[Expression], Array]
"""A function that gives a lower bound on each row of an expression."""
_RECENT = 16
"""A new helper is compared with only this many earlier ones, so that compiling takes linear
time."""


@dataclass(frozen=True)
class _Use:
    """An expression that the model gains from making smaller: the objective, the amount by which a
    constraint is broken, or the argument of an increasing function."""

    expression: Expression
    span: Span | None
    is_own: bool = True
    """Whether the expression is the objective or a constraint, and not a function's argument."""


@dataclass(frozen=True)
class _Helper:
    """A helper variable, with the atom and the arguments that it stands for."""

    atom: Atom
    parts: Parts
    block: Variables
    expression: Expression
    places: list[Span]
    """Each place in the model at which the same function of the same arguments is written."""


class Helpers:
    """The helper variables of one problem, gathered while its expressions are evaluated.

    `taken` are the names that the model uses. With `affine_only`, any function of unknowns that is
    not affine raises an error.
    """

    def __init__(self, taken: Iterable[str], affine_only: bool = False) -> None:
        self._taken, self._affine_only = set(taken), affine_only
        self._made: dict[str, _Helper] = {}
        self._domains: list[tuple[Expression, Span]] = []
        self.stand_ins: dict[str, Expression] = {}
        self.symmetric: set[str] = set()
        """The model's variables that are symmetric matrices."""

    def has(self, name: str) -> bool:
        """Whether this is the name of a helper variable."""
        return name in self._made

    def allow_curved(self) -> None:
        """Raise an error if only affine values are wanted. Callers ask before they spend time or
        memory on a value that is not affine."""
        if self._affine_only:
            raise SvmError("this is not affine")

    def name(self, stem: str) -> str:
        """Return a new name that begins with this stem."""
        names = (f"{stem}_{number}" for number in count(1))
        name = next(each for each in names if each not in self._taken)
        self._taken.add(name)
        return name

    def define(self, atom: Atom, parts: Parts, rows: Labels, span: Span) -> Expression:
        """Return a helper variable for the atom of these parts. An equal call that was made
        recently shares its helper, and a call with no unknowns is simply evaluated."""
        grid = grid_of(rows)
        definition = Definition(atom, tuple((part.simplified(), owners) for part, owners in parts))
        parts = definition.parts
        if not any(part.degree for part, _ in parts):
            return Expression(definition.value({}, grid.size))
        for made in islice(reversed(self._made.values()), _RECENT):
            alike = (made.atom, made.block.size, len(made.parts)) == (atom, grid.size, len(parts))
            if alike and all(map(_same, made.parts, parts)):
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

    def require(self, body: Expression, span: Span) -> None:
        """Hold an expression at or above 0, as the domain of a function does."""
        self.allow_curved()
        self._domains.append((body, span))

    def stand_in(self, expression: Expression) -> Expression:
        """Return a new variable, held equal to an affine expression that many rows share."""
        name = self.name("shift")
        self.stand_ins[name] = expression
        return Expression.of(name, expression.size)

    def attach(self, problem: Problem) -> Problem:
        """Return the problem with the helpers that it uses, and the rows and cones that hold
        them."""
        problem = _with_stand_ins(problem, self.stand_ins)
        helpers = {name: helper.block for name, helper in self._made.items()}
        for body, span in self._domains:
            at = np.flatnonzero(self._floor({**problem.variables, **helpers}, body) < 0)
            rows = Rows(self.name("domain"), body.take(at), ">=", Grid.plain(len(at)), span)
            problem = problem.including(rows) if len(at) else problem
        problem = without_outer(problem, helpers)
        uses = [
            _Use(body, rows.span)
            for rows in problem.rows.values()
            if not rows.body.names.isdisjoint(self._made)
            for body in ((-rows.body, rows.body) if rows.relation == "==" else (-rows.body,))
        ]
        if problem.objective is not None:
            uses.append(_Use(problem.objective, problem.objective_span))
        variables = {**problem.variables, **helpers}
        floor, intervals = partial(self._floor, variables), Intervals(variables)
        graphs: list[Graph] = []
        for name, helper in reversed(self._made.items()):
            if users := [use for use in uses if name in use.expression.names]:
                graph, inner = self._held(helper, users, floor, intervals)
                graphs.insert(0, graph)
                inner = [each for each in inner if not each.names.isdisjoint(helpers)]
                uses += [_Use(each, graph.block.span, False) for each in inner]
        return problem.including(*(block for e in graphs for block in (e.block, *e.blocks)))

    def _held(
        self, helper: _Helper, users: list[_Use], floor: _Floor, intervals: Intervals
    ) -> tuple[Graph, list[Expression]]:
        """Return the blocks that hold one helper, and the expressions in its arguments that the
        model gains from making smaller. Raise an error if the model gains from a larger helper and
        the atom has no exact form."""
        atom, block, parts = helper.atom, helper.block, helper.parts
        gains = [_falls(use.expression, block, floor) for use in users]
        if wrong := next((u for u, gain in zip(users, gains, strict=True) if gain.any()), None):
            block = replace(block, span=_within(helper.places, wrong.span))
        if atom.domain == "declared" and (intervals.of(parts[-1][0])[0] < 0).any():
            raise atom.unsigned(block.span)
        if wrong and atom.is_piecewise_linear:
            large = np.any(gains, axis=0)
            small = ~large | np.any([_falls(-u.expression, block, floor) for u in users], axis=0)
            lower, upper = intervals.of(helper.expression)
            block = replace(block, lower=lower, upper=np.where(large, upper, np.inf))
            graph = Graph(block, block.expression, False, self.name, floor)
            graph.below_one(below := _owned(atom.pieces(parts), large))
            if above := _owned(parts, small):
                atom.epigraph(graph, above)
            return graph, [*(-piece for piece, _ in below), *self._wanted_small(atom, above, floor)]
        products = (each for use in users for each in use.expression.products)
        is_factor = any(block.name in each.names and not each.is_squares for each in products)
        # With nothing but these in its products, the model may still be a quadratic programme.
        is_factor &= not (atom.is_piecewise_linear or atom in (RECIPROCAL, QUADRATIC))
        if not atom.has_exact_form and (wrong or not atom.curvature or is_factor):
            seen = [use.expression for use in users] + [part for part, _ in parts]
            others = {name for each in seen for name in each.names} & self._made.keys()
            is_alone = len(others) == 1 and all(use.is_own for use in users)
            raise atom.misuse(block.span, is_alone and not any(each.products for each in seen))
        graph = Graph(block, block.expression, bool(wrong), self.name, floor)
        with located(helper.places[0]):
            atom.epigraph(graph, parts)
        if wrong:
            return graph, [side for part, _ in parts for side in (part, -part)]
        return graph, list(self._wanted_small(atom, parts, floor))

    def _wanted_small(self, atom: Atom, parts: Parts, floor: _Floor) -> Iterator[Expression]:
        """Yield the expressions in the atom's arguments that lower its helper when they fall. Only
        arguments that hold other helpers matter."""
        for place, (part, _) in enumerate(parts):
            if part.names.isdisjoint(self._made):
                continue
            way, concave = atom.way(place), atom.curvature == "concave"
            if way in ("increasing", "decreasing"):
                yield part if (way == "increasing") != concave else -part
                continue
            for side in (part, -part):
                # A row that cannot be positive adds nothing to its size from this side.
                yield side.scaled(1.0 * (floor(-side) < 0)) if way and not concave else side

    def _floor(self, variables: Mapping[str, Variables], expression: Expression) -> Array:
        """Return a lower bound on each row, which holds however far the helpers lie above their
        values."""
        floor = expression.constant + (0 if is_sum_of_squares(expression) else -np.inf)
        for name, coefficient in expression.linear.items():
            lower, upper = variables[name].lower, variables[name].upper
            if (helper := self._made.get(name)) and np.any(lower < 0):
                floors = [(self._floor(variables, part), owners) for part, owners in helper.parts]
                lower = helper.atom.helper_floor(floors, len(lower))
            floor = floor + least(coefficient, lower, upper)
        return floor


def _owned(parts: Parts, entries: Array) -> Parts:
    """Return the rows of each part that belong to these entries, and are not -inf."""
    kept = [(e, own, np.flatnonzero(entries[own] & (e.constant > -np.inf))) for e, own in parts]
    return [(part.take(at), owners[at]) for part, owners, at in kept if len(at)]


def _within(places: list[Span], outer: Span | None) -> Span:
    """Return the place inside `outer` at which an expression is written, or else its first
    place."""
    return next((p for p in places if outer and outer.start <= p.start < outer.end), places[0])


def _same(first: tuple[Expression, Array], second: tuple[Expression, Array]) -> bool:
    """Return whether two parts have the same affine rows, with the same owners."""
    (a, owners), (b, others) = first, second
    is_alike = np.array_equal(owners, others) and np.array_equal(a.constant, b.constant)
    if a.products or b.products or not is_alike:
        return False
    return not (a.degree or b.degree) or bool(np.all(proportion(a, b) == 1))


def _falls(expression: Expression, block: Variables, floor: _Floor) -> Array:
    """Return, for each entry of a helper, whether some row of the expression can fall as that entry
    grows."""

    def having(matrix: Operator, sign: float, rows: Array) -> Array:
        """Return the columns with an entry of this sign in one of these rows."""
        return matrix.mapped(lambda v: np.maximum(sign * v, 0)).tdot(1.0 * rows) > 0

    name, falls, every = block.name, np.zeros(block.size, dtype=bool), np.ones(expression.size)
    if name in expression.linear and expression.linear[name].row_range()[0].any():
        falls |= having(expression.linear[name], -1, every)
    for each in expression.products:
        for factor, other in ((each.left, each.right), (each.right, each.left)):
            if name in factor.linear:
                adds, takes = (having(each.weights, sign, every) for sign in (1, -1))
                negative, positive = floor(other) < 0, floor(-other) < 0
                falls |= having(factor.linear[name], 1, adds & negative | takes & positive)
                falls |= having(factor.linear[name], -1, adds & positive | takes & negative)
    return falls


def _with_stand_ins(problem: Problem, stand_ins: dict[str, Expression]) -> Problem:
    """Return the problem with a variable for each stand-in, and a row that holds it equal to its
    expression."""
    for name, meaning in reversed(stand_ins.items()):
        block = Variables.added(name, meaning.size)
        put_back = partial(_convex_as_written, name=name, meaning=meaning)
        rows = [replace(each, body=put_back(each.body)) for each in problem.rows.values()]
        rows.append(Rows(f"{name}_value", block.expression - meaning, "==", block.grid, None))
        objective = problem.objective and put_back(problem.objective)
        problem = replace(problem, objective=objective).including(block, *rows)
    return problem


def _convex_as_written(quadratic: Expression, name: str, meaning: Expression) -> Expression:
    """Put the stand-in's expression back into a difference of squares, such as a variance, which
    may be convex only where the two are equal. Return any other quadratic as it is."""
    if not any(name in each.names for each in quadratic.products):
        return quadratic
    plain = is_sum_of_squares(quadratic) or is_sum_of_squares(-quadratic)
    return quadratic if plain else quadratic.substituted({name: meaning})
