"""Refusing a model that no data could make convex. The compiler judges the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from svmdsl.atoms.log_weight import LOG_WEIGHT, NotAWeight
from svmdsl.atoms.piecewise import Piecewise
from svmdsl.atoms.signs import ANY, NEGATIVE, POSITIVE, Possible, sign_of
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.applications import Application, application
from svmdsl.language.compositions import alike, regrouped
from svmdsl.language.pieces import formula, tested_side
from svmdsl.language.ratios import at_unit_norm
from svmdsl.language.stages import problems
from svmdsl.language.trends import Call, Trend
from svmdsl.language.walk import children, walk


def check_convexity(statements: Sequence[t.Statement], at_defaults: bool = False) -> None:
    """`at_defaults` takes each param to have its default, and not any value in its domain."""
    for error in convexity_errors(statements, at_defaults):
        raise error


def convexity_errors(statements: Sequence[t.Statement], at_defaults: bool) -> Iterator[SvmError]:
    """The first in each statement."""
    reader = TrendReader()
    for each in (e for problem in problems(statements) for e in at_unit_norm(problem)[0]):
        try:
            _check_statement(each, reader, at_defaults)
        except SvmError as error:
            yield error


def _check_statement(statement: t.Statement, reader: TrendReader, at_defaults: bool) -> None:
    if isinstance(statement, t.Data | t.Param | t.Var):
        reader.declare(statement, at_defaults)
    elif isinstance(statement, t.Objective):
        value = reader.trend(statement.value)
        _require_convex(value if statement.sense == "minimize" else value.negated(), is_whole=True)
    elif isinstance(statement, t.Constraint):
        sides = [reader.trend(side) for side in statement.sides]
        for left, operator, right in zip(sides, statement.operators, sides[1:], strict=False):
            if operator[0] != ">":
                _require_convex(left.plus(right.negated()))
            if operator[0] != "<":
                _require_convex(right.plus(left.negated()))


def _require_convex(small: Trend, is_whole: bool = False) -> None:
    for curve in reversed(list(small.curves.values())):
        if curve.way != 1 and not (is_whole and curve.is_outer):
            raise (curve.atom.unsigned if curve.is_unsigned else curve.atom.misuse)(curve.span)


class _Doubt(Exception):
    """Only the data can say which function this is."""


@dataclass(frozen=True)
class _Frame:
    values: Mapping[t.Symbol, Trend] = field(default_factory=dict)
    calls: tuple[t.Apply, ...] = ()


class TrendReader:
    """What is known of each expression, from the declarations that it has been given."""

    def __init__(self) -> None:
        self._named: dict[str, Trend] = {}
        self._lets: dict[t.Symbol, Trend] = {}

    def declare(self, node: t.Data | t.Param | t.Var, at_defaults: bool) -> None:
        domain, is_var = node.domain or t.Domain(), isinstance(node, t.Var)
        is_free = is_var and not (domain.lower or domain.upper or domain.members or domain.psd)
        found = Trend(int(is_var), signs=self._within(domain), is_free=is_free, crosses=is_free)
        if at_defaults and isinstance(node, t.Param):
            default = self.of(node.default, _Frame())
            found = replace(default, signs=default.signs & found.signs or found.signs)
        self._named[node.name] = found

    def trend(self, node: t.Expr) -> Trend:
        return self.of(node, _Frame())

    def _within(self, domain: t.Domain) -> Possible:
        if domain.members:
            return frozenset().union(*map(sign_of, domain.members))
        least = min(self.of(domain.lower, _Frame()).signs) if domain.lower else -1
        most = max(self.of(domain.upper, _Frame()).signs) if domain.upper else 1
        return frozenset(range(least, most + 1)) or ANY

    def of(self, node: t.Expr, frame: _Frame) -> Trend:
        call = Call((node, frame.calls), node.span)
        if meant := regrouped(node):
            try:
                with suppress(NotAWeight):
                    return self.of(meant, frame)
            except _Doubt:
                return self._forgotten(node, frame)
        if found := application(node):
            return self._applied(found, node, frame, call)
        match node:
            case t.Number(value):
                return Trend.number(value)
            case t.Name(name, symbol=symbol):
                if symbol.is_local or symbol.kind == "axis":
                    return frame.values.get(
                        symbol, Trend(signs=ANY if symbol.is_local else POSITIVE)
                    )
                if symbol.body:
                    if symbol not in self._lets:
                        self._lets[symbol] = self.of(symbol.body, _Frame())
                    return self._lets[symbol]
                if symbol.kind == "var" and symbol.is_known:  # from an earlier problem
                    return Trend(signs=self._named[name].signs)
                return self._named.get(name, Trend())
            case t.Apply(_, arguments, symbol=symbol) if symbol.body:
                pairs = zip(symbol.parameters, arguments, strict=True)
                values = {each.symbol: self.of(argument, frame) for each, argument in pairs}
                return self.of(symbol.body, _Frame(values, (*frame.calls, node)))
            case t.Negate(operand):
                return self.of(operand, frame).negated()
            case t.Binary(operator, left, right):
                first = self.of(left, frame)
                second = first if alike(left, right) else self.of(right, frame)
                if operator in "+-":
                    return first.plus(second if operator == "+" else second.negated())
                product = call.product(first, second)
                return replace(call, is_array=True).total(product) if operator == "@" else product
            case t.Index(inner) | t.Slice(inner) | t.Transpose(inner) | t.Comprehension(inner):
                return self.of(inner, frame)
            case t.Conditional(_, test) if self.of(test, frame).degree:
                return self._pieces(node, frame, call)
        return self._forgotten(node, frame)

    def _forgotten(self, node: t.Expr, frame: _Frame) -> Trend:
        parts = [self.of(each, frame) for each in children(node) if isinstance(each, t.Expr)]
        return Trend(max((each.degree for each in parts), default=0))

    def _applied(self, found: Application, node: t.Expr, frame: _Frame, call: Call) -> Trend:
        atom, values = found.atom, [self.of(each, frame) for each in found.arguments]
        if atom is LOG_WEIGHT and not values[0].degree and values[0].signs >= NEGATIVE:
            raise NotAWeight("it is negative") if values[0].signs == NEGATIVE else _Doubt
        if any(values[place].constant is None for place in atom.settings if place < len(values)):
            return Trend(values[0].degree)
        try:
            is_array = bool(found.over or found.arguments[0].axes)
            return atom.build(replace(call, is_array=is_array), values)
        except SvmError as error:
            if not any(each.degree for each in values):
                return Trend()
            raise type(error)(
                error.message, error.span or node.span, error.label, error.help
            ) from None

    def _pieces(self, node: t.Conditional, frame: _Frame, call: Call) -> Trend:
        """It is judged here only if the pieces are written in the tested expression and numbers."""

        def varies(each: t.Node) -> bool:
            symbols = (named.symbol for named in walk(each) if isinstance(named, t.Named))
            return any(
                frame.values[s].degree if s in frame.values else not s.is_known for s in symbols
            )

        base = tested_side(node, varies)
        shape, leaves = formula(node, lambda each: alike(each, base) or not varies(each))
        if any(varies(each) and not alike(each, base) for each in leaves):
            return Trend(1)
        levels = [None if alike(each, base) else self.of(each, frame).constant for each in leaves]
        if levels.count(None) > 1:
            return Trend(1)
        from svmdsl.language.polynomials import convex_pieces

        found = convex_pieces(shape, [([level or 0.0], [float(level is None)]) for level in levels])
        if not (found.kinks.any() or found.pieces[:, 2].any()):
            return Trend(1)
        atom = Piecewise(found.knots, found.pieces, is_smooth=False)
        return call.each(atom, self.of(base, frame)).times(Trend.number(found.sign))
