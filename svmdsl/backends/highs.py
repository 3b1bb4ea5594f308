"""HiGHS, for LP, QP and MILP. Pyomo's `highs` interface loads the model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svmdsl.backends import highs_options
from svmdsl.backends.base import MILP, QP
from svmdsl.backends.external import External, Request, solved
from svmdsl.backends.quiet import unlogged
from svmdsl.backends.screening import Limits
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Answer, Problem, flatten

if TYPE_CHECKING:
    from svmdsl.backends.emitter import Emitted

INTERFACE = "pyomo.contrib.solver.solvers.highs"

PATIENCE = 1.0
"""Seconds. On a continuous problem its methods are either quick, or crawl or cycle."""


class Highs(External):
    name = "highs"
    title = "HiGHS"
    package = "highspy"
    classes = (QP, MILP)
    gives_duals = takes_start = True
    install = "pip install highspy"
    modules = ("highspy", INTERFACE, "svmdsl.backends.emitter")
    limits = Limits(coefficient=1e15, dropped=highs_options.SMALLEST_COEFFICIENT)
    """Given a coefficient this large, HiGHS drops every row and calls the rest optimal."""
    ends_soon = True

    def suitability(self, shape: Shape) -> Suitability:
        if shape.needs_search:
            return Suitability(0.9, shape.description)
        if shape.is_small:
            return Suitability(0.9, shape.description, PATIENCE)
        if (
            not shape.features
            and shape.working_core is None
            and not flatten(shape.problem).matrix.panels
        ):
            return Suitability(0.9, "the simplex method suits a sparse LP", PATIENCE)
        return Suitability(0.3, shape.description, PATIENCE)

    def check(self, options: Mapping[str, Any]) -> None:
        highs_options.check(options)

    def run(self, problem: Problem, request: Request) -> Answer:
        import highspy

        Status = highspy.HighsModelStatus
        highs: Any = highspy.Highs()
        highs_options.configure(highs, problem, request)
        emitted = _load(highs, replace(problem, maximize=False))
        _run(highs, problem, request)
        status, last = highs.getModelStatus(), _last_point(highs, emitted, problem)
        match status:
            case Status.kOptimal if last.x is not None:
                return solved(last, problem)
            case Status.kInfeasible:
                found, ray = (False, []) if problem.has_integers else highs.getDualRay()[1:]
                return Answer("infeasible", farkas=emitted.multipliers(ray) if found else None)
            case Status.kUnbounded:
                found, ray = highs.getPrimalRay()[1:]
                return Answer("unbounded", x=last.x, ray=emitted.point(ray) if found else None)
            case Status.kUnboundedOrInfeasible:
                return self.with_feasible_point(None, problem, request)
            case Status.kTimeLimit:
                return self.out_of_time(last)
            case Status.kIterationLimit:
                return replace(last, reason="HiGHS reached its iteration limit, and may be cycling")
        return self.gave_up(last, highs.modelStatusToString(status).lower())


def _load(highs: Any, problem: Problem) -> Emitted:
    """Load the problem in flat order, unused variables too.

    Pyomo's own `solve` redirects the process's descriptors, sets options only after HiGHS has
    dropped the small coefficients, ignores bad ones and gives no rays. So Pyomo only loads the
    model. That takes two private attributes, which is why pyproject.toml caps Pyomo's version.
    """
    from pyomo.common.gc_manager import PauseGC
    from pyomo.contrib.solver.solvers.highs import Highs as Interface

    from svmdsl.backends.emitter import emit

    # Pyomo would warn that HiGHS has dropped a negligible entry of the Hessian.
    with PauseGC(), unlogged(INTERFACE):
        emitted, interface = emit(problem), Interface()
        interface._model, interface._solver_model = emitted.model, highs
        interface.add_variables(emitted.variables)
        interface.add_constraints(emitted.constraints)
        interface.set_objective(emitted.objective)
    return emitted


def _run(highs: Any, problem: Problem, request: Request) -> None:
    """Run with each regularisation in turn, until one ends in something other than a breakdown."""
    from highspy import HighsModelStatus as Status

    # HiGHS's clock keeps counting from one run to the next.
    highs.setOptionValue("time_limit", min(request.deadline.left, highs.getOptions().time_limit))
    for regularisation in highs_options.regularisations(problem, request):
        highs.clearSolver()
        highs.setOptionValue("qp_regularization_value", regularisation)
        # A point gives a search its first incumbent. Its other methods would need a basis.
        if problem.has_integers and request.start and request.start.x:
            x = flatten(problem).join_point(request.start.x)
            highs.setSolution(len(x), np.arange(len(x), dtype=np.int32), x)
        highs.run()
        if highs.getModelStatus() not in (Status.kSolveError, Status.kNotset) or _near_miss(highs):
            return


def _near_miss(highs: Any) -> bool:
    """Whether HiGHS reached an optimum and then disowned it, as just outside its tolerances.

    It marks the point and the duals invalid, but they are there, and worth checking.
    """
    from highspy import HighsModelStatus as Status

    return highs.getModelStatus() == Status.kSolveError and any(highs.getSolution().row_dual)


def _last_point(highs: Any, emitted: Emitted, problem: Problem) -> Answer:
    """Whatever HiGHS has of a point, duals and a bound, with no claim made for them."""
    solution, info = highs.getSolution(), highs.getInfo()
    near = _near_miss(highs)
    has_point = (solution.value_valid or near) and np.isfinite(solution.col_value).all()
    x = emitted.point(solution.col_value) if has_point else None
    if not problem.has_integers:
        has_duals = (solution.dual_valid or near) and np.isfinite(solution.row_dual).all()
        return Answer("unsolved", x, emitted.duals(solution.row_dual) if has_duals else None)
    if info.mip_node_count >= 0 and math.isfinite(info.mip_dual_bound):
        return Answer("unsolved", x, bound=info.mip_dual_bound, bound_source="solver")
    return Answer("unsolved", x)
