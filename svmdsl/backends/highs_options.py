"""The options that HiGHS runs with: safe defaults, then the user's, none silently ignored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from svmdsl.backends.base import Settings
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

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def configure(highs: Any, problem: Problem, settings: Settings) -> None:
    # The active-set method can cycle for ever. When it does not, it takes a few steps a row.
    steps = min(1000 + 20 * (problem.width + problem.height), 2**31 - 1)
    limits = {"qp_iteration_limit": steps, "simplex_iteration_limit": min(10 * steps, 2**31 - 1)}
    options = {"output_flag": settings.verbose, **DEFAULTS, **limits, **settings.options}
    for key, value in options.items():
        _set(highs, key, value)
    _check_method(highs.getOptions().solver, problem)


def regularisations(problem: Problem, settings: Settings) -> tuple[float, ...]:
    """What to add to the Hessian's diagonal, in the order to try.

    Anything added moves the optimum, far if a variable is large. But with nothing added HiGHS
    calls a singular Hessian non-convex when it meets a flat direction.
    """
    if "qp_regularization_value" in settings.options:
        return (float(settings.options["qp_regularization_value"]),)
    return (0.0, 1e-12, 1e-9, 1e-7) if _is_quadratic(problem) else (0.0,)


@contextmanager
def threads(settings: Settings) -> Iterator[None]:
    """HiGHS has one pool of threads a process, and fails a solve that asks for another size."""
    from highspy import Highs

    if "threads" not in settings.options:
        yield
        return
    Highs.resetGlobalScheduler(True)
    try:
        yield
    finally:
        Highs.resetGlobalScheduler(True)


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


def _set(highs: Any, key: str, value: str | float | bool) -> None:
    from highspy import HighsOptionType as Type
    from highspy import HighsStatus

    status, kind = highs.getOptionType(key)
    if status != HighsStatus.kOk:
        close = get_close_matches(key, [n for n in dir(highs.getOptions()) if n[0] != "_"], n=1)
        help = f"did you mean {close[0]}?" if close else "the HiGHS manual lists its options"
        raise SvmError(f"HiGHS has no option {key!r}", help=help)
    readers: dict[Any, tuple[Callable[[Any], Any], str]] = {
        Type.kBool: (_truth, "true or false"),
        Type.kInt: (_whole, "a whole number in the range that the HiGHS manual gives"),
        Type.kDouble: (_number, "a number in the range that the HiGHS manual gives"),
        Type.kString: (str, "one of the values in the HiGHS manual that this build supports"),
    }
    read, wanted = readers[kind]
    try:
        accepted = highs.setOptionValue(key, read(value)) == HighsStatus.kOk
    except (KeyError, ValueError):
        accepted = False
    if not accepted:
        raise SvmError(f"HiGHS does not accept {key}={value}", help=f"{key} takes {wanted}")


def _truth(value: Any) -> bool:
    return _TRUTHS[value.lower()] if isinstance(value, str) else {0: False, 1: True}[value]


def _number(value: Any) -> float:
    if isinstance(value, bool) or math.isnan(float(value)):
        raise ValueError(value)
    return float(value)


def _whole(value: Any) -> int:
    number = _number(value)
    if not number.is_integer() or abs(number) >= 2**31:
        raise ValueError(value)
    return int(number)
