"""Which way an objective or a constraint pushes each variable that it mentions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.walk import unindexed
from svmdsl.normal.directions import Use, uses_in
from svmdsl.normal.terms import Entry, Sum, scaled, single
from svmdsl.normal.trees import Ix


@dataclass(frozen=True)
class Mention:
    """A variable at one place in an expression."""

    entry: Entry
    way: int
    """1 if the expression rises with the variable, -1 if it falls, and 0 if it may do either. A
    factor that is the labels or the features is left out of this, and noted."""
    times_labels: bool
    times_features: bool
    is_summed: bool
    inside: frozenset[str]
    """The curved functions that the variable is inside."""

    @property
    def is_plain(self) -> bool:
        """Whether `way` is the whole truth."""
        return not (self.times_labels or self.times_features)


@dataclass(frozen=True)
class Demand:
    """What a model wants to be large: an objective, or the room in one inequality."""

    statement: t.Objective | t.Constraint
    value: Sum
    at: tuple[Ix, ...]
    mentions: list[Mention]

    def of(self, name: str) -> list[Mention]:
        return [each for each in self.mentions if each.entry.name == name]


class Influence:
    """The mentions in one problem of a model."""

    def __init__(self, sketch: Sketch, stage: int) -> None:
        self._sketch, self._program, self._problem = sketch, sketch.program, sketch.problem(stage)
        self._stage, self._matrix = self._program.stages[stage], self._program.matrix

    def demands(self) -> Iterator[Demand]:
        """An equality makes two demands. There are none if part of the problem cannot be read."""
        problem = self._problem
        if self._stage.objective and not problem.unread:
            gain = scaled(problem.objective, -1)
            yield Demand(self._stage.objective, gain, (), self._mentions(gain))
        for row in () if problem.unread else problem.relations:
            for body in (row.body, scaled(row.body, -1))[: 1 + (row.operator == "==")]:
                yield Demand(self._stage.constraints[row.name], body, row.at, self._mentions(body))

    def way_of(self, entry: Entry) -> int:
        """The variable's sign, or 0 if it may have either."""
        return sum(self._problem.signs.of(single(entry)))

    def in_decision(self, decision: t.Decision) -> list[Mention]:
        try:
            return self._mentions(self._sketch.whole(decision.body))
        except SvmError:  # A decision may be any expression, and need not have a normal form.
            return []

    def _mentions(self, value: Sum) -> list[Mention]:
        uses = uses_in(self._problem, value, context=self._mention)
        return [self._mention(use) for use in uses if not use.piece]

    def _mention(self, use: Use) -> Mention:
        terms = [each.weight[0] for each in use.path]
        roles = [(self._role(base), power) for term in terms for base, power in term.factors]
        pieces = [each.piece for each in use.path if each.piece]

        def signs(weight: Sum) -> frozenset[int]:
            own = ([e for e in term.factors if not self._role(e[0])] for term in weight)
            plain = (replace(term, factors=tuple(e)) for term, e in zip(weight, own, strict=True))
            return self._problem.signs.of(tuple(plain))

        return Mention(
            use.entry,
            sum(use.slope(signs)),
            sum(power for role, power in roles if role == "labels") % 2 == 1,
            any(role == "features" for role, _ in roles),
            any(term.summed for term in terms),
            frozenset(each.atom.name for each in pieces if each.atom is not PRODUCT),
        )

    def _role(self, base: t.Node) -> str | None:
        node = unindexed(base.array) if isinstance(base, Entry) and base.array else base
        if isinstance(node, t.Mapped):
            return self._role(unindexed(node.argument))
        if not isinstance(node, Entry | t.Name) or node.symbol.kind not in ("data", "parameter"):
            return None
        if node.symbol.is_local:
            return "features" if node.symbol.axes else None
        if node.name == self._program.target:
            return "labels"
        return "features" if self._matrix and node.name == self._matrix.name else None
