"""The options that HiGHS runs with: safe defaults, then the user's, none silently ignored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from svmdsl.backends.external import Request
from svmdsl.backends.options import assign, unknown
from svmdsl.errors import SvmError
from svmdsl.problem import Feature, Problem

SMALLEST_COEFFICIENT = 1e-12
"""HiGHS drops coefficients up to a threshold, which can be no lower than this."""

DEFAULTS: dict[str, str | float | bool] = {
    "small_matrix_value": SMALLEST_COEFFICIENT,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "mip_feasibility_tolerance": 1e-9,
    "mip_rel_gap": 1e-7,
    "mip_abs_gap": 0.0,
}


def check(options: Mapping[str, Any]) -> None:
    import highspy

    _put(highspy.Highs(), {"output_flag": False, **options})


def configure(highs: Any, problem: Problem, request: Request) -> None:
    if "threads" in request.options:
        highs.resetGlobalScheduler(True)  # It refuses to resize the pool of an earlier solve.
    # The active-set method can cycle for ever. When it does not, it takes a few steps a row.
    steps = min(1000 + 20 * (problem.width + problem.height), 2**31 - 1)
    limits = {"qp_iteration_limit": steps, "simplex_iteration_limit": min(10 * steps, 2**31 - 1)}
    _put(highs, {"output_flag": request.verbose, **DEFAULTS, **limits, **request.options})
    _check_method(highs.getOptions().solver, problem)


def regularisations(problem: Problem, request: Request) -> tuple[float, ...]:
    """What to add to the Hessian's diagonal, in the order to try.

    Anything added moves the optimum, far if a variable is large. But with nothing added HiGHS
    calls a singular Hessian non-convex when it meets a flat direction.
    """
    if "qp_regularization_value" in request.options:
        return (float(request.options["qp_regularization_value"]),)
    return (0.0, 1e-12, 1e-9, 1e-7) if _is_quadratic(problem) else (0.0,)


def _is_quadratic(problem: Problem) -> bool:
    return problem.objective is not None and problem.objective.degree == 2


def _check_method(method: str, problem: Problem) -> None:
    """HiGHS quietly puts another method in the place of one that does not fit the problem."""
    if problem.has_integers:
        what, fitting = Feature.INTEGERS, ["choose"]
    elif _is_quadratic(problem):
        what, fitting = Feature.QUADRATIC, ["choose", "qpasm", "hipo"]
    else:
        return
    if method not in fitting:
        raise SvmError(
            f"HiGHS cannot use solver={method} on a problem with {what.value}",
            help=f"leave the option out, or use: {', '.join(fitting)}",
        )


def _put(highs: Any, options: Mapping[str, Any]) -> None:
    from highspy import HighsOptionType as Type
    from highspy import HighsStatus

    kinds = {Type.kBool: bool, Type.kInt: int, Type.kDouble: float, Type.kString: str}
    for key, value in options.items():
        status, kind = highs.getOptionType(key)
        if status != HighsStatus.kOk:
            raise unknown("HiGHS", key, (n for n in dir(highs.getOptions()) if n[0] != "_"))

        def accepts(read: Any, key: str = key) -> bool:
            fits = not isinstance(read, int) or abs(read) < 2**31
            return fits and highs.setOptionValue(key, read) == HighsStatus.kOk

        assign("HiGHS", key, value, kinds[kind], accepts)
