"""HiGHS, for LP, QP and MILP. Pyomo's `highs` interface loads the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svmdsl.backends import highs_options, log
from svmdsl.backends.external import External, Request
from svmdsl.backends.screening import Limits
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Answer, Feature, Problem, flatten
from svmdsl.problem.deadline import Deadline

if TYPE_CHECKING:
    from svmdsl.backends.emitter import Emitted

OUT_OF_TIME = "HiGHS reached the time limit"

PATIENCE = 1.0
"""Seconds. On a continuous problem its methods are either quick, or crawl or cycle."""


class Highs(External):
    name = "highs"
    title = "HiGHS"
    package = "highspy"
    classes = (frozenset({Feature.QUADRATIC}), frozenset({Feature.INTEGERS}))
    gives_duals = True
    install = "pip install highspy"
    modules = ("highspy", "pyomo.contrib.solver.solvers.highs", "svmdsl.backends.emitter")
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
        import highspy

        highs_options.put(highspy.Highs(), {"output_flag": False, **options})

    def run(self, problem: Problem, request: Request) -> Answer:
        from highspy import HighsModelStatus

        with nullcontext() if request.verbose else log.silence():
            interface, highs = _interface()
            highs_options.configure(highs, problem, request)
            emitted = _load(interface, replace(problem, maximize=False))
            _run(highs, request.deadline, highs_options.regularisations(problem, request))
            if highs.getModelStatus() == HighsModelStatus.kUnboundedOrInfeasible:
                return self.with_feasible_point(None, problem, request)
            return _answer(highs, emitted, problem)


def _interface() -> tuple[Any, Any]:
    """Pyomo's interface and the `highspy.Highs` inside it, with no model yet.

    Pyomo's own `solve` sets options only after HiGHS has dropped the small coefficients, ignores
    bad ones and gives no rays. So Pyomo loads the model, and HiGHS is run and read directly.
    """
    import highspy
    from pyomo.contrib.solver.solvers.highs import Highs as Interface
    from pyomo.core import ConcreteModel

    interface = Interface()
    # This is `set_instance`, less its capture of output, which starts threads and takes a lock.
    interface._model, interface._solver_model = ConcreteModel(), highspy.Highs()
    return interface, interface._solver_model


def _load(interface: Any, problem: Problem) -> Emitted:
    """Load the problem in flat order, unused variables too."""
    from pyomo.common.gc_manager import PauseGC

    from svmdsl.backends.emitter import emit

    with PauseGC():
        emitted = emit(problem)
        interface.add_variables(emitted.variables)
        interface.add_constraints(emitted.constraints)
        interface.set_objective(emitted.objective)
    return emitted


def _run(highs: Any, deadline: Deadline, attempts: Iterable[float]) -> None:
    """Run with each regularisation in turn, until one ends in something other than a breakdown."""
    from highspy import HighsModelStatus as Status

    # HiGHS's clock keeps counting from one run to the next.
    highs.setOptionValue("time_limit", min(deadline.left, highs.getOptions().time_limit))
    for regularisation in attempts:
        highs.clearSolver()
        highs.setOptionValue("qp_regularization_value", regularisation)
        highs.run()
        if highs.getModelStatus() not in (Status.kSolveError, Status.kNotset) or _near_miss(highs):
            return


def _near_miss(highs: Any) -> bool:
    """Whether HiGHS reached an optimum and then disowned it, as just outside its tolerances.

    It marks the point and the duals invalid, but they are there, and worth checking.
    """
    from highspy import HighsModelStatus as Status

    return highs.getModelStatus() == Status.kSolveError and any(highs.getSolution().row_dual)


def _answer(highs: Any, emitted: Emitted, problem: Problem) -> Answer:
    from highspy import HighsModelStatus as Status

    status = highs.getModelStatus()
    if status == Status.kInfeasible:
        found, ray = (False, []) if problem.has_integers else highs.getDualRay()[1:]
        return Answer("infeasible", farkas=emitted.multipliers(ray) if found else None)
    last = _last_point(highs, emitted, problem)
    if status == Status.kOptimal and last.x is not None:
        return replace(last, status="feasible" if problem.objective is None else "optimal")
    if status == Status.kUnbounded:
        found, ray = highs.getPrimalRay()[1:]
        return Answer("unbounded", x=last.x, ray=emitted.point(ray) if found else None)
    reasons = {
        Status.kTimeLimit: OUT_OF_TIME,
        Status.kIterationLimit: "HiGHS reached its iteration limit, and may be cycling",
    }
    other = (
        f"HiGHS stopped with no answer (its status: {highs.modelStatusToString(status).lower()})"
    )
    return replace(last, reason=reasons.get(status, other))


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
