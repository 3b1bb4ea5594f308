"""A model's normal form at the defaults of its params, for judging which way things move."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest

from svmdsl.atoms.sqrt import SQUARED_ROOT
from svmdsl.errors import Span
from svmdsl.language import Program, unparse
from svmdsl.language import tree as t
from svmdsl.language.spellings.ratios import at_unit_norm
from svmdsl.language.uses import is_known
from svmdsl.normal import expanded, terms, trees
from svmdsl.normal.expansion import Expander
from svmdsl.normal.pieces import SharedPieces, listed
from svmdsl.normal.problem import Expanded
from svmdsl.normal.signs import Signs
from svmdsl.normal.terms import Sum
from svmdsl.normal.trees import Ix


@dataclass(frozen=True, eq=False)
class Demand:
    """What a model wants to be large: an objective, or the room in one inequality."""

    statement: t.Statement
    value: Sum
    at: tuple[Ix, ...] = ()


class Sketch(Expander):
    """An expander that also takes slices, ranges and `concat`. It keeps the signs and directions
    of their terms, but not which entries those are. Each let is expanded once, however often it
    is used.

    `sound` is an earlier version of the model that had no error or warning. The problems that it
    shares with this one are not read again, if the two declare the same."""

    writes_out_lets = False

    def __init__(self, program: Program, sound: Program | None = None) -> None:
        super().__init__(program, SharedPieces(Signs(program, at_defaults=True)))
        statements = chain(*(at_unit_norm(each)[0] for each in t.problems(program.statements)))
        self.program = replace(program, statements=tuple(statements))
        earlier = sound.stages if sound and _declared(sound) == _declared(program) else ()
        pairs = enumerate(zip_longest(program.stages, earlier))
        self.changed = [place for place, (new, old) in pairs if new != old]
        self._expansions: dict[object, tuple[tuple[Ix, ...], Sum]] = {}

    @cached_property
    def problems(self) -> list[tuple[Expanded, list[Demand]]]:
        """Each changed problem with its demands, of which an equality makes two."""
        found = []
        for place in self.changed:
            stage = self.program.stages[place]
            problem, goal = expanded(self.program, place, self), stage.objective
            demands = [Demand(goal, terms.scaled(problem.objective, -1))] if goal else []
            for row in problem.relations:
                sides = (row.body, terms.scaled(row.body, -1))[: 1 + (row.operator == "==")]
                demands += [Demand(stage.constraints[row.name], e, row.at) for e in sides]
            found.append((problem, demands))
        return found

    def constant(self, node: t.Expr) -> float | None:
        low, high = self.pieces.signs.of_node(node)
        return low if low == high and is_known(node) else None

    def axis(self, loop: t.Loop) -> t.Axis:
        return loop.over if isinstance(loop.over, str) else unparse(loop.over)

    def across(self, axes: tuple[t.Axis, ...], span: Span) -> tuple[Ix, ...]:
        return tuple(trees.fresh(axis, whole=True) for axis in axes)

    def expand(
        self, node: t.Expr, at: tuple[t.Expr, ...] = (), guards: tuple[t.Expr, ...] = ()
    ) -> Sum:
        match node:
            case t.Name() | t.Apply() if node.symbol.body and not is_known(node):
                return self._defined(node, node.symbol, at)
            case t.Conditional(_, test) if not is_known(test):
                return super().expand(trees.inlined(node, {}), at, guards)
            case t.Call(_, (inner,)) if node.atom is SQUARED_ROOT:
                return self.expand(inner, at, guards)
            case t.Slice(base, place, over):
                shifted = (*at[:place], trees.join("+", over.first, at[place]), *at[place + 1 :])
                return self.expand(base, shifted, guards)
            case t.Rearranged("concat" | "diag", parts) if len(parts[0].axes) < 2:
                return listed([self.expand(each, at[:1], guards) for each in parts], at[-1])
        return super().expand(node, at, guards)

    def _defined(self, node: t.Expr, symbol: t.Symbol, at: tuple[t.Expr, ...]) -> Sum:
        """Expand the entry `at` of a let, or of a call of the model's own function."""
        if (symbol, node) not in self._expansions:
            given = symbol.bound(getattr(node, "arguments", ()))
            own = self.across(node.axes, node.span)
            value = self.expand(trees.inlined(symbol.body, given, deep=False), own)
            self._expansions[symbol, node] = own, terms.collected(value)
        own, value = self._expansions[symbol, node]
        places = {index.name: place for index, place in zip(own, at, strict=False)}
        return terms.placed(tuple(term.renewed() for term in value), places)


def _declared(program: Program) -> list[t.Statement]:
    """List all the statements but the objectives and the constraints."""
    return [each for each in program.statements if not isinstance(each, t.Objective | t.Constraint)]
