"""Which way an objective or a constraint pushes each variable that it mentions."""

from dataclasses import dataclass, replace
from functools import partial

from svmdsl.atoms.quadratic import PRODUCT
from svmdsl.diagnostics.sketch import Demand
from svmdsl.language import tree as t
from svmdsl.language.walk import unindexed
from svmdsl.normal.directions import Use, uses_in
from svmdsl.normal.problem import Expanded
from svmdsl.normal.terms import Entry, Sum, single


@dataclass(frozen=True)
class Mention:
    """A variable at one place in a demand."""

    demand: Demand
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


class Influence:
    """The mentions in one problem of a model. There are none if part of it cannot be read."""

    def __init__(self, program: t.Program, problem: Expanded, demands: list[Demand]) -> None:
        self.program, self._problem, self._matrix = program, problem, program.matrix
        self.mentions = [] if problem.unread else [e for d in demands for e in self.within(d)]

    def within(self, demand: Demand) -> list[Mention]:
        """List the mentions of variables in one demand."""
        mention = partial(self._mention, demand)
        return [mention(e) for e in uses_in(self._problem, demand.value, mention) if not e.piece]

    def of(self, name: str) -> list[Mention]:
        """List the mentions of one variable."""
        return [each for each in self.mentions if each.entry.name == name]

    def beside(self, own: Mention) -> list[Mention]:
        """List the mentions of other variables in the same demand."""
        found = (each for each in self.mentions if each.demand is own.demand)
        return [each for each in found if each.entry.name != own.entry.name]

    def sign(self, entry: Entry) -> int:
        """Give the variable's sign, or 0 if it may have either."""
        return sum(self._problem.signs.of(single(entry)))

    def _mention(self, demand: Demand, use: Use) -> Mention:
        terms = [each.weight[0] for each in use.path]
        roles = [(self._role(base), power) for term in terms for base, power in term.factors]
        labels = sum(power for role, power in roles if role == "labels") % 2 == 1
        features, summed = "features" in dict(roles), any(term.summed for term in terms)
        atoms = (each.piece.atom for each in use.path if each.piece)
        inside = frozenset(atom.name for atom in atoms if atom is not PRODUCT)
        way = sum(use.slope(self._signs))
        return Mention(demand, use.entry, way, labels, features, summed, inside)

    def _signs(self, weight: Sum) -> frozenset[int]:
        """Give the signs of a weight without its factors that are the labels or the features."""
        own = ([each for each in term.factors if not self._role(each[0])] for term in weight)
        plain = (replace(term, factors=tuple(e)) for term, e in zip(weight, own, strict=True))
        return self._problem.signs.of(tuple(plain))

    def _role(self, base: t.Node) -> str | None:
        """Say whether a known factor is the "labels" or the "features". Any other gives None."""
        node = unindexed(base.array) if isinstance(base, Entry) and base.array else base
        if isinstance(node, t.Mapped):
            return self._role(unindexed(node.argument))
        if not isinstance(node, Entry | t.Name) or node.symbol.kind not in ("data", "parameter"):
            return None
        if node.symbol.is_local:
            return "features" if node.symbol.axes else None
        if node.name == self.program.target:
            return "labels"
        return "features" if self._matrix and node.name == self._matrix.name else None
