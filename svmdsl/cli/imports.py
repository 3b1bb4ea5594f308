"""The order of the command's heaviest imports. The library leaves its caller's order alone."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def pyomo_before_scipy() -> None:
    """Pyomo imports `scipy.stats` when it finds SciPy loaded, or sees it being imported. No solve
    needs that, and it takes half as long as all the rest of a small one. So Pyomo's base comes
    first, and SciPy is loaded straight from its file."""
    if "scipy" in sys.modules or not (spec := PathFinder.find_spec("scipy")) or not spec.loader:
        return
    import_module("pyomo.common")
    spec.loader.exec_module(sys.modules.setdefault("scipy", module_from_spec(spec)))
