"""The software that made a study."""

import platform
from importlib import metadata

from svmdsl import backends
from svmdsl.errors import SvmError
from svmdsl.study import Study

_LIBRARIES = ("Pyomo", "NumPy", "SciPy", "scikit-learn", "matplotlib")


def of_study(study: Study) -> dict[str, list[str]]:
    """List the versions that are installed here. A cluster's workers may have others."""
    used = dict.fromkeys(run.result.solver for run in study.runs if not run.result.refused)
    solvers = [f"{name} {_of_solver(name)}" for name in used if name != "auto"]
    found = {
        "svmdsl": metadata.version("svmdsl"),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "solvers": ", ".join(solvers),
        "libraries": ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES),
    }
    return {term: [line] for term, line in found.items() if line}


def _of_solver(name: str) -> str | None:
    try:
        return backends.find(name).version()
    except SvmError:
        return "(not installed where this page was written)"
