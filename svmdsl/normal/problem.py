"""One of a model's problems, with its objective and constraints as sums of monomials."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.entries import entry as entry_of
from svmdsl.language.uses import uses
from svmdsl.language.walk import literal
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import Pieces, Unreadable
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Guards, Ix


@dataclass(frozen=True)
class Variable:
    """A variable at its own indices. It is 0 wherever one of its guards fails."""

    entry: Entry
    guards: Guards
    lower: Sum | None
    """None is no bound, and the empty sum is 0."""
    upper: Sum | None
    domain: t.Domain
    """The declared domain, which says whether a bound is strict, or the variable is psd."""

    @property
    def at(self) -> tuple[Ix, ...]:
        return self.entry.indices

    @property
    def integer(self) -> bool:
        """Whether the variable takes only whole numbers, or only the members of a set."""
        return self.domain.integer or self.domain.members is not None

    @property
    def bounds(self) -> dict[int, Sum]:
        """The bounds that there are, by their side: the lower under 1, and the upper under -1."""
        return {side: end for side, end in ((1, self.lower), (-1, self.upper)) if end is not None}

    def room(self, side: int) -> Sum:
        """Return how far the variable lies inside its bound on this side."""
        return terms.scaled(terms.minus(terms.single(self.entry), self.bounds[side]), side)

    @property
    def strict(self) -> list[int]:
        """The sides on which the bound is strict."""
        return [1] * self.domain.lower_strict + [-1] * self.domain.upper_strict

    @property
    def psd(self) -> bool:
        return self.domain.psd

    @property
    def symmetric(self) -> bool:
        """Whether the variable is a symmetric matrix, so that its entries are not free of each
        other. One that is `psd` is."""
        return self.domain.is_symmetric


@dataclass(frozen=True)
class Relation:
    """`body >= 0`, `body > 0` or `body == 0`, for each value of `at` that passes the guards."""

    name: str
    """The constraint's key in `Program.constraints`, which the links of a chain share."""
    at: tuple[Ix, ...]
    """The indices, in the order of the axes of the constraint's dual."""
    guards: tuple[t.Expr, ...]
    body: Sum
    operator: Literal[">=", ">", "=="]
    flipped: bool
    """Whether the user wrote `<=` or `<`, so that the body is the right side less the left."""
    span: Span
    link: int = 0
    """The relation's place in its chain, from 0."""
    sides: tuple[t.Expr, ...] = ()
    """The two sides at these indices, in the model's own words and order. A bound has none."""


@dataclass(frozen=True)
class Unread:
    """A variable's domain, an objective or a constraint that could not be expanded."""

    error: SvmError
    """An `Unreadable`, unless the statement breaks a rule of the language."""
    span: Span
    unknowns: frozenset[str]
    """The variables that the statement uses."""


@dataclass(frozen=True)
class Expanded:
    """One problem in normal form. What could not be expanded is left out, and listed in
    `unread`."""

    variables: Mapping[str, Variable]
    objective: Sum
    """What is minimised: the negative of the model's objective, if the model maximises."""
    sense: Literal[1, -1]
    """1 if the model minimises or has no objective, and -1 if it maximises."""
    relations: tuple[Relation, ...]
    pieces: Pieces
    unread: tuple[Unread, ...]
    paired: frozenset[tuple[t.Axis | None, t.Axis]] = frozenset()
    """The axes that must be equally long for the expansion to hold."""

    @property
    def signs(self) -> Signs:
        return self.pieces.signs

    def all_terms(self) -> Iterator[Term]:
        """Yield the terms of the objective, the relations, the bounds and the pieces' arguments."""
        bounds = (end for each in self.variables.values() for end in each.bounds.values())
        arguments = (each for piece in self.pieces.values() for each in piece.arguments)
        return chain(self.objective, *(each.body for each in self.relations), *bounds, *arguments)


def expanded(program: t.Program, stage: int = 0, expander: Expander | None = None) -> Expanded:
    """Expand one of the model's problems, counted from 0.

    The variables of earlier problems are known. `expander` is for a caller that reads some
    expressions in its own way.
    """
    problem, unread = program.stages[stage], []
    expander = expander or Expander(program, Pieces(Signs(program)))

    @contextmanager
    def reading(statement: t.Statement) -> Iterator[None]:
        try:
            yield
        except SvmError as error:
            used = uses(program, statement) | {getattr(statement, "name", None)}
            own = frozenset(var.name for var in problem.variables if var.name in used)
            unread.append(Unread(error, error.span or statement.span, own))

    variables = {}
    for var in problem.variables:
        with reading(var):
            variables[var.name] = _variable(expander, var, program.symbols[var.name])
    objective: Sum = ()
    goal = problem.objective
    sense: Literal[1, -1] = -1 if goal and goal.sense == "maximize" else 1
    if goal:
        with reading(goal):
            objective = terms.scaled(expander.whole(goal.value), sense)
    relations: list[Relation] = []
    for name, constraint in problem.constraints.items():
        with reading(constraint):
            relations += tuple(_relations(expander, name, constraint))
    pieces, paired = expander.pieces, frozenset((a, b) for a, b in expander.paired if a != b)
    return Expanded(variables, objective, sense, tuple(relations), pieces, tuple(unread), paired)


def _variable(expander: Expander, var: t.Var, symbol: t.Symbol) -> Variable:
    at, domain = tuple(map(trees.fresh, var.axes)), var.domain or t.Domain()
    indices = dict(zip((loop.symbol for loop in var.loops), at, strict=False))
    guards = (trees.inlined(var.condition, indices),) if var.condition else ()
    ends = domain.lower, domain.upper
    if domain.members:
        ends = trees.number(domain.members[0]), trees.number(domain.members[-1])
    lower, upper = (
        None if end is None or literal(end) == far else expander.whole(end, at)
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    entry = Entry(var.name, at, var.axes, "primal", symbol=symbol)
    return Variable(entry, guards, lower, upper, domain)


def _relations(expander: Expander, name: str, written: t.Constraint) -> Iterator[Relation]:
    """Yield a relation for each link of a constraint."""
    if written.is_semidefinite:
        fix = "declare a matrix as in var S[d, d] psd, and hold it equal to the difference"
        raise Unreadable("this constraint is semidefinite", written.span, help=fix)
    constraint = trees.inlined(written, {}, expander.writes_out_lets)
    outer, values = expander.entered(constraint.loops)
    constraint = trees.substituted(constraint, values)
    guards = (constraint.condition,) if constraint.condition else ()
    for link, operator in enumerate(constraint.operators):
        sides = constraint.sides[link : link + 2]
        axes = max((side.axes for side in sides), key=_detail)
        inner, flipped = expander.across(axes, written.span), operator in ("<", "<=")
        left, right = (expander.expand(side, inner, guards) for side in sides)
        body = terms.scaled(terms.minus(left, right), -1 if flipped else 1)
        shown = entry_of(sides[0], inner), entry_of(sides[1], inner)
        at, operator = (*outer, *inner), operator.replace("<", ">")
        yield Relation(name, at, guards, body, operator, flipped, written.span, link, shown)


def _detail(axes: tuple[t.Axis, ...]) -> tuple[int, int]:
    """Count the axes, and those of them that have names."""
    return len(axes), sum(isinstance(axis, str) for axis in axes)
