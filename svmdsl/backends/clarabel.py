"""Clarabel, an interior-point solver for LP, QP and cones. It takes the arrays directly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.external import External, Request, solved
from svmdsl.backends.options import set_attributes
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Answer, Array, Feature, Flat, Problem, flatten
from svmdsl.problem.quadratic import Hessian

DEFAULTS = {
    "tol_gap_abs": 1e-12,
    "tol_gap_rel": 1e-10,
    "tol_feas": 1e-10,
    "tol_infeas_abs": 1e-12,
    "tol_infeas_rel": 1e-12,
    # Its pool of threads is one a process, and would be dead in a forked child.
    "max_threads": 1,
}


class Clarabel(External):
    name = package = "clarabel"
    title = "Clarabel"
    classes = (frozenset({Feature.QUADRATIC, Feature.CONES}),)
    gives_duals = True
    install = "pip install clarabel"
    modules = ("clarabel",)
    ends_soon = True

    def suitability(self, shape: Shape) -> Suitability:
        return Suitability(0.5, shape.description)

    def check(self, options: Mapping[str, Any]) -> None:
        _configured(options)

    def run(self, problem: Problem, request: Request) -> Answer:
        import clarabel

        if problem.has_quadratic_rows:
            return Answer("unsolved", reason="Clarabel takes a quadratic constraint only as a cone")
        flat = flatten(problem)
        matrix, sides, cones, places = _conic_form(flat)
        chosen = _configured(request.options)
        chosen.verbose |= request.verbose
        chosen.time_limit = min(chosen.time_limit, request.deadline.left)
        curvature = upper_triangle(flat.objective.hessian)
        solver = clarabel.DefaultSolver(
            curvature, flat.objective.linear, matrix, sides, cones, chosen
        )
        solution = solver.solve()
        x, z = np.array(solution.x), np.array(solution.z)[places]
        last = Answer(
            "unsolved",
            flat.point(x) if np.isfinite(x).all() else None,
            flat.duals(z) if np.isfinite(z).all() else None,
        )
        match status := str(solution.status):
            case "Solved" | "AlmostSolved":
                return solved(last, problem)
            case "PrimalInfeasible" | "AlmostPrimalInfeasible":
                return replace(last, status="infeasible", farkas=last.duals)
            case "DualInfeasible" | "AlmostDualInfeasible":
                return self.with_feasible_point(last.x, problem, request)
            case "MaxTime":
                return self.out_of_time(last)
        return self.gave_up(last, status)


def upper_triangle(hessian: Hessian) -> sparse.csc_matrix:
    size = len(hessian.diagonal)
    if len(hessian.columns):
        return sparse.csc_matrix(sparse.triu(hessian.sparse(), format="csc"))
    curved = hessian.diagonal != 0
    parts = hessian.diagonal[curved], np.flatnonzero(curved), np.append(0, np.cumsum(curved))
    return sparse.csc_matrix(parts, shape=(size, size))


def _conic_form(flat: Flat) -> tuple[sparse.csc_matrix, Array, list[Any], Array]:
    """A, b and K of `b - A x ∈ K`, and the place there of each flat row.

    The order is equations, inequalities, then each cone's head and tails. Bounds become rows.
    """
    import clarabel

    height, width = flat.matrix.shape
    fixed = flat.lower == flat.upper
    floors = np.flatnonzero(np.isfinite(flat.lower))
    caps = np.flatnonzero(np.isfinite(flat.upper) & ~fixed)
    groups = np.concatenate([~flat.equal, ~fixed[floors], np.ones(len(caps))]).astype(int)
    groups[flat.heads], groups[flat.tails] = 2 + np.arange(len(flat.heads)), 2 + flat.owners
    order = np.argsort(groups, kind="stable")
    places = np.argsort(order)
    rows = flat.matrix.sparse()
    data = np.concatenate([-rows.data, -np.ones(len(floors)), np.ones(len(caps))])
    down = np.append(np.repeat(places[:height], np.diff(rows.indptr)), places[height:])
    across = np.concatenate([rows.indices, floors, caps])
    matrix = sparse.csc_matrix((data, (down, across)), shape=(len(groups), width))
    sides = np.concatenate([flat.constant, -flat.lower[floors], flat.upper[caps]])[order]
    equations, inequalities, *sizes = np.bincount(groups, minlength=2).tolist()
    cones = [clarabel.ZeroConeT(equations), clarabel.NonnegativeConeT(inequalities)]
    return matrix, sides, [*cones, *map(clarabel.SecondOrderConeT, sizes)], places[:height]


def _configured(options: Mapping[str, Any]) -> Any:
    import clarabel

    chosen = clarabel.DefaultSettings()
    chosen.verbose = False
    for key, value in DEFAULTS.items():
        setattr(chosen, key, value)

    def valid() -> bool:
        one = sparse.csc_matrix(np.ones((1, 1)))
        try:
            clarabel.DefaultSolver(one, [0.0], one, [0.0], [clarabel.ZeroConeT(1)], chosen)
        except BaseException:  # Rust's panics are not Exceptions.
            return False
        return chosen.time_limit >= 0

    set_attributes("Clarabel", chosen, options, valid)
    return chosen
