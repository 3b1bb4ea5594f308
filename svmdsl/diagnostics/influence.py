"""Which way an objective or a constraint pushes each variable that it mentions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from svmdsl.atoms.signs import ANY, Possible
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.applications import application
from svmdsl.language.compositions import opened
from svmdsl.language.convexity import TrendReader
from svmdsl.language.walk import children, literal, unindexed


@dataclass(frozen=True)
class Mention:
    """A variable at one place in an expression."""

    name: t.Name
    way: int = 1
    """1 if the expression rises with it, -1 if it falls, and 0 if it may do either. A factor that
    is the labels or the features is left out of this, and noted."""
    times_labels: bool = False
    times_features: bool = False
    is_summed: bool = False
    inside: tuple[str, ...] = ()
    """The curved functions that it is inside."""

    @property
    def is_plain(self) -> bool:
        """Whether `way` is the whole truth."""
        return not (self.times_labels or self.times_features)


@dataclass(frozen=True)
class Demand:
    """What a model wants to be large: an objective, or the room in one inequality."""

    statement: t.Objective | t.Constraint
    terms: tuple[tuple[int, t.Expr], ...]
    """Each with its sign."""
    mentions: tuple[Mention, ...]

    def of(self, name: str) -> list[Mention]:
        return [each for each in self.mentions if each.name.name == name]


class Influence:
    def __init__(self, program: t.Program) -> None:
        self._reader, self._target = TrendReader(), program.target
        self._matrix = program.matrix.name if program.matrix else None
        self._row = program.decision.parameter.symbol if program.decision else None
        for each in program.statements:
            if isinstance(each, t.Data | t.Param | t.Var):
                self._reader.declare(each, at_defaults=False)

    def demands(self, statements: Sequence[t.Statement]) -> Iterator[Demand]:
        """An equality makes two."""
        for each in statements:
            if isinstance(each, t.Objective):
                yield self._demand(each, _terms(each.value, 1 if each.sense == "maximize" else -1))
            elif isinstance(each, t.Constraint):
                links = zip(each.sides, each.operators, each.sides[1:], strict=False)
                for left, operator, right in links:
                    for sign in {">": (1,), "<": (-1,), "=": (1, -1)}[operator[0]]:
                        yield self._demand(each, _terms(left, sign) + _terms(right, -sign))

    def _demand(
        self, statement: t.Objective | t.Constraint, terms: list[tuple[int, t.Expr]]
    ) -> Demand:
        found = (m for sign, term in terms for m in _turned(self.mentions(term), sign))
        return Demand(statement, tuple(terms), tuple(found))

    def way_of(self, node: t.Expr) -> int:
        """The node's sign, or 0 if it may have either."""
        return sum(self._signs(node))

    def _signs(self, node: t.Expr) -> Possible:
        try:
            return self._reader.trend(node).signs
        except SvmError:  # It is outside what can be solved, as a decision may be.
            return ANY

    def mentions(self, node: t.Expr) -> list[Mention]:
        match node:
            case t.Name(symbol=symbol) if symbol.is_known:
                return []
            case t.Name(symbol=symbol) if symbol.body is None:
                return [Mention(node)]
            case t.Name() | t.Apply():
                return self.mentions(opened(node))
            case t.Negate(operand):
                return _turned(self.mentions(operand), -1)
            case t.Binary("+" | "-" as operator, left, right):
                second = self.mentions(right)
                return self.mentions(left) + (second if operator == "+" else _turned(second, -1))
            case t.Binary("*" | "@" as operator, left, right):
                found = self._times(self.mentions(left), right)
                found += self._times(self.mentions(right), left)
                return _summed(found) if operator == "@" else found
            case t.Binary("/", above, below):
                found = [replace(each, way=0, inside=("/",)) for each in self.mentions(below)]
                return self._times(self.mentions(above), below) + found
            case t.Index(inner) | t.Slice(inner) | t.Transpose(inner) | t.Comprehension(inner):
                return self.mentions(inner)
            case t.Call("sum" | "mean", (inner,)) | t.Reduce("sum" | "mean", inner):
                return _summed(self.mentions(inner))
        return self._curved(node)

    def _curved(self, node: t.Expr) -> list[Mention]:
        applied, found = application(node), list[Mention]()
        parts = applied.arguments if applied else children(node)
        for place, part in enumerate(each for each in parts if isinstance(each, t.Expr)):
            if not (inner := self.mentions(part)):
                continue
            name, rule = (applied.atom.name, applied.atom.way(place)) if applied else ("", None)
            if isinstance(node, t.Binary) and (literal(node.right) or 0) > 0:
                name, rule = "^", "with size"
            way = {"increasing": 1, "decreasing": -1}.get(rule or "", 0)
            way = self.way_of(part) if rule == "with size" else way
            found += [replace(e, way=e.way * way, inside=(*e.inside, name)) for e in inner]
        return found

    def _times(self, found: list[Mention], factor: t.Expr) -> list[Mention]:
        if not found:
            return found
        match unindexed(factor):
            case t.Negate(operand):
                return _turned(self._times(found, operand), -1)
            case t.Binary("*", left, right):
                return self._times(self._times(found, left), right)
            case t.Name(name, symbol=symbol) if name == self._target and symbol.kind == "data":
                return [replace(each, times_labels=not each.times_labels) for each in found]
            case t.Name(name, symbol=symbol) if name == self._matrix or symbol is self._row:
                return [replace(each, times_features=True) for each in found]
            case t.Mapped(_, point):
                return self._times(found, point)
        return _turned(found, self.way_of(factor))


def _turned(found: list[Mention], way: int) -> list[Mention]:
    return found if way == 1 else [replace(each, way=each.way * way) for each in found]


def _summed(found: list[Mention]) -> list[Mention]:
    return [replace(each, is_summed=True) for each in found]


def _terms(node: t.Expr, sign: int) -> list[tuple[int, t.Expr]]:
    match node:
        case t.Negate(operand):
            return _terms(operand, -sign)
        case t.Binary("+" | "-" as operator, left, right):
            return _terms(left, sign) + _terms(right, sign if operator == "+" else -sign)
    return [(sign, node)]
