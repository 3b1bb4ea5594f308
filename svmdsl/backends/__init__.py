"""One solver a file. Importing this package imports no solver, and not Pyomo."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches

from svmdsl.backends import pyomo_any
from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.clarabel import Clarabel
from svmdsl.backends.highs import Highs
from svmdsl.backends.piqp import Piqp
from svmdsl.backends.pyomo_profiles import PROFILES
from svmdsl.backends.schur import Schur
from svmdsl.backends.scip import Scip
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.errors import SvmError
from svmdsl.problem import Feature
from svmdsl.problem.form import Form

__all__ = ["Backend", "Settings", "Shape", "Suitability", "available", "find", "ranked"]

_BACKENDS: tuple[Backend, ...] = (Highs(), Schur(), Clarabel(), Piqp(), Scip())


def available() -> tuple[Backend, ...]:
    """Our own backends, installed or not, then the common Pyomo solvers that are installed."""
    return (*_BACKENDS, *(pyomo_any.present() or [pyomo_any.AnyOther()]))


def ranked(
    features: frozenset[Feature], shape: Callable[[Form], Shape]
) -> list[tuple[Backend, Suitability]]:
    """The installed backends that `auto` may use on a problem, the best suited first. Each judges
    the problem in the form that it asks for."""
    able = [each for each in _BACKENDS if each.takes(features)]
    judged = [(each, each.suitability(shape(each.form))) for each in able]
    ready = [(each, suits) for each, suits in judged if suits.score > 0 and each.version()]
    return sorted(ready, key=lambda pair: -pair[1].score)


def find(name: str) -> Backend:
    """The installed backend of that name, in any case."""
    wanted = name.lower()
    if wanted.startswith(pyomo_any.PREFIX):
        return _through_pyomo(wanted.removeprefix(pyomo_any.PREFIX))
    for backend in _BACKENDS:
        if backend.name == wanted:
            return _installed(backend)
    names = [backend.name for backend in available()]
    close = get_close_matches(wanted, [each.name for each in _BACKENDS], n=1, cutoff=0.7)
    close += [pyomo_any.PREFIX + each for each in get_close_matches(wanted, PROFILES, n=1)]
    guess = f"did you mean {close[0]}? " if close else ""
    raise SvmError(
        f"there is no solver named {name!r}", help=f"{guess}the solvers are: {', '.join(names)}"
    )


def _through_pyomo(solver: str) -> Backend:
    backend = pyomo_any.named(solver)
    if backend.version() is None and solver not in (known := pyomo_any.known_names()):
        close = get_close_matches(solver, known, n=1)
        raise SvmError(
            f"Pyomo knows no solver named {solver!r}",
            help=f"did you mean pyomo:{close[0]}?"
            if close
            else "`pyomo help --solvers` lists them",
        )
    return _installed(backend)


def _installed(backend: Backend) -> Backend:
    if backend.version() is None:
        raise SvmError(f"the solver {backend.name} is not installed", help=backend.install)
    return backend
