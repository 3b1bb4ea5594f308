"""Pieces of LaTeX that know how tightly they bind."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

CASES, OR, AND, COMPARE, SUM, SIGN, ENTRYWISE, PRODUCT, POWER, SUBSCRIPT, CLOSED = range(11)


@dataclass(frozen=True)
class Typeset:
    """LaTeX text, and how tightly its outermost operator binds."""

    text: str
    binding: int = CLOSED
    is_open: bool = False
    """Whether the text ends in a sum or the like, which would take in a factor after it."""

    def within(self, at_least: int, closed: bool = False) -> Typeset:
        """Put the text in brackets if it binds less tightly than its place needs, or is open where
        it must be `closed`."""
        if self.binding >= at_least and not (closed and self.is_open):
            return self
        return Typeset(fenced(self.text))


@dataclass(frozen=True)
class Loops:
    """A reduction's loops and filter."""

    below: str
    """The loops and the filter together, to stand under one sign."""
    limits: Sequence[str]
    """The scripts of a sign for each loop."""
    count: str | None
    """How many entries there are, if they are whole axes."""


def applied(name: str, arguments: Sequence[Typeset]) -> Typeset:
    """Typeset a function's name with its arguments in brackets."""
    return Typeset(name + fenced(", ".join(each.within(SUM).text for each in arguments)), SUBSCRIPT)


def word(text: str) -> str:
    return rf"\mathrm{{{text}}}"


def fraction(above: str, below: str) -> Typeset:
    return Typeset(rf"\frac{{{above}}}{{{below}}}", POWER)


def fenced(text: str) -> str:
    """Put text in round brackets that are tall enough for it."""
    return rf"\left({text}\right)" if _is_tall(text) else f"({text})"


def bars(text: str, bar: str) -> str:
    """Put text between single (`vert`) or double (`Vert`) bars that are tall enough for it."""
    return rf"\left\l{bar} {text} \right\r{bar}" if _is_tall(text) else rf"\l{bar} {text} \r{bar}"


def _is_tall(text: str) -> bool:
    return bool(re.search(r"\\(sum|frac|begin|min_|max_|operatorname\*)", text))
