"""The built-in functions, one a file. Each file names its function `ATOM`."""

from importlib import import_module

from svmdsl.atoms.atom import Atom

_FILES = (
    "abs",
    "divide",
    "entropy",
    "exp",
    "huber",
    "log",
    "log_weight",
    "logsumexp",
    "max",
    "mean",
    "min",
    "norm",
    "power",
    "sign",
    "softplus",
    "sqrt",
    "sum",
    "tanh",
)
_FOUND: list[Atom] = [import_module(f"{__name__}.{each}").ATOM for each in _FILES]
ATOMS = {atom.name: atom for atom in _FOUND}
FUNCTIONS = {atom.name: atom for atom in _FOUND if atom.usage}
"""Those that a model calls by name."""
