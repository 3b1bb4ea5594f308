"""What each name means at a place in the model, and what to say when it means nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from svmdsl.atoms import FUNCTIONS
from svmdsl.errors import Span, SvmError
from svmdsl.language.feature_space import single_entries
from svmdsl.language.limits import MAX_LOCALS
from svmdsl.language.rearranging import USAGE
from svmdsl.language.syntax_errors import TRANSPOSE_HELP
from svmdsl.language.tree import Constraint, Decision, Symbol
from svmdsl.wording import closest

_OTHER_NAMES = {
    "dot": "write w @ x for an inner product",
    "transpose": TRANSPOSE_HELP,
    "T": TRANSPOSE_HELP,
    "len": "an axis's name is its length, as in sum(t) / n",
    "range": "write a range as 1..n",
    "square": "write e^2",
    "pow": "write e^2",
    "sum_squares": "write sum(e^2)",
    "Σ": "write sum(e for i in n)",
    "ln": "did you mean `log`?",
    "infinity": "did you mean `inf`?",
    "Inf": "did you mean `inf`?",
}


@dataclass(frozen=True)
class Scope:
    all_names: Mapping[str, Span]
    """Where each name in the whole model is declared, above this place or below it."""
    declared: dict[str, Symbol] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    local: Mapping[str, Symbol] = field(default_factory=dict)
    solved: Mapping[Symbol, Symbol] = field(default_factory=dict)
    """For each unknown of an earlier problem, the known symbol that now stands for it."""
    decision: Decision | None = None

    def get(self, name: str) -> Symbol | None:
        symbol = self.local.get(name) or self.declared.get(name)
        return symbol and self.solved.get(symbol, symbol)

    def is_axis(self, name: str) -> bool:
        return name in self.declared and self.declared[name].kind == "axis"

    def declare(self, symbol: Symbol) -> None:
        if other := self.declared.get(symbol.name):
            raise taken(other, symbol.span)
        self.declared[symbol.name] = symbol

    def with_local(self, symbol: Symbol) -> Scope:
        """The scope inside a loop or function. Its name may hide any but an axis or a local."""
        if (other := self.get(symbol.name)) and (other.is_local or other.kind == "axis"):
            raise taken(other, symbol.span)
        if len(self.local) == MAX_LOCALS:
            message = f"more than {MAX_LOCALS} indices and parameters are in use here"
            raise SvmError(message, symbol.span, help="gather some of them into an array")
        return replace(self, local={**self.local, symbol.name: symbol})

    def require_axis(self, name: str, span: Span) -> None:
        if self.is_axis(name):
            return
        if (symbol := self.get(name)) and symbol.kind == "kernel":
            raise single_entries("this", name, span)
        known = [each for each in self.declared if self.is_axis(each)]
        fix = f"an axis first appears in the brackets of data, as in data X[n, {name}]"
        if symbol := self.get(name):
            fix = f"use an axis ({', '.join(known)})" if known else "use an axis of the data"
            fix += f", a length written as a number, or after `for` a range such as 1..{name}"
            raise SvmError(f"`{name}` is {symbol.title}, not an axis", span, help=fix)
        if name in self.all_names:
            raise self.undeclared(name, span)
        if meant := closest(name, known):
            fix = f"did you mean `{meant}`?"
        label = f"the axes so far are {', '.join(known)}" if known else None
        raise SvmError(f"no data gives the axis `{name}`", span, label, fix)

    def undeclared(self, name: str, span: Span, fix: str | None = None) -> SvmError:
        if name in self.constraints:
            fix = f"after the solve, its multipliers are dual({name})"
            return SvmError(f"`{name}` is a constraint, not a value", span, help=fix)
        if name in self.all_names:
            place = self.all_names[name]
            if place.start <= span.start < place.end:
                fix = "a definition may use only earlier names; there is no recursion"
                return SvmError(f"`{name}` is used in its own definition", span, help=fix)
            fix = f"move its declaration, on line {place.line}, above this line"
            return SvmError(f"`{name}` is used before it is declared", span, help=fix)
        return SvmError(f"`{name}` is not declared", span, help=fix or self._guess(name))

    def _guess(self, name: str) -> str:
        if name.endswith("'") and self.get(name.rstrip("'")):
            return f"a prime is part of a name; {TRANSPOSE_HELP}"
        base, _, subscript = name.rpartition("_")
        if subscript and (symbol := self.get(base)) and symbol.axes:
            return f"for an entry of {base}, write {base}[{subscript}]"
        if name in _OTHER_NAMES:
            return _OTHER_NAMES[name]
        if meant := closest(name, [*FUNCTIONS, *USAGE, "dual", *self.declared, *self.local]):
            return f"did you mean `{meant}`?"
        return "declare it above with data, param, var or let"


def taken(first: Symbol, again: Span) -> SvmError:
    message = f"`{first.name}` is already {first.title}, declared on line {first.span.line}"
    return SvmError(message, again, help="give one of them another name")
