"""What must be known before the solve, and how far unknowns may be multiplied together."""

from __future__ import annotations

from collections.abc import Mapping

from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import quote
from svmdsl.language.functions import BUILTINS
from svmdsl.language.walk import children, literal

_Locals = Mapping[t.Symbol, int]
_CLASSES = "a model is linear, quadratic or made of norms; a let or decision may be anything"


class Degrees:
    """The degree of an expression in the unknowns: 0 if it is known, else 1 or 2.

    `abs`, `max` and `norm` keep their argument's degree. Lets and functions are judged only when
    they are used before the solve, since afterwards everything is known. Convexity depends on the
    data, and is left to the compiler.
    """

    def __init__(self) -> None:
        self._seen: dict[tuple[t.Symbol, tuple[int, ...]], int] = {}

    def check(self, statement: t.Statement) -> None:
        if isinstance(statement, t.Data | t.Param | t.Var):
            for part in children(statement):
                if isinstance(part, t.Domain):
                    for bound in children(part):
                        self._known(bound, {}, "a bound", "write it as a constraint instead")
                else:
                    self._known(part, {}, "a default", "name an expression in unknowns with let")
        elif isinstance(statement, t.Objective | t.Constraint):
            self.of(statement, {})

    def of(self, node: t.Node, local: _Locals) -> int:
        """`local` has the degrees of the enclosing function's arguments."""
        match node:
            case t.Name(symbol=symbol):
                return local[symbol] if symbol in local else self._defined(symbol, ())
            case t.Apply(_, arguments):
                return self._defined(node.symbol, tuple([self.of(e, local) for e in arguments]))
            case t.Dual():
                fix = "only let and decision may use it, or a let that is built on it"
                raise SvmError("a dual is known only after the solve", node.span, help=fix)
            case t.Binary(operator) if operator not in "+-":
                return self._product(node, local)
            case t.Call():
                return self._call(node, local)
            case t.Index(base, indices):
                for index in filter(None, indices):
                    self._known(index, local, "an index", "choose entries with a var in {0, 1}")
                return self.of(base, local)
            case t.Compare(_, left, right):
                fix = "use max, min or abs, or switch with a var in {0, 1}"
                self._known(left, local, "a condition", fix)
                self._known(right, local, "a condition", fix)
                return 0
            case t.Range():
                for end in children(node):
                    self._known(end, local, "the end of a range", "use a param or an axis")
                return 0
        return max([self.of(child, local) for child in children(node)], default=0)

    def _defined(self, symbol: t.Symbol, arguments: tuple[int, ...]) -> int:
        if symbol.body is None:
            return 0 if symbol.is_known else 1
        if (symbol, arguments) not in self._seen:
            local = dict(zip((each.symbol for each in symbol.parameters), arguments, strict=True))
            self._seen[symbol, arguments] = self.of(symbol.body, local)
        return self._seen[symbol, arguments]

    def _known(self, node: t.Node, local: _Locals, what: str, fix: str) -> None:
        if self.of(node, local):
            raise _not_known(node, what, fix)

    def _product(self, node: t.Binary, local: _Locals) -> int:
        left = self.of(node.left, local)
        if node.operator == "^":
            self._known(node.right, local, "an exponent", _CLASSES)
            return _power(node, left) if left else 0
        right = self.of(node.right, local)
        if node.operator != "/":
            return _at_most_quadratic(node, left + right)
        if left and right:
            fix = f"if {quote(node.right)} is positive, multiply through by it"
            raise SvmError("cannot divide an unknown by an unknown", node.span, help=fix)
        return 1 if right else left

    def _call(self, node: t.Call, local: _Locals) -> int:
        if node.function == "norm" and len(node.arguments) == 2:
            self._known(node.arguments[1], local, "a norm's order", "write 1, 2 or inf")
        degree = max([self.of(each, local) for each in node.arguments])
        if node.function == "sqrt" and degree == 2:
            return 1
        if degree and not BUILTINS[node.function].takes_unknowns:
            raise _not_known(node.arguments[0], f"the argument of `{node.function}`", _CLASSES)
        return degree


def _not_known(node: t.Node, what: str, fix: str) -> SvmError:
    message = f"{what} must be known before the solve"
    return SvmError(message, node.span, "this depends on an unknown", fix)


def _power(node: t.Binary, base: int) -> int:
    exponent = literal(node.right)
    if exponent is None or exponent == 0:
        return base
    if exponent == -1 or (exponent == 0.5 and base == 2):
        return 1
    if exponent < 0 or not exponent.is_integer():
        message = f"cannot raise an unknown to the power {exponent:g}"
        raise SvmError(message, node.span, help=_CLASSES)
    return _at_most_quadratic(node, base * exponent)


def _at_most_quadratic(node: t.Expr, degree: float) -> int:
    if degree > 2:
        message = (
            f"this has degree {degree:g} in the unknowns, and the most that can be solved is 2"
        )
        raise SvmError(message, node.span, help=_CLASSES)
    return int(degree)
