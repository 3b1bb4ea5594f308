"""Clarabel, an interior-point solver for LP, QP and cones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import SDP
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.options import Options, attributes, read_options
from svmdsl.problem.cones.semidefinite import order

_STATUSES = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
    "MaxTime": "time limit",
}


class Clarabel(ArraySolver):
    """The Clarabel solver, which takes every convex class."""

    name = package = "clarabel"
    title = "Clarabel"
    classes = (SDP,)
    modules = ("clarabel",)
    score = 0.5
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

    def check(self, options: Options) -> Options:
        import clarabel

        known = attributes(clarabel.DefaultSettings())
        return read_options(self.title, known, options, self.try_option)

    def minimise(self, form: StandardForm, request: Request) -> Claim:
        import clarabel

        chosen = clarabel.DefaultSettings()
        for key, value in request.options.items():
            setattr(chosen, key, value)
        if chosen.time_limit < 0:
            raise ValueError("its time limit is negative")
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
        try:
            found = clarabel.DefaultSolver(form.P, form.q, form.A, form.b, cones, chosen).solve()
        except BaseException as error:
            # The class of a panic in Rust is no `Exception`, and cannot be imported.
            if type(error).__name__ == "PanicException":
                raise RuntimeError(str(error)) from None
            raise
        status = str(found.status)
        return Claim(_STATUSES.get(status.removeprefix("Almost"), status), found.x, found.z)
