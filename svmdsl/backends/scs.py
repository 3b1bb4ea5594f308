"""SCS, a first-order solver for LP, QP and cones."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import QP, SDP
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Array
from svmdsl.problem.cones.semidefinite import order

_INTERRUPTED = -5
_STATUSES = {1: "optimal", -1: "unbounded", -2: "infeasible"}

_OTHER_OPTIONS = {
    "acceleration_interval": 10,
    "acceleration_lookback": 10,
    "adaptive_scale": True,
    "alpha": 1.5,
    "normalize": True,
    "rho_x": 1e-6,
    "scale": 0.1,
}
"""The other options of SCS. Only their types are used: their values are left to SCS."""


class Scs(ArraySolver):
    """The SCS solver, which `auto` keeps in reserve for problems with cones."""

    name = package = "scs"
    title = "SCS"
    classes = (SDP,)
    modules = ("scs",)
    takes_bounds, takes_start = False, True
    defaults = {
        "eps_abs": 1e-9,
        "eps_rel": 1e-9,
        "eps_infeas": 1e-10,
        "max_iters": 50_000,
        "verbose": False,
    }

    def suitability(self, shape: Shape) -> Suitability:
        return Suitability(0 if shape.features <= QP else 0.3, shape.description)

    def check(self, options: Options) -> Options:
        known = {**self.defaults, **_OTHER_OPTIONS}
        return read_options(self.title, known, options, self.try_option)

    def minimise(self, form: StandardForm, request: Request) -> Claim:
        import scs

        sizes: dict[str, list[int]] = {}
        for name, size in form.cones:
            sizes.setdefault(name, []).append(size)
        cones = {
            "z": sum(sizes["zero"]) + 1,
            "l": sum(sizes["nonnegative"]),
            "q": sizes.get("second-order", []),
            "s": [order(size) for size in sizes.get("semidefinite", [])],
            "ep": len(sizes.get("exponential", [])),
            "p": form.exponents,
        }
        # SCS needs a row, so it is given 0 == 0 first.
        rows, empty = _rows(form), sparse.csc_matrix((1, len(form.q)))
        A = sparse.vstack([empty, form.A[rows]], format="csc").sorted_indices()
        data = {"P": form.P, "A": A, "b": np.append(0, form.b[rows]), "c": form.q}
        options = {**request.options, "verbose": request.options["verbose"] or request.verbose}
        if request.deadline.limit is not None:
            options["time_limit_secs"] = max(request.deadline.left, 1e-3)
        start = {} if form.x0 is None else {"x": form.x0}
        found = scs.SCS(data, cones, **options).solve(bool(start), **start)
        if (code := found["info"]["status_val"]) == _INTERRUPTED:
            raise KeyboardInterrupt
        words = "time limit" if request.deadline.passed else found["info"]["status"]
        return Claim(_STATUSES.get(code, words), found["x"], found["y"][1:][np.argsort(rows)])


def _rows(form: StandardForm) -> Array:
    """Return the form's rows in SCS's order, which has a lower triangle column by column."""
    rows, first = np.arange(len(form.b)), 0
    for name, size in form.cones:
        if name == "semidefinite":
            rows[first : first + size] = first + np.lexsort(np.tril_indices(order(size)))
        first += size
    return rows
