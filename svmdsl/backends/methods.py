"""svmdsl's methods for a model in risk form, as the list of solvers shows them.

They are in `risk/methods/`. They work on the model itself and never on a compiled `Problem`.
"""

from importlib.util import find_spec

from svmdsl.backends.base import NLP, QP, Backend


class Newton(Backend):
    """The listing of Newton's method, which takes any penalty plus a loss."""

    name, package, classes = "newton", "svmdsl", (NLP,)
    speciality = "a penalty plus a loss for each row"
    needs = f"a convex model that is {speciality}, with at most one budget or ball"


class _Compiled(Backend):
    """The listing of a method whose inner loops need Numba."""

    package, classes, install = "svmdsl", (QP,), "pip install numba"

    def version(self) -> str | None:
        return super().version() if find_spec("numba") else None


class Proximal(_Compiled):
    """The listing of the proximal Newton method, for penalties that hold weights at 0."""

    name, classes = "proximal", (NLP,)
    speciality = "a 1-norm or group penalty plus a loss for each row"
    needs = f"a convex model that is {speciality}, with no kernel"


class Descent(_Compiled):
    """The listing of dual coordinate descent, for many features or classes."""

    name = "descent"
    speciality = "QP of squared weights and a loss for each row"
    needs = (
        "an objective that is a sum of squared weights plus a piecewise-linear or squared loss of "
        "each row's score"
    )


class Smo(_Compiled):
    """The listing of sequential minimal optimisation, for kernels."""

    name = "smo"
    speciality = "QP with a kernel"
    needs = (
        "a kernel model with a piecewise-linear or squared loss, that on plain features, or a "
        "dual: a QP with a full Hessian, bounds and a few rows"
    )
