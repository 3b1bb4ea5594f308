"""The hyperbolic tangent."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms.atom import (
    Atom,
)
from svmdsl.atoms.builders import Array
from svmdsl.atoms.signs import Possible


class Tanh(Atom):
    name, usage = "tanh", "tanh(e)"
    meaning = "The hyperbolic tangent, element by element."
    ufunc, symbol = "tanh", r"\tanh"
    monotonicity = ("increasing",)

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return arguments[0]

    def slopes(self, e: Array) -> tuple[Array, Array]:
        value = self.value(e)
        return 1 - value**2, 2 * value * (value**2 - 1)


ATOM = Tanh()
