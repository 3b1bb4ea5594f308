"""-1, 0 or 1, as a known value is below, at or above 0."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.signs import Possible


class Sign(Atom):
    name, usage = "sign", "sign(e)"
    meaning = "-1, 0 or 1, element by element, on known values."
    ufunc = "sign"

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return arguments[0]


ATOM = Sign()
