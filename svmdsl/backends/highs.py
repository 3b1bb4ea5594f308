"""HiGHS, for LP, QP and MILP. Pyomo's `highs` interface loads the model."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

from svmdsl.backends import highs_options
from svmdsl.backends.base import Backend, Settings
from svmdsl.backends.log import solver_log
from svmdsl.problem import Answer, Feature, Problem, class_name, features, flatten

if TYPE_CHECKING:
    from svmdsl.backends.emitter import Emitted

LARGEST_COEFFICIENT = 1e15
"""Given one this large, HiGHS drops every row and calls the rest optimal."""

INFINITY = 1e20
"""HiGHS reads a cost, a bound or a right side this large as infinite."""

FAINT_OBJECTIVE = 1e-3

ROWS_PER_LOAD = 1000
"""The clock is read between loads."""

OUT_OF_TIME = "HiGHS reached the time limit"


class Highs(Backend):
    name = "highs"
    classes = (frozenset({Feature.QUADRATIC}), frozenset({Feature.INTEGERS}))
    gives_duals = True
    install = "pip install highspy"

    def version(self) -> str | None:
        try:
            return metadata.version("highspy")
        except metadata.PackageNotFoundError:
            return None

    def solve(self, problem: Problem, settings: Settings) -> Answer:
        allowed = math.inf if settings.time_limit is None else settings.time_limit
        deadline = time.monotonic() + allowed
        interface, highs = _interface()
        with solver_log(settings.verbose):
            highs_options.configure(highs, problem, settings)
            if reason := self._refusal(problem):
                return Answer("unsolved", reason=reason)
            if plain := _plain_answer(problem):
                return plain
            factor = _magnification(problem)
            objective = None if problem.objective is None else problem.objective.scaled(factor)
            given = replace(problem, objective=objective, maximize=False)
            emitted = _load(interface, given, deadline)
            if emitted is None:
                return Answer("unsolved", reason=OUT_OF_TIME)
            with highs_options.threads(settings):
                _run(highs, deadline, highs_options.regularisations(problem, settings))
                return _shrunk(_answer(highs, emitted, problem), factor)

    def _refusal(self, problem: Problem) -> str | None:
        """Why HiGHS must not be given this problem. It would answer, and wrongly."""
        linear_rows = not any(rows.body.products for rows in problem.rows.values())
        if linear_rows and (reason := _bad_number(problem)):
            return reason
        found = frozenset(features(problem))
        if not self.takes(found):
            return f"HiGHS does not solve problems of the class {class_name(found)}"
        return None


def _bad_number(problem: Problem) -> str | None:
    with np.errstate(invalid="ignore", over="ignore"):
        flat = flatten(problem)
        matrix = flat.matrix.sparse()
        bounds = np.append(flat.lower[flat.lower != -np.inf], flat.upper[flat.upper != np.inf])
        groups = (
            ("a constraint has a coefficient", matrix.data, LARGEST_COEFFICIENT),
            ("a constraint has a constant", flat.constant, INFINITY),
            ("a variable has a bound", bounds, INFINITY),
            (
                "the objective has a curvature",
                flat.objective.hessian.sparse().data,
                LARGEST_COEFFICIENT,
            ),
            ("the objective has a coefficient", flat.objective.linear, INFINITY),
            ("the objective has a constant", np.array([flat.objective.constant]), math.inf),
        )
    for what, values, limit in groups:
        peak = np.abs(values).max(initial=0)
        if not np.isfinite(peak):
            return f"{what} that is not a finite number"
        if peak >= limit:
            return f"{what} of size {peak:.3g}, and HiGHS needs less than {limit:.0e}: rescale it"
    if problem.has_integers and matrix.nnz:
        # An integer answer rests on the solver's word, so nothing later would notice the loss.
        peaks = np.concatenate([abs(matrix).max(axis=axis).data for axis in (0, 1)])
        if np.any((peaks > 0) & (peaks <= highs_options.SMALLEST_COEFFICIENT)):
            return (
                "a constraint or a variable has only coefficients of size "
                f"{highs_options.SMALLEST_COEFFICIENT:.0e} or less, which HiGHS drops: rescale it"
            )
    return None


def _plain_answer(problem: Problem) -> Answer | None:
    """HiGHS gives no ray for a false constant row, and no answer with no variables at all."""
    flat = flatten(problem)
    empty = flat.matrix.absolute_dot(np.ones(problem.width)) == 0
    broken = empty & np.where(flat.equal, flat.constant != 0, flat.constant < 0)
    if broken.any():
        return Answer("infeasible", farkas=flat.duals(np.where(broken, -np.sign(flat.constant), 0)))
    if problem.width:
        return None
    return Answer(
        "feasible" if problem.objective is None else "optimal",
        x=flat.point(np.zeros(0)),
        duals=flat.duals(np.zeros(len(broken))),
    )


def _magnification(problem: Problem) -> float:
    """A power of two that lifts a faint objective clear of HiGHS's absolute tolerances."""
    objective = flatten(problem).objective
    peak = np.abs(np.append(objective.linear, objective.hessian.full_diagonal())).max()
    return 2.0 ** -math.frexp(peak)[1] if sys.float_info.min < peak < FAINT_OBJECTIVE else 1.0


def _shrunk(answer: Answer, factor: float) -> Answer:
    """The answer for the objective as it was before it was magnified."""
    duals = answer.duals and {name: values / factor for name, values in answer.duals.items()}
    return replace(answer, duals=duals, bound=answer.bound and answer.bound / factor)


def _interface() -> tuple[Any, Any]:
    """Pyomo's interface and the `highspy.Highs` inside it, with no model yet.

    Pyomo's own `solve` sets options only after HiGHS has dropped the small coefficients, ignores
    bad ones and gives no rays. So Pyomo loads the model, and HiGHS is run and read directly.
    """
    from pyomo.contrib.solver.solvers.highs import Highs as Interface
    from pyomo.core import ConcreteModel

    interface = Interface()
    interface.set_instance(ConcreteModel())
    return interface, interface._solver_model


def _load(interface: Any, problem: Problem, deadline: float) -> Emitted | None:
    """Load the problem in flat order, unused variables too. None if the time runs out."""
    from pyomo.common.gc_manager import PauseGC

    from svmdsl.backends.emitter import emit

    with PauseGC():
        emitted = emit(problem)
        interface.add_variables(emitted.variables)
        for start in range(0, len(emitted.constraints), ROWS_PER_LOAD):
            if time.monotonic() >= deadline:
                return None
            interface.add_constraints(emitted.constraints[start : start + ROWS_PER_LOAD])
        interface.set_objective(emitted.objective)
    return emitted if time.monotonic() < deadline else None


def _run(highs: Any, deadline: float, attempts: Iterable[float]) -> None:
    """Run with each regularisation in turn, until one ends in something other than a breakdown."""
    from highspy import HighsModelStatus as Status

    # HiGHS's clock keeps counting from one run to the next.
    left = max(0.0, deadline - time.monotonic())
    highs.setOptionValue("time_limit", min(left, highs.getOptions().time_limit))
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
    if status == Status.kUnboundedOrInfeasible:
        return Answer("infeasible", reason="HiGHS found the problem infeasible or unbounded")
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
