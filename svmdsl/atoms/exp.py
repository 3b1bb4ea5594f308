"""The exponential."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms import signs
from svmdsl.atoms.atom import (
    Atom,
)
from svmdsl.atoms.signs import Possible


class Exp(Atom):
    name, usage = "exp", "exp(e)"
    ufunc, symbol = "exp", r"\exp"

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.POSITIVE


ATOM = Exp()
