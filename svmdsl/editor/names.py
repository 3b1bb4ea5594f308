"""What each written name stands for, in a text that may be half typed.

A name in a statement that was checked has the symbol that the checker gave it. In any other
statement, the tokens are read for what they seem to declare.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from svmdsl.diagnostics import Analysis
from svmdsl.errors import Span
from svmdsl.language import tree as t
from svmdsl.language.syntax.layout import Parsed
from svmdsl.language.walk import walk

_AXES = re.compile(r" *\[[^]\n]*\]")
_DECLARES = ("KIND", "_LET", "_KERNEL")


class GuessedSymbol(t.Symbol):
    """A symbol whose declaration could not be checked, so that its axes are not known."""


class Names:
    """The symbols of a text, and the places where each is written."""

    def __init__(self, analysis: Analysis) -> None:
        checked = {each.span: each for each in analysis.checked}
        unchecked = [each for each in analysis.parsed if each.span not in checked]
        self.declared = dict(analysis.symbols)
        rows = (each for each in analysis.checked if isinstance(each, t.Constraint))
        self.constraints = {each.name: each.symbol for each in rows if each.name}
        for symbol in filter(None, map(_seems_to_declare, unchecked)):
            home = self.constraints if symbol.kind == "constraint" else self.declared
            home.setdefault(symbol.name, symbol)
        self.places: dict[Span, t.Symbol] = {}
        """The symbol of each written name that has one, in the order of the text."""
        for each in analysis.parsed:
            statement = checked.get(each.span)
            found = self._resolved(each, statement) if statement else self._guessed(each)
            self.places |= {n.span: e for n, e in zip(each.names, found, strict=True) if e}

    def at(self, offset: int) -> Span | None:
        """Find the name that the cursor is in, or else the one that it is just after."""
        touched = [each for each in self.places if each.start <= offset <= each.end]
        return touched[-1] if touched else None

    def occurrences(self, offset: int) -> tuple[Span | None, list[Span]]:
        """Find where the name at the cursor is declared, and every place where it is written."""
        if (span := self.at(offset)) is None:
            return None, []
        symbol = self.places[span]
        uses = [place for place, each in self.places.items() if each is symbol]
        return next((e for e in uses if e.start >= symbol.span.start), symbol.span), uses

    def _resolved(self, parsed: Parsed, statement: t.Statement) -> list[t.Symbol | None]:
        """List the symbol that the checker found for each name in a statement."""
        starts = [each.span.start for each in parsed.names]
        # A name that no node claims is a declaration's own, or an axis, which nothing can hide.
        found = [self.declared.get(each.plain) for each in parsed.names]
        # In `decision(x[d], task)`, the parameter is a row's entry in the data of that name.
        entries = [each.symbol for each in getattr(statement, "further", ())]
        for node in (each for each in walk(statement) if each.span.text):
            first = bisect_left(starts, node.span.start)
            match node:
                case t.Dual(constraint):
                    found[first : first + 2] = None, self.constraints[constraint]
                case t.Domain(missing=True):
                    found[bisect_left(starts, node.span.end) - 1] = None
                case t.Rearranged("blocks"):
                    continue
                case t.Score() | t.Call(bars=False) | t.Reduce() | t.Rearranged():
                    found[first] = None
                case t.Named(symbol=symbol) if symbol.is_local or symbol.kind == "constraint":
                    found[first] = self.declared.get(symbol.name) if symbol in entries else symbol
        return found

    def _guessed(self, statement: Parsed) -> Iterator[t.Symbol | None]:
        """Yield the symbol that each name seems to have, in a statement that was not checked."""
        tokens, known = statement.tokens, self.declared | {e.name: e for e in locals_of(statement)}
        for place, token in enumerate(tokens):
            is_label = place == 0 and tokens[1:2] == [":"]
            is_dual = place > 1 and tokens[place - 2 : place] == ["dual", "("]
            if token.type == "NAME":
                yield (self.constraints if is_label or is_dual else known).get(token.plain)


def locals_of(statement: Parsed) -> Iterator[t.Symbol]:
    """Guess from a statement's tokens the indices and parameters that it brings in."""
    tokens, kinds = statement.tokens, statement.kinds
    in_head, in_axes, has_loops = kinds[0] in ("_LET", "_KERNEL", "_DECISION"), False, False
    for place, (before, kind) in enumerate(pairwise(kinds), 1):
        in_head = in_head and kind != "_EQUALS"
        in_axes = kind == "_LSQB" or (in_axes and kind != "_RSQB")
        has_loops = has_loops or kind == "_FOR" or (in_axes and tokens[0] == "var")
        if kind == "NAME" and before in ("_FOR", "_COMMA", "_LPAR", "_LSQB"):
            name, span = tokens[place].plain, tokens[place].span
            if in_head and not in_axes:
                end = _AXES.match(span.source.text, span.end)
                span = replace(span, end=end.end()) if end else span
                yield GuessedSymbol(name, "parameter", span)
            elif has_loops and kinds[place + 1 : place + 2] in (["_IN"], ["_EQUALS"]):
                yield GuessedSymbol(name, "index", span)


def _seems_to_declare(statement: Parsed) -> t.Symbol | None:
    """Guess from its first tokens what a statement that was not checked declares."""
    first, *rest = statement.tokens
    if first.type == "NAME" and rest[:1] == [":"]:
        return GuessedSymbol(first.plain, "constraint", statement.span)
    if first.type in _DECLARES and rest and rest[0].type == "NAME":
        kind = "function" if first == "let" and rest[1:2] == ["("] else str(first)
        return GuessedSymbol(rest[0].plain, kind, statement.span)
    return None
