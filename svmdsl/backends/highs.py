"""HiGHS, for LP, QP and MILP. Pyomo's `highs` interface loads the model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from svmdsl.backends.base import MILP, QP
from svmdsl.backends.external import Claim, External, Request
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.errors import SvmError
from svmdsl.problem import Feature, Point, Problem, features, flatten

INTERFACE = "pyomo.contrib.solver.solvers.highs"

PATIENCE = 1.0
"""The seconds that HiGHS gets on a continuous problem, where it is quick, or crawls or cycles."""

DEFAULTS = {
    "small_matrix_value": 1e-12,  # It drops coefficients up to this, which can be no lower.
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "mip_feasibility_tolerance": 1e-9,
    "mip_rel_gap": 1e-7,
    "mip_abs_gap": 0.0,
}

REGULARISATIONS = [0.0, 1e-12, 1e-9, 1e-7]
"""The amounts to add to the Hessian's diagonal, in the order to try. Any moves the optimum, far
if a variable is large. But with nothing added, a flat direction can be taken for non-convex."""

_METHODS = {Feature.INTEGERS: ["choose"], Feature.QUADRATIC: ["choose", "qpasm", "hipo"]}
"""The methods that fit each feature. HiGHS quietly replaces one that does not."""

_STATUSES = {
    "time limit reached": "time limit",
    "iteration limit reached": "iteration limit reached, so it may be cycling",
}

_LARGEST_INT = 2**31 - 1


class Highs(External):
    """The HiGHS solver, which `auto` prefers for small problems and for integers."""

    name = "highs"
    title = "HiGHS"
    package = "highspy"
    classes = (QP, MILP)
    ends_soon = True
    modules = ("highspy", INTERFACE, "svmdsl.backends.emitter")
    defaults = DEFAULTS
    too_small = DEFAULTS["small_matrix_value"]
    too_large = 1e15
    """Given a coefficient this large, HiGHS drops every row and calls the rest optimal."""

    def suitability(self, shape: Shape) -> Suitability:
        if shape.needs_search or shape.is_small:
            return Suitability(0.9, shape.description, PATIENCE)
        if not shape.features and not flatten(shape.problem).has_dense_data:
            return Suitability(0.9, "the simplex method suits a sparse LP", PATIENCE)
        return Suitability(0.3, shape.description, PATIENCE)

    def check(self, options: Options) -> Options:
        highs = instance({})
        asked = {key: highs.getOptionValue(key) for key in (*dir(highs.getOptions()), *options)}
        known = {key: value for key, (status, value) in asked.items() if status.name == "kOk"}

        def put(key: str, value: Any) -> bool:
            fits = not isinstance(value, int) or abs(value) <= _LARGEST_INT
            return fits and highs.setOptionValue(key, value).name == "kOk"

        return read_options(self.title, known, options, put)

    def run(self, problem: Problem, request: Request) -> Claim:
        highs = _configured(problem, request)
        emitted = _load(highs, replace(problem, maximize=False))
        _run(highs, problem, request)
        status, solution, info = status_of(highs), highs.getSolution(), highs.getInfo()
        x = solution.col_value if solution.value_valid or _near_miss(highs) else None
        if status == "unbounded":
            found, ray = highs.getPrimalRay()[1:]
            return Claim(status, ray if found else None)
        if status == "infeasible":
            found, ray = (False, []) if problem.has_integers else highs.getDualRay()[1:]
            return Claim(status, y=emitted.multipliers(ray) if found else None)
        if status == "primal infeasible or unbounded":
            return Claim("unbounded")
        status = _STATUSES.get(status, status)
        if problem.has_integers:
            return Claim(status, x, bound=info.mip_dual_bound if info.mip_node_count >= 0 else None)
        has_duals = solution.dual_valid or _near_miss(highs)
        return Claim(status, x, emitted.multipliers(solution.row_dual) if has_duals else None)


def instance(options: Options) -> Any:
    """Return a HiGHS instance with these options, which is silent unless they say otherwise."""
    import highspy

    highs = highspy.Highs()
    if "threads" in options:
        highs.resetGlobalScheduler(True)  # It refuses to resize the pool of an earlier solve.
    for key, value in {"output_flag": False, **options}.items():
        highs.setOptionValue(key, value)
    return highs


def _configured(problem: Problem, request: Request) -> Any:
    """Return a HiGHS instance with the request's options and with limits on its iterations."""
    method = request.options.get("solver", "choose")
    for feature, fitting in _METHODS.items():
        if method not in fitting and feature in features(problem):
            raise SvmError(
                f"HiGHS cannot use solver={method} on a problem with {feature.value}",
                help=f"leave the option out, or use: {', '.join(fitting)}",
            )
    # The active-set method can cycle for ever. When it does not, it takes a few steps a row.
    steps = min(1000 + 20 * (problem.width + problem.height), _LARGEST_INT // 10)
    limits = {"qp_iteration_limit": steps, "simplex_iteration_limit": 10 * steps}
    return instance({"output_flag": request.verbose, **limits, **request.options})


def _load(highs: Any, problem: Problem) -> Any:
    """Load the problem in flat order, unused variables too, and give the `Emitted` model.

    Pyomo's own `solve` redirects the process's descriptors, sets options only after HiGHS has
    dropped the small coefficients, ignores bad ones and gives no rays. So Pyomo only loads the
    model. That takes two private attributes, which is why pyproject.toml caps Pyomo's version.
    """
    from pyomo.common.gc_manager import PauseGC
    from pyomo.contrib.solver.solvers.highs import Highs as Interface

    from svmdsl.backends.emitter import emit, unlogged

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
    # HiGHS's clock keeps counting from one run to the next.
    highs.setOptionValue("time_limit", min(request.deadline.left, highs.getOptions().time_limit))
    attempts = REGULARISATIONS if problem.objective and problem.objective.products else [0.0]
    if "qp_regularization_value" in request.options:
        attempts = [request.options["qp_regularization_value"]]
    for regularisation in attempts:
        highs.clearSolver()
        highs.setOptionValue("qp_regularization_value", regularisation)
        if request.guess and problem.has_integers:
            _suggest(highs, problem, request.guess)
        highs.run()
        if status_of(highs) not in ("solve error", "not set") or _near_miss(highs):
            return


def _suggest(highs: Any, problem: Problem, guess: Point) -> None:
    """Give HiGHS the guess's integers. It fixes them and solves an LP for its first incumbent.
    `clearSolver` forgets them."""
    names = [name for name, block in problem.variables.items() if block.integer]
    columns = np.r_[tuple(map(problem.columns().get, names))]
    highs.setSolution(len(columns), columns, np.concatenate([guess[name] for name in names]))


def status_of(highs: Any) -> str:
    return highs.modelStatusToString(highs.getModelStatus()).lower()


def _near_miss(highs: Any) -> bool:
    """Return whether HiGHS reached an optimum and then rejected it as just outside its tolerances.

    It marks the point and the duals invalid, but they are there, and worth checking.
    """
    return status_of(highs) == "solve error" and any(highs.getSolution().row_dual)
