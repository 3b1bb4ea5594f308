"""The square root of a known value, or of a sum of squares, which is a norm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from svmdsl.atoms import typeset
from svmdsl.atoms.atom import (
    Argument,
    Atom,
    not_known,
)
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.signs import Possible
from svmdsl.atoms.typeset import Typeset
from svmdsl.errors import Span


class Sqrt(Atom):
    name, usage = "sqrt", "sqrt(e)"
    curvature = "concave"
    ufunc, undefined = "sqrt", "sqrt needs a value of at least 0"

    def degree(self, arguments: Sequence[Argument], span: Span) -> int:
        if arguments[0].degree != 2:
            raise not_known("the argument of `sqrt`", arguments[0].span)
        return 1

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return NORM.sign(arguments)

    def root_of(self, settings: Sequence[float | None]) -> Literal["argument"]:
        return "argument"

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        (value,) = arguments
        return builder.root(NORM, value) if value.degree else builder.each(self, value)

    def latex(self, arguments: Sequence[Typeset], rank: int) -> Typeset:
        return Typeset(rf"\sqrt{{{arguments[0].text}}}", typeset.POWER)


ATOM = SQRT = Sqrt()
