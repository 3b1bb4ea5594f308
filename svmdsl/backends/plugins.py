"""Solvers that other packages add, through the entry point group `svmdsl.backends`."""

from __future__ import annotations

from functools import cache
from importlib import metadata

from svmdsl.backends import interrupts
from svmdsl.backends.arrays import ArraySolver
from svmdsl.backends.base import Backend, Unavailable
from svmdsl.backends.external import cause

GROUP = "svmdsl.backends"


@cache
def installed(taken: frozenset[str]) -> dict[str, Backend]:
    """Return the plug-ins, each under its entry point's name, unless that name is taken."""
    try:
        entries = {entry.name.lower(): entry for entry in metadata.entry_points(group=GROUP)}
    except (TypeError, ValueError):  # Some package's list of entry points cannot be read.
        return {}
    with interrupts.held():  # so that a signal is not taken for a plug-in's call of `exit`
        return {name: _loaded(name, entries[name]) for name in sorted(entries.keys() - taken)}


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
        return Unavailable(name, (), f"its plug-in, {entry.value}, is broken: {cause(error)}")
    return solver
