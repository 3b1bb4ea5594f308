"""The signs that a value can take, as far as the declarations tell."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.atoms import ATOMS
from svmdsl.atoms.signs import (
    ANY,
    NEGATIVE,
    NOT_NEGATIVE,
    POSITIVE,
    ZERO,
    Possible,
    added,
    multiplied,
    raised,
    sign_of,
)
from svmdsl.language import Program
from svmdsl.language import tree as t
from svmdsl.language.walk import literal, unindexed
from svmdsl.normal.terms import Entry, Sum, Term
from svmdsl.normal.trees import Ix, number


class Signs:
    def __init__(self, program: Program) -> None:
        self.narrowed: dict[str, t.Data | t.Param] = {}
        """The declarations whose domains had to be made smaller."""
        self._inputs: dict[str, t.Data | t.Param] = {}
        self._named: dict[str, Possible] = dict.fromkeys(program.axes, POSITIVE)
        for each in program.statements:
            if isinstance(each, t.Var):
                outside = ZERO if each.condition else frozenset()
                self.declare(each.name, self._within(each.domain) | outside)
            if isinstance(each, t.Data | t.Param):
                self._inputs[each.name] = each
                self.declare(each.name, self._within(each.domain))
            elif isinstance(each, t.Let):
                self.declare(each.name, self._of(each.value))

    def declare(self, name: str, possible: Possible) -> None:
        self._named[name] = possible

    def of(self, terms: Sum) -> Possible:
        return added(map(self._of_term, terms))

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
        found = sign_of(term.scale.numerator)
        for base, power in term.factors:
            found = multiplied(found, raised(self._of(base), power))
        return found | ZERO if term.guards else found

    def _within(self, domain: t.Domain | None) -> Possible:
        if domain is None:
            return ANY
        if domain.members or domain.classes:
            return frozenset().union(
                *map(sign_of, (domain.members or (1,)) + (0,) * domain.missing)
            )
        least = min(self._of(domain.lower)) if domain.lower else -1
        most = max(self._of(domain.upper)) if domain.upper else 1
        least += least == 0 and domain.lower_strict
        most -= most == 0 and domain.upper_strict
        return frozenset(range(least, most + 1)) or ANY

    def _difference(self, left: t.Expr, right: t.Expr) -> Possible | None:
        """As in `1 - tau`, where tau is declared between two numbers."""
        for first, second, sign in ((left, right, NEGATIVE), (right, left, POSITIVE)):
            name, number = unindexed(second), literal(first)
            is_global = isinstance(name, t.Name) and not name.symbol.is_local
            declared = self._inputs.get(name.name) if isinstance(name, t.Name) else None
            if number is None or not (is_global and declared and (domain := declared.domain)):
                continue
            ends = (literal(domain.lower), literal(domain.upper))
            lower, upper = (None if end is None else t.Number(end - number) for end in ends)
            if (lower or upper) and not (domain.members or domain.classes):
                return multiplied(sign, self._within(replace(domain, lower=lower, upper=upper)))
        return None

    def _of(self, node: t.Expr) -> Possible:
        if (value := literal(node)) is not None:
            return sign_of(value)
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
                return multiplied(NEGATIVE, self._of(inner))
            case t.Binary("-", left, right) if found := self._difference(left, right):
                return found
            case t.Binary("+" | "-" as operator, left, right):
                sign = POSITIVE if operator == "+" else NEGATIVE
                return added([self._of(left), multiplied(sign, self._of(right))])
            case t.Binary("^", left, right):
                base, power = self._of(left), literal(right)
                if power and power.is_integer():
                    return raised(base, int(power))
                return ANY if -1 in base else base | POSITIVE
            case t.Binary(operator, left, right):
                found = multiplied(self._of(left), self._of(right))
                return added([found, found]) if operator == "@" else found
            case t.Conditional(then, _, otherwise):
                return self._of(then) | self._of(otherwise)
            case t.ListOf(items):
                return frozenset().union(*map(self._of, items))
            case t.Call(function, arguments) if function in ATOMS:
                return ATOMS[function].sign([self._of(each) for each in arguments])
            case t.Reduce(function, body) if ATOMS[function].fences:
                return ATOMS[function].sign([self._of(body)]) | ZERO
            case t.Reduce(_, body) | t.Comprehension(body):
                return self._of(body) | (ZERO if isinstance(node, t.Reduce) else frozenset())
        return ANY
