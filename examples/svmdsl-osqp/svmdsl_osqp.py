"""OSQP as a solver for svmdsl."""

import numpy as np

from svmdsl.backends import QP, ArraySolver, Claim, Request, StandardForm


class Osqp(ArraySolver):
    package = "osqp"
    modules = ("osqp",)
    classes = (QP,)
    takes_bounds = False
    takes_start = True
    defaults = {
        "eps_abs": 1e-9,
        "eps_rel": 1e-9,
        "eps_prim_inf": 1e-9,
        "eps_dual_inf": 1e-9,
        "max_iter": 100_000,
        "polishing": True,
    }

    def minimise(self, form: StandardForm, request: Request) -> Claim:
        import osqp

        # OSQP wants l <= Ax <= u, and the equations come first.
        lower = np.where(np.arange(len(form.b)) < form.equalities, form.b, -np.inf)
        settings = {**request.options, "verbose": request.verbose}
        if request.deadline.limit:
            settings["time_limit"] = request.deadline.limit
        solver = osqp.OSQP()
        solver.setup(form.P, form.q, form.A, lower, form.b, **settings)
        solver.warm_start(form.x0, form.y0)
        found = solver.solve(raise_error=False)
        match found.info.status.removesuffix(" inaccurate"):
            case "solved":
                return Claim("optimal", found.x, found.y)
            case "primal infeasible":
                return Claim("infeasible", y=found.prim_inf_cert)
            case "dual infeasible":
                return Claim("unbounded", x=found.dual_inf_cert)
            case "run time limit reached":
                return Claim("time limit", found.x, found.y)
        return Claim(found.info.status, found.x, found.y)
