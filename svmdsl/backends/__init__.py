"""The solvers, one to a file. Importing this package imports no solver, and not Pyomo."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from importlib import metadata

from svmdsl import interrupts
from svmdsl.backends import base, pyomo_profiles
from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import LP, MILP, MIQP, MISOCP, NLP, QP, SDP, SOCP, Backend, Settings
from svmdsl.backends.branch import Branch
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.external import Claim, Request, cause
from svmdsl.backends.highs import Highs
from svmdsl.backends.methods import Descent, Newton, Proximal, Smo
from svmdsl.backends.piqp import Piqp
from svmdsl.backends.pyomo_any import PREFIX
from svmdsl.backends.schur import Schur
from svmdsl.backends.scip import Scip
from svmdsl.backends.scs import Scs
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.errors import SvmError
from svmdsl.wording import closest

__all__ = ["Backend", "Settings", "Shape", "Suitability", "available", "find", "ranked"]
__all__ += ["ArraySolver", "Claim", "Request", "StandardForm"]
__all__ += ["LP", "MILP", "MIQP", "MISOCP", "NLP", "QP", "SDP", "SOCP"]

GROUP = "svmdsl.backends"
"""The group of entry points in which a plug-in names its solver."""

_CLASSES = Highs, Schur, Clarabel, Piqp, Scs, Scip, Newton, Proximal, Descent, Smo, Branch
_BACKENDS: dict[str, Backend] = {each.name: each() for each in _CLASSES}


def available() -> tuple[Backend, ...]:
    """Return our solvers and the plug-ins, installed or not, and then the common Pyomo solvers that
    are installed."""
    return (*_BACKENDS.values(), *_plugins().values(), *pyomo_profiles.present())


def ranked(shape: Shape) -> list[tuple[Backend, Suitability]]:
    """Return the installed backends that `auto` may use on a problem, the best suited first."""
    ready = []
    for each in (*_BACKENDS.values(), *_plugins().values()):
        with suppress(Exception):  # A plug-in that cannot judge is used only when it is asked for.
            suits = each.suitability(shape) if each.takes(shape.features) else None
            if suits and min(suits.score, suits.patience) > 0 and each.version():
                ready.append((each, suits))
    return sorted(ready, key=lambda pair: -pair[1].score)


def find(name: str) -> Backend:
    """Return the installed backend of that name, in any case."""
    wanted = name.lower()
    backend: Backend | None = _BACKENDS.get(wanted)
    if wanted.startswith(PREFIX):
        backend = pyomo_profiles.find(wanted.removeprefix(PREFIX))
    if not (backend := backend or _plugins().get(wanted)):
        close = closest(wanted, [*_BACKENDS, *_plugins()])
        if not close and (close := closest(wanted, pyomo_profiles.PROFILES)):
            close = PREFIX + close
        guess = f"did you mean {close}? " if close else ""
        help = f"{guess}the solvers are: {', '.join(each.name for each in available())}"
        raise SvmError(f"there is no solver named {name!r}", help=help)
    if backend.version() is None:
        raise SvmError(f"the solver {backend.name} is not installed", help=backend.install)
    return backend


@cache
def _plugins() -> dict[str, Backend]:
    """Return the solvers that other packages add, each under the name of its entry point, unless
    that name is one of ours."""
    try:
        entries = {entry.name.lower(): entry for entry in metadata.entry_points(group=GROUP)}
    except (TypeError, ValueError):  # Some package's list of entry points cannot be read.
        return {}
    names = sorted(entries.keys() - {"auto", *_BACKENDS})
    with interrupts.held():  # so that a signal is not taken for a plug-in's call of `exit`
        return {name: _loaded(name, entries[name]) for name in names}


def _loaded(name: str, entry: metadata.EntryPoint) -> Backend:
    """Return the plug-in's solver, or an entry that says why it cannot be used."""
    try:
        solver = entry.load()()
        if not isinstance(solver, ArraySolver):
            raise TypeError("it is not a subclass of svmdsl.backends.ArraySolver")
        solver.name, solver.title = name, getattr(solver, "title", name)
        if not all(isinstance(each, frozenset) for each in solver.classes):
            raise TypeError("its classes should be a tuple such as (svmdsl.backends.QP,)")
        solver.version()
    except (Exception, SystemExit) as error:
        return base.Unavailable(name, (), f"its plug-in, {entry.value}, is broken: {cause(error)}")
    return solver
