"""The hyperbolic tangent."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms.atom import (
    Atom,
)
from svmdsl.atoms.signs import Possible


class Tanh(Atom):
    name, usage = "tanh", "tanh(e)"
    ufunc, symbol = "tanh", r"\tanh"

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return arguments[0]


ATOM = Tanh()
