"""The solvers, one to a file. Importing this package imports no solver, and not Pyomo."""

from __future__ import annotations

from contextlib import suppress

from svmdsl.backends import plugins, pyomo_any
from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import LP, MILP, MIQP, MISOCP, NLP, QP, SDP, SOCP, Backend, Settings
from svmdsl.backends.branch import Branch
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.highs import Highs
from svmdsl.backends.methods import Descent, Newton, Proximal, Smo
from svmdsl.backends.piqp import Piqp
from svmdsl.backends.pyomo_profiles import PROFILES
from svmdsl.backends.schur import Schur
from svmdsl.backends.scip import Scip
from svmdsl.backends.scs import Scs
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.errors import SvmError
from svmdsl.wording import closest

__all__ = ["Backend", "Settings", "Shape", "Suitability", "available", "find", "ranked"]
__all__ += ["ArraySolver", "Claim", "Request", "StandardForm"]
__all__ += ["LP", "MILP", "MIQP", "MISOCP", "NLP", "QP", "SDP", "SOCP"]

_CLASSES = Highs, Schur, Clarabel, Piqp, Scs, Scip, Newton, Proximal, Descent, Smo, Branch
_BACKENDS: dict[str, Backend] = {each.name: each() for each in _CLASSES}


def available() -> tuple[Backend, ...]:
    """Return our solvers and the plug-ins, installed or not, and then the common Pyomo solvers that
    are installed."""
    return (*_BACKENDS.values(), *_plugins().values(), *pyomo_any.present())


def ranked(shape: Shape) -> list[tuple[Backend, Suitability]]:
    """Return the installed backends that `auto` may use on a problem, the best suited first."""

    def judged(each: Backend) -> list[tuple[Backend, Suitability]]:
        if not each.takes(shape.features):
            return []
        suits = each.suitability(shape)
        return [(each, suits)] if min(suits.score, suits.patience) > 0 and each.version() else []

    ready = [pair for each in _BACKENDS.values() for pair in judged(each)]
    for each in _plugins().values():
        with suppress(Exception):  # One that cannot judge is used only when it is asked for.
            ready += judged(each)
    return sorted(ready, key=lambda pair: -pair[1].score)


def find(name: str) -> Backend:
    """Return the installed backend of that name, in any case."""
    wanted = name.lower()
    backend: Backend | None
    if wanted.startswith(pyomo_any.PREFIX):
        backend = pyomo_any.find(wanted.removeprefix(pyomo_any.PREFIX))
    else:
        backend = _BACKENDS.get(wanted) or _plugins().get(wanted)
    if backend is None:
        close = closest(wanted, [*_BACKENDS, *_plugins()])
        if not close and (close := closest(wanted, PROFILES)):
            close = pyomo_any.PREFIX + close
        guess = f"did you mean {close}? " if close else ""
        help = f"{guess}the solvers are: {', '.join(each.name for each in available())}"
        raise SvmError(f"there is no solver named {name!r}", help=help)
    if backend.version() is None:
        raise SvmError(f"the solver {backend.name} is not installed", help=backend.install)
    return backend


def _plugins() -> dict[str, Backend]:
    return plugins.installed(frozenset({"auto", *_BACKENDS}))
