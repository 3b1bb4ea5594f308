"""Seeing an atom in a composition, however it is spelt.

`log(1 + exp(e))` is not convex by the rules for log and exp, and worked out as written it
overflows. Each such composition is regrouped into an equal expression that calls its atom.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

from svmdsl.atoms.sqrt import SQUARED_ROOT
from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.entries import entry
from svmdsl.language.spellings.double_sums import as_squared_norm
from svmdsl.language.uses import alike, is_known
from svmdsl.language.walk import literal, mapped, walk

_LOGS = {"log", "softplus"}
_CALLED: WeakKeyDictionary[t.Symbol, frozenset[str]] = WeakKeyDictionary()


def opened(node: t.Expr, given: Container[str] = ()) -> t.Expr:
    """What a let, a call of a user's function, or an entry of either stands for. The lets that are
    `given` have a value already, and perhaps not the data that it came from."""
    match node:
        case t.Name(name, symbol=symbol) if symbol.body and name not in given:
            return opened(symbol.body, given)
        case t.Apply(_, arguments, symbol=symbol) if symbol.body:
            values = zip((each.symbol for each in symbol.parameters), arguments, strict=True)
            return opened(_bound(symbol.body, dict(values)), given)
        case t.Index(base, indices) if not node.axes:
            whole, at = opened(base, given), tuple(filter(None, indices))
            if isinstance(whole, t.Call | t.Negate | t.Binary) and len(at) == len(whole.axes):
                return opened(entry(whole, at), given)
            if isinstance(whole, t.Comprehension) and not whole.body.axes:
                symbols = [loop.symbol for loop in whole.loops if isinstance(loop.over, str)]
                if len(symbols) == len(at):
                    return opened(_bound(whole.body, dict(zip(symbols, at, strict=True))), given)
    return node


def _bound(node: Any, values: Mapping[t.Symbol, t.Expr]) -> Any:
    if isinstance(node, t.Name):
        return values.get(node.symbol, node)
    return mapped(node, lambda child: _bound(child, values))


def called(node: t.Node) -> frozenset[str]:
    """The built-in functions in the node, and in its lets and functions."""
    found: set[str] = set()
    for each in walk(node):
        if isinstance(each, t.Call):
            found.add(each.function)
        elif isinstance(each, t.Named) and each.symbol.body:
            if each.symbol not in _CALLED:
                _CALLED[each.symbol] = called(each.symbol.body)
            found |= _CALLED[each.symbol]
    return frozenset(found)


def regrouped(node: t.Node, given: Container[str] = (), weigh: str = "log_weight") -> t.Expr | None:
    """An equal expression, provided that each weight of an exponential is known and not negative.
    It takes their logarithms with the function `weigh`, which can check that."""
    if isinstance(node, t.Reduce):
        return as_squared_norm(node)
    if isinstance(node, t.Call) and node.function == "log":
        return _Regrouping(given, weigh, node.span).logarithm(node.arguments[0])
    if isinstance(node, t.Binary) and node.operator in "+-" and called(node) & _LOGS:
        return _Regrouping(given, weigh, node.span).softplus(node)
    if isinstance(node, t.Binary) and literal(node.right) == 2 and node.operator == "^":
        root = opened(node.left, given) if "sqrt" in called(node) else None
        if isinstance(root, t.Call) and root.function == "sqrt":
            return replace(root, atom=SQUARED_ROOT, function=SQUARED_ROOT.name)
    if isinstance(node, t.Binary) and node.operator in ("*", "/", "@"):
        regrouping, functions = _Regrouping(given, weigh, node.span), called(node)
        return (
            (regrouping.entropy(node) if "log" in functions else None)
            or (regrouping.share(node) if "exp" in functions else None)
            or regrouping.square_over(node)
        )
    return None


@dataclass(frozen=True)
class _Regrouping:
    given: Container[str]
    weigh: str
    span: Span

    def logarithm(self, node: t.Expr) -> t.Expr | None:
        """The node's log, if it is built from exponentials by sums, products and quotients."""
        if "exp" not in called(node):
            return None
        match node := opened(node, self.given):
            case t.Call("exp", (inner,)):
                return inner
            case t.Binary("+"):
                terms = list(self._terms(node))
                if len(terms) == 2 and any(literal(each) == 1 for each in terms):
                    for each in terms:
                        if isinstance(each, t.Call) and each.function == "exp":
                            return self._call("softplus", *each.arguments)
                logs = self._logarithms(terms)
                return self._call("logsumexp", *logs) if logs else None
            case t.Binary("-", left, right) if literal(left) == 1:
                rest = self._complement(opened(right, self.given))
                return rest and self.logarithm(rest)
            case t.Binary("/", left, right) if literal(left) == 1:
                log = self.logarithm(right)
                return log and t.Negate(log, span=self.span, axes=log.axes)
            case t.Binary("*" | "/" as operator, left, right):
                logs = self._logarithms([left, right])
                return self._join("+" if operator == "*" else "-", *logs) if logs else None
            case t.Binary("@", left, right) if len(left.axes) == len(right.axes) == 1:
                return self.logarithm(t.Call("sum", (self._join("*", left, right),)))
            case t.Call("sum" | "mean" as function, (inner,)) if log := self.logarithm(inner):
                total = t.Call("logsumexp", (log,), span=self.span)
                ones = self._join("^", log, t.Number(0.0))
                count = t.Call("sum", (ones,), span=self.span)
                return total if function == "sum" else self._over(total, count)
            case t.Reduce("sum" | "mean" as function, body) if log := self.logarithm(body):
                whole = replace(node, function="logsumexp", body=log, span=self.span)
                ones_summed = replace(node, function="sum", body=t.Number(1.0), axes=())
                return whole if function == "sum" else self._over(whole, ones_summed)
        return None

    def _complement(self, share: t.Expr) -> t.Expr | None:
        """`1 - a / (a + b)` is `b / (a + b)`."""
        if not (isinstance(share, t.Binary) and share.operator == "/"):
            return None
        own = opened(share.left, self.given)
        terms = list(self._terms(share.right))
        rest = [each for each in terms if not alike(each, own)]
        if not rest or len(rest) != len(terms) - 1:
            return None
        return replace(share, left=reduce(lambda a, b: self._join("+", a, b), rest))

    def softplus(self, node: t.Binary) -> t.Expr | None:
        """`e + c * log(1 + exp(-e / c))` is `c * log(1 + exp(e / c))`, which has a known sign."""
        right = node.right if node.operator == "+" else t.Negate(node.right)
        for line, curve in ((node.left, right), (right, node.left)):
            above, below = self._factors(curve, signs=True)
            for log in (each for each in above if isinstance(each, t.Call)):
                found = self.logarithm(log.arguments[0]) if log.function == "log" else log
                if not (isinstance(found, t.Call) and found.function == "softplus"):
                    continue
                others, (inner,) = [each for each in above if each is not log], found.arguments
                turned = t.Negate(inner, span=inner.span, axes=inner.axes)
                if self._is_one(self._product([*others, turned], [*below, line])):
                    return self._product([*others, self._call("softplus", turned)], below)
        return None

    def _is_one(self, node: t.Expr) -> bool:
        """Whether all the factors of a quotient cancel."""
        above, below = self._factors(node, signs=True)
        numbers = [math.prod(filter(None, map(literal, each))) for each in (above, below)]
        above, below = ([e for e in each if not literal(e)] for each in (above, below))
        counts = (
            sum(alike(each, e) for e in above) - sum(alike(each, e) for e in below)
            for each in above + below
        )
        return numbers[0] == numbers[1] and not any(counts)

    def _over(self, log: t.Expr, count: t.Expr) -> t.Expr:
        return self._join("-", log, self._call("log", count))

    def _logarithms(self, parts: Sequence[t.Expr]) -> list[t.Expr]:
        logs = [self.logarithm(each) for each in parts]
        if not any(logs):
            return []
        return [log or self._call(self.weigh, each) for log, each in zip(logs, parts, strict=True)]

    def share(self, node: t.Binary) -> t.Expr | None:
        """A quotient by a sum of exponentials, as in `1 / (1 + exp(-e))`."""
        if node.operator != "/" or not (below := self.logarithm(node.right)):
            return None
        if above := self.logarithm(node.left):
            return self._call("exp", self._join("-", above, below))
        falling = t.Negate(below, span=self.span, axes=below.axes)
        return self._join("*", node.left, self._call("exp", falling))

    def entropy(self, node: t.Binary) -> t.Expr | None:
        """A product with the factors e and `log(e)`, or `log(e / f)`."""
        if node.operator == "@":
            if not len(node.left.axes) == len(node.right.axes) == 1:
                return None
            found = self.entropy(self._join("*", node.left, node.right))
            return found and t.Call("sum", (found,), span=self.span)
        above, below = self._factors(node, signs=True)
        for place, factor in enumerate(above):
            others = above[:place] + above[place + 1 :]
            match factor:
                case t.Call("log", (inner,)) if factors := self._with_log(inner, others):
                    return self._product(factors, below)
                case t.Binary("+" | "-" as operator, left, right) if "log" in called(factor):
                    sides = [self._product([*others, each], below) for each in (left, right)]
                    if others and any(regrouped(each, self.given) for each in sides):
                        return self._join(operator, *sides)
        return None

    def _with_log(self, inner: t.Expr, others: list[t.Expr]) -> list[t.Expr] | None:
        above, below = self._factors(inner, signs=False)
        for mine in sorted((each for each in above if literal(each) is None), key=is_known):
            place = next((at for at, each in enumerate(others) if alike(each, mine)), None)
            rest = [each for each in above if each is not mine]
            if place is not None and all(map(is_known, rest)):
                divisor = [self._product(below, rest)] if below or rest else []
                return [
                    *others[:place],
                    self._call("entropy", mine, *divisor),
                    *others[place + 1 :],
                ]
        return None

    def square_over(self, node: t.Binary) -> t.Expr | None:
        """`1 / u * e^2` is `e^2 / u`."""
        if node.operator != "*" or is_known(node.left) or is_known(node.right):
            return None
        above, below = self._factors(node, signs=True)
        is_square = (
            isinstance(e, t.Binary) and e.operator == "^" for e in above if not is_known(e)
        )
        return (
            self._product(above, below)
            if any(is_square) and not all(map(is_known, below))
            else None
        )

    def _terms(self, node: t.Expr) -> Iterator[t.Expr]:
        found = opened(node, self.given) if "exp" in called(node) else node
        if isinstance(found, t.Binary) and found.operator == "+" and "exp" in called(found):
            yield from (*self._terms(found.left), *self._terms(found.right))
        else:
            yield found

    def _factors(self, node: t.Expr, signs: bool) -> tuple[list[t.Expr], list[t.Expr]]:
        """The factors above the line and below it. With `signs`, a minus sign is a factor."""
        match node := opened(node, self.given):
            case t.Binary("*" | "/" as operator, left, right):
                first, second = self._factors(left, signs), self._factors(right, signs)
                second = second if operator == "*" else second[::-1]
                return first[0] + second[0], first[1] + second[1]
            case t.Negate(operand) if signs:
                above, below = self._factors(operand, signs)
                return [t.Number(-1.0, span=self.span), *above], below
        return [node], []

    def _product(self, above: Sequence[t.Expr], below: Sequence[t.Expr]) -> t.Expr:
        def multiplied(factors: Sequence[t.Expr]) -> t.Expr:
            return reduce(lambda a, b: self._join("*", a, b), factors or [t.Number(1.0)])

        return self._join("/", multiplied(above), multiplied(below)) if below else multiplied(above)

    def _join(self, operator: str, left: t.Expr, right: t.Expr) -> t.Binary:
        return t.Binary(operator, left, right, span=self.span, axes=left.axes or right.axes)

    def _call(self, function: str, *arguments: t.Expr) -> t.Call:
        axes = max((each.axes for each in arguments), key=len)
        return t.Call(function, arguments, span=self.span, axes=axes)
