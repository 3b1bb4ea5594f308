"""The convex step of a problem that is not convex, as a model of its own.

The step has a majorant in place of the objective, and of each constraint that is not convex. Such a
constraint may be broken at a price, so that the first points need not meet it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from svmdsl.atoms.divide import RATIO
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import length
from svmdsl.language.uses import is_known
from svmdsl.normal import terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.majorants import Majorants
from svmdsl.normal.names import Names
from svmdsl.normal.pieces import Piece, SharedPieces, as_array
from svmdsl.normal.problem import Relation, expanded
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Entry, Sum, scaled, single
from svmdsl.normal.trees import Guards, Ix


class StepExpander(Expander):
    """An expander for one setting of the params, which also takes slices and any quotient."""

    def __init__(self, program: t.Program, signs: Signs | None = None) -> None:
        # The arrays of a piece's tangent have entries only where the piece's guards hold.
        pieces = SharedPieces(signs or Signs(program, at_defaults=True), by_guards=True)
        super().__init__(program, pieces)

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
        if not (isinstance(node, t.Binary) and node.operator == "/") or is_known(node.right):
            return super().expand(node, at, guards)
        sides = tuple(self.expand(each, at, guards) for each in (node.left, node.right))
        if self.pieces.degree(sides[1]) < 2 or not terms.unknowns(sides[0]):
            with suppress(SvmError):
                return super().expand(node, at, guards)
        return self.pieces.new(Piece(RATIO, sides, guards, node.span))


class Step:
    """The step for the model's problem `stage`. An error is raised if a part that is not convex
    has no tangent."""

    def __init__(self, program: t.Program, stage: int, expander: StepExpander) -> None:
        self.model, self.stage, self.names = program, stage, Names(program)
        self.problem = problem = expanded(program, stage, expander)
        self.majorants = Majorants(problem, self.names, expander.is_convex)
        self.tangents = self.majorants.tangents
        self.price = self.majorants.array("price", (), True)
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
        self.changed = {row.name for row in self.relations}
        """The names of the constraints that are not convex."""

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
        """Add the step's form of these relations, unless they are all convex and the model has them
        already. `is_new` says that it has not."""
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
                excess = self.majorants.array("excess", row.at, True, "var")
                self.relaxed.append((row, excess))
                bound += single(excess)
            self.relations.append(replace(row, body=bound))

    def _declared(self, entry: Entry) -> t.Statement:
        """Return the declaration of an array that the step adds to the model."""
        domain = t.Domain(t.Number(0.0)) if self.majorants.arrays[entry] else None
        for row in (row for row, excess in self.relaxed if excess == entry):
            loops, test = trees.loops(row.at) if row.guards else (), trees.all_of(row.guards)
            return t.Var(entry.name, entry.shape, domain, loops=loops, condition=test)
        return t.Data(entry.name, entry.shape, domain, None)

    def keys(self) -> list[str]:
        """Return a name for each of `relations`: that of its constraint, with a number after it if
        the constraint gave rise to several."""
        names = [row.name for row in self.relations]
        return [e if names.count(e) == 1 else f"{e}, part {k}" for k, e in enumerate(names, 1)]

    def program(self) -> t.Program:
        """Return the model with the step in place of its problem."""
        model, pieces, sense = self.model, self.problem.pieces, self.problem.sense
        own, parts = model.stages[self.stage], t.problems(model.statements)
        changed, added = self.changed, self.majorants.arrays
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
        parts[self.stage] = [*kept, *map(self._declared, added)]
        symbols = {**model.symbols, **{entry.name: entry.symbol for entry in added}}
        return replace(model, statements=tuple(e for own in parts for e in own), symbols=symbols)
