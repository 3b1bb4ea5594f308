"""The natural logarithm."""

from __future__ import annotations

from svmdsl.atoms.atom import (
    Atom,
)


class Log(Atom):
    name, usage = "log", "log(e)"
    ufunc, symbol, undefined = "log", r"\log", "log needs a value above 0"


ATOM = Log()
