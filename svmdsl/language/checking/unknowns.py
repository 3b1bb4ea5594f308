"""What must be known before the solve, and how far unknowns may be multiplied together."""

from collections.abc import Mapping
from functools import cache

from svmdsl.atoms.atom import CLASSES, Argument, not_known
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import quote
from svmdsl.language.spellings.applications import Application, application
from svmdsl.language.walk import children, literal

_Locals = Mapping[t.Symbol, int]
_OF_KNOWN_PARTS = {
    t.Compare: ("a condition", "use max, min or abs, or switch with a var in {0, 1}"),
    t.Range: ("the end of a range", "use a param or an axis"),
    t.Mapped: ("a point that a kernel maps", "map rows of data"),
    t.Domain: ("a bound", "write it as a constraint instead"),
}
"""For each kind of node whose parts must be known, what such a part is called, and the advice."""


class Degrees:
    """The degree of an expression in the unknowns: 0 if it is known, else 1 or 2.

    `abs`, `max` and `norm` keep their argument's degree. Lets and functions are judged only when
    they are used before the solve, since afterwards everything is known. Convexity is left to
    the diagnostics and the compiler.
    """

    def __init__(self) -> None:
        self._of_symbol = cache(self._measure)

    def check(self, statement: t.Statement) -> None:
        """Refuse a statement that needs an unknown too early, or has a degree above 2."""
        if isinstance(statement, t.Objective | t.Constraint | t.Var):
            self.of(statement, {})
        elif isinstance(statement, t.Data | t.Param):
            for part in children(statement):
                self._known(part, {}, "a default", "name an expression in unknowns with let")

    def of(self, node: t.Node, local: _Locals) -> int:
        """Find a node's degree. `local` has the degrees of the enclosing function's arguments."""
        if found := application(node):
            return self._applied(found, node, local)
        match node:
            case t.Name(symbol=symbol):
                return local[symbol] if symbol in local else self._of_symbol(symbol)
            case t.Apply(_, arguments):
                return self._of_symbol(node.symbol, *[self.of(e, local) for e in arguments])
            case t.Dual() if not node.symbol.is_known:
                fix = "only let and decision may use it, or a let that is built on it"
                raise SvmError("a dual is known only after the solve", node.span, help=fix)
            case t.Binary("*" | "@", left, right):
                return min(self.of(left, local) + self.of(right, local), 2)
            case t.Conditional(then, test, otherwise) if self._tests_unknown(test, local):
                self.of(then, local), self.of(otherwise, local)
                return 1
            case t.Index(base, indices):
                for index in filter(None, indices):
                    self._known(index, local, "an index", "choose entries with a var in {0, 1}")
                return self.of(base, local)
            case t.Compare() | t.Range() | t.Domain() | t.Mapped():
                for part in children(node):
                    self._known(part, local, *_OF_KNOWN_PARTS[type(node)])
                return 0
        return max([self.of(child, local) for child in children(node)], default=0)

    def _tests_unknown(self, test: t.Node, local: _Locals) -> bool:
        if isinstance(test, t.Logical | t.Not):
            return any(self._tests_unknown(each, local) for each in children(test))
        return isinstance(test, t.Compare) and any(self.of(each, local) for each in children(test))

    def _measure(self, symbol: t.Symbol, *arguments: int) -> int:
        """Find the degree of a declared name, or of a call whose arguments have these degrees."""
        if symbol.body is None:
            return 0 if symbol.is_known else 1
        return self.of(symbol.body, symbol.bound(arguments))

    def _known(self, node: t.Node, local: _Locals, what: str, fix: str) -> None:
        if self.of(node, local):
            raise not_known(what, node.span, fix)

    def _applied(self, found: Application, node: t.Node, local: _Locals) -> int:
        """Find the degree of an atom's value, as the atom gives it from those of its arguments."""
        atom, arguments = found.atom, []
        for part in children(found.over)[1:] if found.over else ():  # Its loops and its filter.
            self.of(part, local)
        for place, each in enumerate(found.arguments):
            if setting := atom.settings.get(place):
                fix = "write a number or a param" if setting.rule else CLASSES
                self._known(each, local, setting.what, fix)
            degree = 0 if setting else self.of(each, local)
            if degree and not (atom.curvature or atom.way(place)):
                raise not_known(f"the argument of `{atom.name}`", each.span)
            arguments.append(Argument(degree, literal(each), quote(each), each.span))
        return atom.degree(arguments, node.span) if any(each.degree for each in arguments) else 0
