"""Seeing an atom in a composition, however it is spelt.

`log(1 + exp(e))` is not convex by the rules for log and exp, and worked out as written it
overflows. Each such composition is regrouped into an equal expression that calls its atom.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from weakref import WeakKeyDictionary

from svmdsl.atoms.sqrt import SQUARED_ROOT
from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.entries import entry
from svmdsl.language.spellings.double_sums import as_squared_norm
from svmdsl.language.uses import alike, inlined, is_known, substituted
from svmdsl.language.walk import children, literal

_LOGS = {"log", "softplus"}
_CALLED: WeakKeyDictionary[t.Symbol, frozenset[str]] = WeakKeyDictionary()


def opened(node: t.Expr, given: Container[str] = ()) -> t.Expr:
    """Give what a let, a call of a user's function, or an entry of either stands for. A let that is
    `given` has a value already, and perhaps not the data that it came from."""
    match node:
        case t.Name(name, symbol=symbol) if symbol.body and name not in given:
            return opened(symbol.body, given)
        case t.Apply() if node.symbol.body:
            return opened(inlined(node), given)
        case t.Index(base, indices) if not node.axes:
            whole, at = opened(base, given), tuple(filter(None, indices))
            if isinstance(whole, t.Call | t.Negate | t.Binary) and len(at) == len(whole.axes):
                return opened(entry(whole, at), given)
            if isinstance(whole, t.Comprehension) and not whole.body.axes:
                symbols = [loop.symbol for loop in whole.loops if isinstance(loop.over, str)]
                if len(symbols) == len(at):
                    values = dict(zip(symbols, at, strict=True))
                    return opened(substituted(whole.body, values), given)
    return node


def called(node: t.Node) -> frozenset[str]:
    """Name the built-in functions in the node, and in its lets and functions."""
    found = frozenset([node.function] if isinstance(node, t.Call) else ())
    if isinstance(node, t.Named) and node.symbol.body:
        if node.symbol not in _CALLED:
            _CALLED[node.symbol] = called(node.symbol.body)
        found = _CALLED[node.symbol]
    return found.union(*map(called, children(node)))


def regrouped(node: t.Node, given: Container[str] = (), weigh: str = "log_weight") -> t.Expr | None:
    """Give an expression that calls the atom which the node spells, or None if it spells none.

    The two are equal if each weight of an exponential is known and not negative. The new one
    takes their logarithms with the function `weigh`, which can check that."""
    regrouping = _Regrouping(given, weigh, node.span)
    match node:
        case t.Reduce():
            return as_squared_norm(node)
        case t.Call("log", (inner,)):
            return regrouping.log_determinant(inner) or regrouping.logarithm(inner)
        case t.Binary("+" | "-") if called(node) & _LOGS:
            return regrouping.softplus(node)
        case t.Binary("^", base, exponent) if literal(exponent) == 2 and "sqrt" in called(base):
            if isinstance(root := opened(base, given), t.Call) and root.function == "sqrt":
                return replace(root, atom=SQUARED_ROOT, function=SQUARED_ROOT.name)
        case t.Binary("*" | "/" | "@"):
            found = regrouping.entropy(node) if "log" in called(node) else None
            return found or regrouping.share(node) or regrouping.square_over(node)
    return None


@dataclass
class _Regrouping:
    """The rules of `regrouped`, with its arguments. Each new node gets the place `span`."""

    given: Container[str]
    weigh: str
    span: Span

    def logarithm(self, node: t.Expr) -> t.Expr | None:
        """Give the node's log, if it is built from exponentials by sums, products and quotients."""
        if "exp" not in called(node):
            return None
        match node := opened(node, self.given):
            case t.Call("exp", (inner,)):
                return inner
            case t.Binary("+"):
                terms = self._terms(node)
                match sorted(terms, key=lambda each: literal(each) == 1):
                    case [t.Call("exp", (inner,)), one] if literal(one) == 1:
                        return self._call("softplus", inner)
                logs = self._logarithms(terms)
                return self._call("logsumexp", *logs) if logs else None
            case t.Binary("-", left, right) if literal(left) == 1:
                rest = self._complement(opened(right, self.given))
                return rest and self.logarithm(rest)
            case t.Binary("/", left, right) if literal(left) == 1:
                return (log := self.logarithm(right)) and self._negated(log)
            case t.Binary("*" | "/" as operator, left, right):
                logs = self._logarithms([left, right])
                return self._join("+" if operator == "*" else "-", *logs) if logs else None
            case t.Binary("@", left, right) if len(left.axes) == len(right.axes) == 1:
                return self.logarithm(t.Call("sum", (self._join("*", left, right),)))
            case t.Call("sum" | "mean" as function, (inner,)) if log := self.logarithm(inner):
                total = t.Call("logsumexp", (log,), span=self.span)
                count = t.Call("sum", (self._join("^", log, t.Number(0.0)),), span=self.span)
                return total if function == "sum" else self._over(total, count)
            case t.Reduce("sum" | "mean" as function, body) if log := self.logarithm(body):
                whole = replace(node, function="logsumexp", body=log, span=self.span)
                ones_summed = replace(node, function="sum", body=t.Number(1.0), axes=())
                return whole if function == "sum" else self._over(whole, ones_summed)
        return None

    def log_determinant(self, node: t.Expr) -> t.Expr | None:
        """Give the node's log, if it is a determinant."""
        match "det" in called(node) and opened(node, self.given):
            case t.Call("det", (matrix,)):
                return t.Call("log_det", (matrix,), span=self.span)
        return None

    def _complement(self, share: t.Expr) -> t.Expr | None:
        """Write `b / (a + b)`, which is 1 less the share `a / (a + b)`."""
        if not (isinstance(share, t.Binary) and share.operator == "/"):
            return None
        own = opened(share.left, self.given)
        terms = self._terms(share.right)
        rest = [each for each in terms if not alike(each, own)]
        if not rest or len(rest) != len(terms) - 1:
            return None
        return replace(share, left=reduce(partial(self._join, "+"), rest))

    def softplus(self, node: t.Binary) -> t.Expr | None:
        """Write `e + c * log(1 + exp(-e / c))` as `c * log(1 + exp(e / c))`, whose sign is
        known."""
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
        """Say whether all the factors of a quotient cancel."""
        above, below = self._factors(node, signs=True)
        numbers = [math.prod(filter(None, map(literal, each))) for each in (above, below)]
        above, below = ([e for e in each if not literal(e)] for each in (above, below))
        counts = [[sum(alike(a, b) for b in own) for a in above + below] for own in (above, below)]
        return numbers[0] == numbers[1] and counts[0] == counts[1]

    def _over(self, log: t.Expr, count: t.Expr) -> t.Expr:
        """Write the log of a mean, from the log of the sum and the count."""
        return self._join("-", log, self._call("log", count))

    def _logarithms(self, parts: Sequence[t.Expr]) -> list[t.Expr]:
        """List the log of each part, or nothing if no part is built from exponentials."""
        logs = [self.logarithm(each) for each in parts]
        if not any(logs):
            return []
        return [log or self._call(self.weigh, each) for log, each in zip(logs, parts, strict=True)]

    def share(self, node: t.Binary) -> t.Expr | None:
        """Regroup a quotient by a sum of exponentials, as in `1 / (1 + exp(-e))`."""
        if node.operator != "/" or not (below := self.logarithm(node.right)):
            return None
        if above := self.logarithm(node.left):
            return self._call("exp", self._join("-", above, below))
        return self._join("*", node.left, self._call("exp", self._negated(below)))

    def entropy(self, node: t.Binary) -> t.Expr | None:
        """Regroup a product with the factors e and `log(e)`, or `log(e / f)`."""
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
        """List the factors of `log(inner)` times the others, with one of those and the log joined
        into an entropy. Return None if no other factor is a factor of `inner`."""
        above, below = self._factors(inner, signs=False)
        for mine in sorted((each for each in above if literal(each) is None), key=is_known):
            place = next((at for at, each in enumerate(others) if alike(each, mine)), None)
            rest = [each for each in above if each is not mine]
            if place is not None and all(map(is_known, rest)):
                divisor = [self._product(below, rest)] if below or rest else []
                entropy = self._call("entropy", mine, *divisor)
                return [*others[:place], entropy, *others[place + 1 :]]
        return None

    def square_over(self, node: t.Binary) -> t.Expr | None:
        """Write `1 / u * e^2` as `e^2 / u`, which is convex."""
        if node.operator != "*" or is_known(node.left) or is_known(node.right):
            return None
        above, below = self._factors(node, signs=True)
        unknown = (each for each in above if not is_known(each))
        is_square = any(isinstance(each, t.Binary) and each.operator == "^" for each in unknown)
        return self._product(above, below) if is_square and not all(map(is_known, below)) else None

    def _terms(self, node: t.Expr) -> list[t.Expr]:
        """List the terms of a sum. A part with no exponential in it stays one term."""
        found = opened(node, self.given) if "exp" in called(node) else node
        if isinstance(found, t.Binary) and found.operator == "+" and "exp" in called(found):
            return self._terms(found.left) + self._terms(found.right)
        return [found]

    def _factors(self, node: t.Expr, signs: bool) -> tuple[list[t.Expr], list[t.Expr]]:
        """List the factors above the line and below it. With `signs`, a minus sign is one."""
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
        top = reduce(partial(self._join, "*"), above or [t.Number(1.0)])
        return self._join("/", top, self._product(below, [])) if below else top

    def _join(self, operator: str, left: t.Expr, right: t.Expr) -> t.Binary:
        return t.Binary(operator, left, right, span=self.span, axes=left.axes or right.axes)

    def _negated(self, node: t.Expr) -> t.Expr:
        return t.Negate(node, span=self.span, axes=node.axes)

    def _call(self, function: str, *arguments: t.Expr) -> t.Call:
        axes = max((each.axes for each in arguments), key=len)
        return t.Call(function, arguments, span=self.span, axes=axes)
