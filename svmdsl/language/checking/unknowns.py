"""What must be known before the solve, and how far unknowns may be multiplied together."""

from collections.abc import Mapping

from svmdsl.atoms.atom import CLASSES, Argument, at_most_quadratic, not_known
from svmdsl.errors import SvmError
from svmdsl.language import tree as t
from svmdsl.language.axes import quote
from svmdsl.language.spellings.applications import Application, application
from svmdsl.language.spellings.compositions import regrouped
from svmdsl.language.walk import children, literal

_Locals = Mapping[t.Symbol, int]


class Degrees:
    """The degree of an expression in the unknowns: 0 if it is known, else 1 or 2.

    `abs`, `max` and `norm` keep their argument's degree. Lets and functions are judged only when
    they are used before the solve, since afterwards everything is known. Convexity is left to
    the diagnostics and the compiler.
    """

    def __init__(self) -> None:
        self._seen: dict[tuple[t.Symbol, tuple[int, ...]], int] = {}

    def check(self, statement: t.Statement) -> None:
        if isinstance(statement, t.Data | t.Param | t.Var):
            for part in children(statement):
                if isinstance(part, t.Domain):
                    for bound in children(part):
                        self._known(bound, {}, "a bound", "write it as a constraint instead")
                elif isinstance(statement, t.Var):
                    self.of(part, {})
                else:
                    self._known(part, {}, "a default", "name an expression in unknowns with let")
        elif isinstance(statement, t.Objective | t.Constraint):
            self.of(statement, {})

    def of(self, node: t.Node, local: _Locals) -> int:
        """`local` has the degrees of the enclosing function's arguments."""
        if found := application(node):
            return self._applied(found, node, local)
        match node:
            case t.Name(symbol=symbol):
                return local[symbol] if symbol in local else self._defined(symbol, ())
            case t.Apply(_, arguments):
                return self._defined(node.symbol, tuple([self.of(e, local) for e in arguments]))
            case t.Mapped(name, argument):
                self._known(argument, local, f"the argument of `{name}`", "map rows of data")
                return 0
            case t.Dual() if not node.symbol.is_known:
                fix = "only let and decision may use it, or a let that is built on it"
                raise SvmError("a dual is known only after the solve", node.span, help=fix)
            case t.Binary("*" | "@", left, right):
                degree = self.of(left, local) + self.of(right, local)
                if degree > 2 and (meant := regrouped(node, weigh="log")):
                    return self.of(meant, local)
                return at_most_quadratic(degree, node.span)
            case t.Conditional(then, test, otherwise) if self._tests_unknown(test, local):
                self.of(then, local), self.of(otherwise, local)
                return 1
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

    def _tests_unknown(self, test: t.Node, local: _Locals) -> bool:
        if isinstance(test, t.Logical | t.Not):
            return any(self._tests_unknown(each, local) for each in children(test))
        return isinstance(test, t.Compare) and any(self.of(each, local) for each in children(test))

    def _defined(self, symbol: t.Symbol, arguments: tuple[int, ...]) -> int:
        if symbol.body is None:
            return 0 if symbol.is_known else 1
        if (symbol, arguments) not in self._seen:
            local = dict(zip((each.symbol for each in symbol.parameters), arguments, strict=True))
            self._seen[symbol, arguments] = self.of(symbol.body, local)
        return self._seen[symbol, arguments]

    def _known(self, node: t.Node, local: _Locals, what: str, fix: str) -> None:
        if self.of(node, local):
            raise not_known(what, node.span, fix)

    def _applied(self, found: Application, node: t.Node, local: _Locals) -> int:
        atom, arguments = found.atom, []
        for part in (*found.over.loops, found.over.condition) if found.over else ():
            if part:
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
