"""The convex step of a problem that is not convex, as a model of its own.

The step has a majorant in place of the objective, and of each constraint that is not convex. Such a
constraint may be broken at a price, so that the first points need not meet it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from svmdsl.atoms.divide import RATIO
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import length
from svmdsl.language.uses import is_known
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.majorants import Majorants, Tangent
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Piece, SharedPieces, as_array
from svmdsl.normal.problem import Relation, expanded
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Entry, Sum, scaled, single
from svmdsl.normal.trees import Guards, Ix


class _Shared(SharedPieces):
    """A store that shares a piece only under the same guards, since the arrays of its tangent
    have entries just where those hold."""

    def new(self, piece: Piece) -> Sum:
        self._entries = self._by_guards.setdefault(piece.guards, {})
        return super().new(piece)

    @cached_property
    def _by_guards(self) -> dict[Guards, dict[object, Entry]]:
        return {}


class StepExpander(Expander):
    """An expander for one setting of the params, which also takes slices and any quotient."""

    def __init__(self, program: t.Program, signs: Signs | None = None) -> None:
        super().__init__(program, _Shared(signs or Signs(program, at_defaults=True)))

    def is_convex(self, form: Sum) -> bool:
        """Whether a quadratic form is convex. With no data, it is taken to be unless it multiplies
        different variables."""
        sides = (self.pieces[term.unknown].arguments for term in form)
        return len(form) > 1 or all(terms.unknowns(e[0]) == terms.unknowns(e[-1]) for e in sides)

    def constant(self, node: t.Expr) -> float | None:
        if node.axes or trees.indices_in(node) or not is_known(node):
            return None
        low, high = self.pieces.signs.range(single(node))
        return low if low == high else None

    def across(self, axes: tuple[t.Axis, ...], span: Span) -> tuple[Ix, ...]:
        lengths = (length(e.value) if isinstance(e, t.RangeAxis) else e for e in axes)
        return tuple(trees.fresh(axis, whole=True) for axis in lengths)

    def expand(self, node: t.Expr, at: tuple[t.Expr, ...] = (), guards: Guards = ()) -> Sum:
        if isinstance(node, t.Slice) and not is_known(node):
            index = trees.join("+", at[node.place], trees.join("-", node.over.first, t.Number(1.0)))
            return self.expand(node.base, (*at[: node.place], index, *at[node.place + 1 :]), guards)
        is_quotient = isinstance(node, t.Binary) and node.operator == "/"
        if not (is_quotient and isinstance(node, t.Binary) and not is_known(node.right)):
            return super().expand(node, at, guards)
        sides = tuple(self.expand(each, at, guards) for each in (node.left, node.right))
        if self.pieces.degree(sides[1]) < 2 or not terms.unknowns(sides[0]):
            try:
                return super().expand(node, at, guards)
            except SvmError:
                pass
        return self.pieces.new(Piece(RATIO, sides, guards, node.span))


class Step:
    """The step for the model's problem `stage`. An error is raised if a part that is not convex
    has no tangent."""

    def __init__(self, program: t.Program, stage: int, expander: StepExpander) -> None:
        self.model, self.stage, self.names = program, stage, Names(program)
        self.problem = problem = expanded(program, stage, expander)
        self.majorants = Majorants(problem, self.names, expander.is_convex)
        self.price = self._entry("price", (), "data")
        """The cost of each unit by which a constraint that is not convex is broken."""
        self.objective = self.majorants.of(problem.objective)
        self.relations: list[Relation] = []
        """The step's form of each constraint that is not convex."""
        self.relaxed: list[tuple[Relation, Entry]] = []
        """Each inequality that the step may break, with the variable that says by how much."""
        for name in program.stages[stage].constraints:
            self._constrain([each for each in problem.relations if each.name == name])
        self._constrain(self.majorants.domains, is_new=True)
        for row, excess in self.relaxed:
            cost = terms.times(single(self.price), single(excess))
            self.objective += terms.total(cost, row.at, row.guards)

    @property
    def tangents(self) -> list[Tangent]:
        return self.majorants.tangents

    @property
    def changed(self) -> set[str]:
        """The names of the constraints that are not convex."""
        return {row.name for row in self.relations}

    @property
    def is_usable(self) -> bool:
        """Whether the problem is not convex, and steps can solve it. They cannot if the objective
        has no normal form, or if an inequality is strict."""
        problem, goal = self.problem, self.model.stages[self.stage].objective
        is_strict = any(row.operator == ">" for row in problem.relations)
        is_strict |= any(each.strict for each in problem.variables.values())
        is_read = problem.objective or not (goal and problem.unread)
        return bool(self.tangents and is_read and not is_strict)

    def _constrain(self, links: list[Relation], is_new: bool = False) -> None:
        """Add the step's form of a constraint that has these links, unless they are all convex."""
        sides = []
        for row in links:
            if row.operator == "==" and not self.majorants.is_affine(row.body):
                sides += [replace(row, body=scaled(row.body, e), operator=">=") for e in (1, -1)]
            else:
                sides.append(row)
        bounds = [scaled(self.majorants.of(scaled(row.body, -1)), -1) for row in sides]
        if bounds == [row.body for row in sides] and not is_new:
            return
        for row, bound in zip(sides, bounds, strict=True):
            if bound != row.body:
                self.relaxed.append((row, excess := self._entry("excess", row.at, "var")))
                bound += single(excess)
            self.relations.append(replace(row, body=bound))

    def _entry(self, name: str, at: tuple[Ix, ...], kind: str) -> Entry:
        name, shape = self.names.new(name), terms.shape_of(at)
        symbol = t.Symbol(name, kind, t.NOWHERE, shape, is_known=kind == "data")
        return Entry(name, at, shape, "known" if symbol.is_known else "primal", symbol=symbol)

    def declarations(self) -> Iterator[tuple[Entry, t.Data | t.Var]]:
        """Yield an entry of each array that the step adds to the model, with its declaration."""
        known = [(self.price, True)] if self.relaxed else []
        for each in self.tangents:
            known += [*((e.entry, bool(e.sign)) for e in each.slopes), (each.level, False)]
            known += (pair for e in each.squares for pair in zip(e, (False, True), strict=True))
        size = t.Domain(t.Number(0.0))
        for entry, is_size in known:
            yield entry, t.Data(entry.name, entry.shape, size if is_size else None, None)
        for row, entry in self.relaxed:
            loops, test = trees.loops(row.at) if row.guards else (), trees.all_of(row.guards)
            yield entry, t.Var(entry.name, entry.shape, size, loops=loops, condition=test)

    def keys(self) -> list[str]:
        """Name the step's `relations`. Only one that is alone in its constraint keeps that name."""
        names = [row.name for row in self.relations]
        return [e if names.count(e) == 1 else f"{e}, part {k}" for k, e in enumerate(names, 1)]

    def program(self) -> t.Program:
        """Return the model with the step in place of its problem."""
        model, pieces, sense = self.model, self.problem.pieces, self.problem.sense
        own, parts = model.stages[self.stage], t.problems(model.statements)
        changed, added = self.changed, dict(self.declarations())
        kept = [e for e in parts[self.stage] if not isinstance(e, t.Constraint)]
        kept += (replace(e, name=key) for key, e in own.constraints.items() if key not in changed)
        if self.objective != self.problem.objective:
            value = as_array(scaled(self.objective, sense), (), pieces)
            goal = t.Objective("minimize" if sense > 0 else "maximize", value)
            kept = [*(each for each in kept if each is not own.objective), goal]
        for key, row in zip(self.keys(), self.relations, strict=True):
            sides = as_array(scaled(row.body, (-1) ** row.flipped), (), pieces), t.Number(0.0)
            sign = row.operator.replace(">", "<") if row.flipped else row.operator
            where = trees.loops(row.at), trees.all_of(row.guards), terms.shape_of(row.at)
            kept.append(t.Constraint(key, sides, (sign,), *where, span=row.span))
        parts[self.stage] = [*kept, *added.values()]
        symbols = {**model.symbols, **{entry.name: entry.symbol for entry in added}}
        return replace(model, statements=tuple(e for own in parts for e in own), symbols=symbols)
