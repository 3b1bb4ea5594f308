"""The order of the command's heaviest imports. The library leaves its caller's order alone."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def pyomo_before_scipy() -> None:
    """Import Pyomo's base and then SciPy, in such a way that `scipy.stats` is not imported.

    Pyomo imports `scipy.stats` when it finds SciPy loaded, or sees it being imported. No solve
    needs that module, and it adds half to the time of a small one. So SciPy is loaded straight
    from its file, which Pyomo does not see.
    """
    if "scipy" in sys.modules or not (spec := PathFinder.find_spec("scipy")) or not spec.loader:
        return
    import_module("pyomo.common")
    spec.loader.exec_module(sys.modules.setdefault("scipy", module_from_spec(spec)))
