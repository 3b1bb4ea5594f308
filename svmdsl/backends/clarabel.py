"""Clarabel, an interior-point solver for LP, QP and cones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import SDP
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.options import set_attributes
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem.cones.semidefinite import order

_STATUSES = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
    "MaxTime": "time limit",
}


class Clarabel(ArraySolver):
    name = package = "clarabel"
    title = "Clarabel"
    classes = (SDP,)
    install = "pip install clarabel"
    modules = ("clarabel",)
    ends_soon = True
    takes_bounds = False
    defaults = {
        "tol_gap_abs": 1e-12,
        "tol_gap_rel": 1e-10,
        "tol_feas": 1e-10,
        "tol_infeas_abs": 1e-12,
        "tol_infeas_rel": 1e-12,
        "verbose": False,
        # Its pool of threads is one a process, and would be dead in a forked child.
        "max_threads": 1,
    }

    def suitability(self, shape: Shape) -> Suitability:
        return Suitability(0.5, shape.description)

    def check(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        import clarabel

        chosen = _settings(self.defaults)

        def valid() -> bool:
            one = sparse.csc_matrix(np.ones((1, 1)))
            with _panics_as_errors():
                clarabel.DefaultSolver(one, [0.0], one, [0.0], [clarabel.ZeroConeT(1)], chosen)
            return chosen.time_limit >= 0

        return set_attributes(self.title, chosen, options, valid)

    def minimise(self, form: StandardForm, request: Request) -> Claim:
        import clarabel

        chosen = _settings(request.options)
        chosen.verbose |= request.verbose
        chosen.time_limit = min(chosen.time_limit, request.deadline.left)
        exponents = iter(form.exponents)
        made: dict[str, Callable[[int], Any]] = {
            "zero": clarabel.ZeroConeT,
            "nonnegative": clarabel.NonnegativeConeT,
            "second-order": clarabel.SecondOrderConeT,
            "semidefinite": lambda size: clarabel.PSDTriangleConeT(order(size)),
            "exponential": lambda _: clarabel.ExponentialConeT(),
            "power": lambda _: clarabel.PowerConeT(next(exponents)),
        }
        cones = [made[name](size) for name, size in form.cones]
        with _panics_as_errors():
            found = clarabel.DefaultSolver(form.P, form.q, form.A, form.b, cones, chosen).solve()
        status = str(found.status)
        return Claim(_STATUSES.get(status.removeprefix("Almost"), status), found.x, found.z)


@contextmanager
def _panics_as_errors() -> Iterator[None]:
    """Turn a panic in Rust, whose class is no `Exception` and cannot be imported, into one."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ == "PanicException":
            raise RuntimeError(str(error)) from None
        raise


def _settings(options: Mapping[str, Any]) -> Any:
    import clarabel

    chosen = clarabel.DefaultSettings()
    for key, value in options.items():
        setattr(chosen, key, value)
    return chosen
