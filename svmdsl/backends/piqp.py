"""PIQP, a proximal interior-point solver for LP and QP."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.arrays import ArraySolver, StandardForm
from svmdsl.backends.base import QP
from svmdsl.backends.external import Claim, Request
from svmdsl.backends.options import Options, attributes, read_options

DENSE = 0.2
"""From this share of entries that are not zero, dense arithmetic is faster."""

# With no solution its iterates run off along the certificate, so they are a rough one.
_STATUSES = {"solved": "optimal", "primal infeasible": "infeasible", "dual infeasible": "unbounded"}


class Piqp(ArraySolver):
    """The PIQP solver, in its dense or its sparse form as the problem suits."""

    name = package = "piqp"
    title = "PIQP"
    classes = (QP,)
    modules = ("piqp",)
    score = 0.6
    ends_soon = True
    defaults = {
        "eps_abs": 1e-10,
        "eps_rel": 1e-11,
        "eps_duality_gap_abs": 1e-12,
        "eps_duality_gap_rel": 1e-10,
    }

    def check(self, options: Options) -> Options:
        import piqp

        known = attributes(piqp.SparseSolver().settings)
        return read_options(self.title, known, options, self.try_option)

    def minimise(self, form: StandardForm, request: Request) -> Claim:
        import piqp

        method = request.options.get("kkt_solver")
        dense = form.density >= DENSE if method is None else method.name == "dense_cholesky"
        P, A = form.dense() if dense else (form.P, form.A)
        stored = np.asfortranarray if dense else sparse.csc_matrix
        arrays, split = {"x_l": form.lower, "x_u": form.upper}, form.equalities
        if split:
            arrays |= {"A": stored(A[:split]), "b": form.b[:split]}
        if split < len(form.b):
            arrays |= {"G": stored(A[split:] if split else A), "h_u": form.b[split:]}

        def claim(P: Any, q: Any) -> Claim:
            solver: Any = piqp.DenseSolver() if dense else piqp.SparseSolver()
            for key, value in request.options.items():
                setattr(solver.settings, key, value)
            solver.settings.verbose |= request.verbose
            solver.setup(P=stored(P), c=q, **arrays)
            status = solver.solve().name.removeprefix("PIQP_").lower().replace("_", " ")
            if status in ("invalid settings", "unsolved"):
                raise ValueError(f"its status is {status}")
            x, y = np.array(solver.result.x), np.append(solver.result.y, solver.result.z_u)
            return Claim(_STATUSES.get(status, status), x, y)

        first = claim(P, form.q)
        if first.status != "infeasible" or not (form.q.any() or P.diagonal().any()):
            return first
        # The objective's gradient blurs the certificate, and can bring on a false alarm.
        if (again := claim(0 * P, 0 * form.q)).status == "infeasible":
            return again
        return Claim("infeasible, but not when asked with no objective", first.x, first.y)
