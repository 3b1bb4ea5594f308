"""The built-in functions. Each is a file in this folder, which names its function `ATOM`."""

from importlib import import_module
from pkgutil import iter_modules

from svmdsl.atoms.atom import Atom

_MODULES = [import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)]
ATOMS: dict[str, Atom] = {e.ATOM.name: e.ATOM for e in _MODULES if hasattr(e, "ATOM")}
FUNCTIONS = {name: atom for name, atom in ATOMS.items() if atom.usage}
"""The atoms that a model calls by name."""
