"""PIQP, a proximal interior-point solver for LP and QP. It takes the arrays directly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.external import External, Request, solved
from svmdsl.backends.options import set_attributes
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Answer, Feature, Flat, Problem, flatten

DEFAULTS = {
    "eps_abs": 1e-10,
    "eps_rel": 1e-11,
    "eps_duality_gap_abs": 1e-12,
    "eps_duality_gap_rel": 1e-10,
}

DENSE = 0.2
"""From this share of entries that are not zero, dense arithmetic is faster."""


class Piqp(External):
    name = package = "piqp"
    title = "PIQP"
    classes = (frozenset({Feature.QUADRATIC}),)
    gives_duals = True
    install = "pip install piqp"
    modules = ("piqp",)
    ends_soon = True

    def suitability(self, shape: Shape) -> Suitability:
        return Suitability(0.6, shape.description)

    def check(self, options: Mapping[str, Any]) -> None:
        _solver(False, options)

    def run(self, problem: Problem, request: Request) -> Answer:
        flat = flatten(problem)
        dense = _wants_dense(request.options, is_dense(flat))
        solver = _solver(dense, request.options)
        solver.settings.verbose |= request.verbose
        solver.setup(**_arrays(flat, dense))
        status = solver.solve().name.removeprefix("PIQP_").lower().replace("_", " ")
        result = solver.result
        x, y = np.array(result.x), np.zeros(len(flat.constant))
        y[flat.equal], y[~flat.equal] = -result.y, result.z_l
        last = Answer(
            "unsolved",
            flat.point(x) if np.isfinite(x).all() else None,
            flat.duals(y) if np.isfinite(y).all() else None,
        )
        # With no solution its iterates run off along the certificate, so they are a rough one.
        match status:
            case "solved":
                return solved(last, problem)
            case "primal infeasible" if problem.objective is not None:
                # The objective's gradient blurs the certificate, and can bring on a false alarm.
                again = self.run(replace(problem, objective=None), request)
                if again.status == "infeasible":
                    return again
                status = "infeasible, but not when asked with no objective"
            case "primal infeasible":
                return replace(last, status="infeasible", farkas=last.duals)
            case "dual infeasible":
                return self.with_feasible_point(last.x, problem, request)
        return self.gave_up(last, status)


def is_dense(flat: Flat) -> bool:
    height, width = flat.matrix.shape
    curved = flat.objective.hessian.matrix.stored
    return flat.matrix.entries + curved >= DENSE * width * (height + width)


def _arrays(flat: Flat, dense: bool) -> dict[str, Any]:
    height, width = flat.matrix.shape
    hessian, equal = flat.objective.hessian, flat.equal
    if dense:
        columns = np.arange(width)
        form, curvature, rows = (
            np.asfortranarray,
            hessian.block(columns).T,
            flat.matrix.dense(columns),
        )
    else:
        form, curvature, rows = sparse.csc_matrix, hessian.sparse(), flat.matrix.sparse()
    arrays = {"P": form(curvature), "c": flat.objective.linear}
    if equal.any():
        arrays |= {"A": form(rows[equal]), "b": -flat.constant[equal]}
    if not equal.all():
        others = rows[~equal] if equal.any() else rows
        arrays |= {"G": form(others), "h_l": -flat.constant[~equal]}
    return arrays | {"x_l": flat.lower, "x_u": flat.upper}


def _wants_dense(options: Mapping[str, Any], otherwise: bool) -> bool:
    return options["kkt_solver"] == "dense_cholesky" if "kkt_solver" in options else otherwise


def _solver(dense: bool, options: Mapping[str, Any]) -> Any:
    import piqp

    dense = _wants_dense(options, dense)
    solver = piqp.DenseSolver() if dense else piqp.SparseSolver()
    for key, value in DEFAULTS.items():
        setattr(solver.settings, key, value)

    def valid() -> bool:
        trial = type(solver)()
        for key in options.keys() & dir(trial.settings):
            setattr(trial.settings, key, getattr(solver.settings, key))
        trial.settings.verbose = False
        trial.setup(np.eye(1) if dense else sparse.csc_matrix(np.eye(1)), np.zeros(1))
        return trial.solve().name not in ("PIQP_INVALID_SETTINGS", "PIQP_UNSOLVED")

    set_attributes("PIQP", solver.settings, options, valid)
    return solver
