"""The options that HiGHS runs with: safe defaults, then the user's, none silently ignored."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from svmdsl.backends.base import Settings
from svmdsl.errors import SvmError
from svmdsl.problem import Problem

SMALLEST_COEFFICIENT = 1e-12
"""HiGHS drops coefficients up to a threshold, which can be no lower than this."""

DEFAULTS: dict[str, str | float | bool] = {
    "small_matrix_value": SMALLEST_COEFFICIENT,
    "qp_regularization_value": 0.0,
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


def _set(highs: Any, key: str, value: str | float | bool) -> None:
    from highspy import HighsOptionType as Type
    from highspy import HighsStatus

    status, kind = highs.getOptionType(key)
    if status != HighsStatus.kOk:
        close = get_close_matches(key, [n for n in dir(highs.getOptions()) if n[0] != "_"], n=1)
        help = f"did you mean {close[0]}?" if close else "the HiGHS manual lists its options"
        raise SvmError(f"HiGHS has no option {key!r}", help=help)
    read, wanted = {
        Type.kBool: (_truth, "true or false"),
        Type.kInt: (_whole, "a whole number in the range that the HiGHS manual gives"),
        Type.kDouble: (_number, "a number in the range that the HiGHS manual gives"),
        Type.kString: (str, "one of the values in the HiGHS manual that this build supports"),
    }[kind]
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
