"""A declarative modelling language for support vector machines and their relatives."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from svmdsl import views
from svmdsl.errors import SvmError

if TYPE_CHECKING:
    from svmdsl.model import Model, load, parse
    from svmdsl.results import Result
    from svmdsl.results.saving import load_fit
    from svmdsl.study import Comparison, compare
    from svmdsl.study.equivalence import same

__all__ = [
    "Comparison",
    "Model",
    "Result",
    "SvmError",
    "compare",
    "load",
    "load_fit",
    "parse",
    "same",
]

# Each name is imported when first used, so that `svmdsl check` does not wait for NumPy and SciPy.
_HOMES = {
    "Comparison": "svmdsl.study",
    "Model": "svmdsl.model",
    "Result": "svmdsl.results",
    "compare": "svmdsl.study",
    "load": "svmdsl.model",
    "load_fit": "svmdsl.results.saving",
    "parse": "svmdsl.model",
    "same": "svmdsl.study.equivalence",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svmdsl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def _views() -> views.Views:
    from svmdsl.report import views as found

    return found


views.provided = _views


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """Add the `%%svm` cell magic. IPython calls this for `%load_ext svmdsl`."""
    from svmdsl.notebook import magic

    magic.register(shell)
