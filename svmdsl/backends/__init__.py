"""One solver a file. Importing this package imports no solver, and not Pyomo."""

from __future__ import annotations

from difflib import get_close_matches

from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.highs import Highs
from svmdsl.backends.piqp import Piqp
from svmdsl.backends.scip import Scip
from svmdsl.errors import SvmError

__all__ = ["Backend", "Settings", "available", "find"]

_BACKENDS: tuple[Backend, ...] = (Highs(), Clarabel(), Piqp(), Scip())


def available() -> tuple[Backend, ...]:
    """Every known backend, installed or not."""
    return _BACKENDS


def find(name: str) -> Backend:
    """The installed backend of that name, in any case."""
    known = {backend.name: backend for backend in available()}
    backend = known.get(name.lower())
    if backend is None:
        close = get_close_matches(name.lower(), known, n=1)
        guess = f"did you mean {close[0]}? " if close else ""
        raise SvmError(
            f"there is no solver named {name!r}", help=f"{guess}the solvers are: {', '.join(known)}"
        )
    if backend.version() is None:
        raise SvmError(f"the solver {backend.name} is not installed", help=backend.install)
    return backend
