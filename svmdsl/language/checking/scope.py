"""What each name means at a place in the model, and what to say when it means nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from svmdsl.errors import Edit, Span, SvmError
from svmdsl.language.checking.feature_space import single_entries
from svmdsl.language.checking.guesses import Guess, guess
from svmdsl.language.checking.limits import MAX_LOCALS
from svmdsl.language.tree import Constraint, Decision, Named, Symbol
from svmdsl.wording import closest


@dataclass(eq=False, repr=False)
class Undeclared(SvmError):
    """The error for a name that nothing above declares."""

    name: str = ""


@dataclass(frozen=True)
class Scope:
    """The names that may be used at one place in a model."""

    all_names: Mapping[str, Span]
    """Where each name in the whole model is declared, above this place or below it."""
    declared: dict[str, Symbol] = field(default_factory=dict)
    constraints: dict[str, Constraint] = field(default_factory=dict)
    local: Mapping[str, Symbol] = field(default_factory=dict)
    solved: Mapping[Symbol, Symbol] = field(default_factory=dict)
    """For each unknown of an earlier problem, the known symbol that now stands for it."""
    decision: Decision | None = None

    def get(self, name: str) -> Symbol | None:
        """Find the symbol that a name has here, if it has one."""
        symbol = self.local.get(name) or self.declared.get(name)
        return symbol and self.solved.get(symbol, symbol)

    @property
    def axes(self) -> list[str]:
        return [name for name, each in self.declared.items() if each.kind == "axis"]

    def is_axis(self, name: str) -> bool:
        return name in self.declared and self.declared[name].kind == "axis"

    def declare(self, symbol: Symbol) -> None:
        if other := self.declared.get(symbol.name):
            raise taken(other, symbol.span)
        self.declared[symbol.name] = symbol

    def with_locals(self, *nodes: Named) -> Scope:
        """Give the scope inside the loops or parameters that these nodes declare. A new name may
        hide any other, except that of an axis, an index or a parameter."""
        local = dict(self.local)
        for symbol in (each.symbol for each in nodes):
            if self.is_axis(symbol.name) or symbol.name in local:
                raise taken({**self.declared, **local}[symbol.name], symbol.span)
            if len(local) == MAX_LOCALS:
                message = f"more than {MAX_LOCALS} indices and parameters are in use here"
                raise SvmError(message, symbol.span, help="gather some of them into an array")
            local[symbol.name] = symbol
        return replace(self, local=local)

    def require_axis(self, name: str, span: Span) -> str:
        """Give the name back if it is an axis, and otherwise raise the error that says why not."""
        if self.is_axis(name):
            return name
        if (symbol := self.get(name)) and symbol.kind == "kernel":
            raise single_entries("this", name, span)
        label = f"the axes so far are {', '.join(self.axes)}" if self.axes else None
        if symbol:
            fix = f"use an axis, a length written as a number, or after `for` the range 1..{name}"
            raise SvmError(f"`{name}` is {symbol.title}, not an axis", span, label, fix)
        if name in self.all_names:
            raise self.undeclared(name, span)
        fix = f"an axis first appears in the brackets of data, as in data X[n, {name}]"
        edits: tuple[Edit, ...] = ()
        if self.axes and name in ("i", "j"):
            fix = f"name an axis here, such as {self.axes[0]}, and not an index"
        elif meant := closest(name, self.axes):
            fix = f"did you mean `{meant}`?"
            places = re.finditer(rf"\b{re.escape(name)}\b", span.text)
            edits = tuple(Edit(span.part(*each.span()), meant) for each in places)
        raise Undeclared(f"no data gives the axis `{name}`", span, label, fix, edits, name)

    def undeclared(self, name: str, span: Span, meant: Guess | None = None) -> SvmError:
        """Make the error for a name that has no symbol here. `meant` is advice that the caller
        already has."""
        if name in self.constraints:
            fix = f"after the solve, its multipliers are dual({name})"
            return SvmError(f"`{name}` is a constraint, not a value", span, help=fix)
        if name in self.all_names:
            place = self.all_names[name]
            if place.start <= span.start < place.end:
                fix = "a definition may use only earlier names; there is no recursion"
                return SvmError(f"`{name}` is used in its own definition", span, help=fix)
            fix = f"move its declaration, on line {place.line}, above this line"
            return Undeclared(f"`{name}` is used before it is declared", span, help=fix, name=name)
        fix, edits = meant or guess(name, span, {**self.declared, **self.local})
        return Undeclared(f"`{name}` is not declared", span, None, fix, edits, name)


def taken(first: Symbol, again: Span) -> SvmError:
    """Make the error for a name that is declared a second time."""
    message = f"`{first.name}` is already {first.title}, declared on line {first.span.line}"
    return SvmError(message, again, help="give one of them another name")
