"""The signs that a value can take, as far as the declarations tell."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from svmdsl.duality.terms import Entry, Sum, Term
from svmdsl.duality.trees import Ix, number
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.walk import literal

Possible = frozenset[int]
ANY, POSITIVE, NOT_NEGATIVE = frozenset({-1, 0, 1}), frozenset({1}), frozenset({0, 1})
NEGATIVE, ZERO = frozenset({-1}), frozenset({0})


class Signs:
    def __init__(self, program: Program) -> None:
        self.narrowed: dict[str, t.Data | t.Param] = {}
        """The declarations whose domains had to be made smaller."""
        self._inputs: dict[str, t.Data | t.Param] = {}
        self._named: dict[str, Possible] = {}
        for each in program.statements:
            if isinstance(each, t.Data):
                self._named |= {axis: POSITIVE for axis in each.axes if isinstance(axis, str)}
            if isinstance(each, t.Data | t.Param):
                self._inputs[each.name] = each
                self.declare(each.name, self._within(each.domain))
            elif isinstance(each, t.Let):
                self.declare(each.name, self._of(each.value))

    def declare(self, name: str, possible: Possible) -> None:
        self._named[name] = possible

    def of(self, terms: Sum) -> Possible:
        return _added(map(self._of_term, terms))

    def secure(self, weight: Sum, strictly: bool) -> bool:
        """Whether the weight is never negative, once a lone input in doubt is declared so."""
        for term in weight:
            doubts = [base for base, power in term.factors if power % 2 and -1 in self._of(base)]
            if term.scale > 0 and len(doubts) == 1 and isinstance(doubts[0], Entry):
                self._narrow(doubts[0].name, strictly)
        return self.of(weight) <= NOT_NEGATIVE

    def _narrow(self, name: str, strictly: bool) -> None:
        if (declared := self._inputs.get(name)) is None:
            return
        domain = declared.domain or t.Domain()
        value = declared.default if isinstance(declared, t.Param) else declared.value
        given = self._of(value) if value else ANY
        if domain.members or 1 not in self._named[name] or (given != ANY and -1 in given):
            return
        if domain.lower is None or literal(domain.lower) is not None:
            strictly = strictly and (given == ANY or 0 not in given)
            domain = replace(domain, lower=number(0), lower_strict=strictly)
            self.narrowed[name] = replace(declared, domain=domain)
            self.declare(name, POSITIVE if strictly else NOT_NEGATIVE)

    def _of_term(self, term: Term) -> Possible:
        found = _sign(term.scale.numerator)
        for base, power in term.factors:
            found = _multiplied(found, _raised(self._of(base), power))
        return found | ZERO if term.guards else found

    def _within(self, domain: t.Domain | None) -> Possible:
        if domain is None:
            return ANY
        if domain.members or domain.classes:
            return frozenset().union(*map(_sign, domain.members or (1,)))
        least = min(self._of(domain.lower)) if domain.lower else -1
        most = max(self._of(domain.upper)) if domain.upper else 1
        least += least == 0 and domain.lower_strict
        most -= most == 0 and domain.upper_strict
        return frozenset(range(least, most + 1)) or ANY

    def _of(self, node: t.Expr) -> Possible:
        if (value := literal(node)) is not None:
            return _sign(value)
        match node:
            case Ix():
                return POSITIVE if node.axis else ANY
            case t.Name(symbol=symbol) if symbol.is_local:
                return ANY
            case Entry(array=t.Expr() as array):
                return self._of(array)
            case t.Name(name) | Entry(name):
                return self._named.get(name, ANY)
            case t.Index(inner) | t.Transpose(inner):
                return self._of(inner)
            case t.Negate(inner):
                return _multiplied(NEGATIVE, self._of(inner))
            case t.Binary("+" | "-" as operator, left, right):
                sign = POSITIVE if operator == "+" else NEGATIVE
                return _added([self._of(left), _multiplied(sign, self._of(right))])
            case t.Binary("^", left, right):
                base, power = self._of(left), literal(right)
                if power and power.is_integer():
                    return _raised(base, int(power))
                return ANY if -1 in base else base | POSITIVE
            case t.Binary(operator, left, right):
                found = _multiplied(self._of(left), self._of(right))
                return _added([found, found]) if operator == "@" else found
            case t.Conditional(then, _, otherwise):
                return self._of(then) | self._of(otherwise)
            case t.ListOf(items):
                return frozenset().union(*map(self._of, items))
            case t.Call(function, arguments):
                return _called(function, [self._of(each) for each in arguments])
            case t.Reduce(_, body) | t.Comprehension(body):
                return self._of(body) | (ZERO if isinstance(node, t.Reduce) else frozenset())
        return ANY


def _called(function: str, arguments: list[Possible]) -> Possible:
    first = arguments[0]
    if function in ("abs", "norm", "sqrt"):
        return _raised(first, 2)
    if function in ("max", "min"):
        pick = max if function == "max" else min
        return reduce(lambda a, b: frozenset(pick(x, y) for x in a for y in b), arguments)
    if function in ("sum", "mean", "tanh"):
        return _added([first, first])
    return POSITIVE if function == "exp" else ANY


def _sign(value: float) -> Possible:
    return frozenset({(value > 0) - (value < 0)})


def _raised(base: Possible, power: int) -> Possible:
    return base if power % 2 else frozenset(map(abs, base))


def _multiplied(left: Possible, right: Possible) -> Possible:
    return frozenset(a * b for a in left for b in right)


def _added(parts: Iterable[Possible]) -> Possible:
    found = ZERO
    for part in parts:
        pairs = [(a, b) for a in found for b in part]
        found = ANY if any(a * b < 0 for a, b in pairs) else frozenset(a or b for a, b in pairs)
    return found
