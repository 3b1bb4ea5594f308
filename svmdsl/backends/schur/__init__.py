"""svmdsl's own solver for LP and QP: an interior-point method on the Schur complement.

It follows Ferris and Munson, and Woodsend and Gondzio. A step costs one pass of BLAS over the data
and one small dense factorisation, wherever `problem/arrow.py` finds a small core.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from svmdsl.backends.base import QP
from svmdsl.backends.external import Claim, External, Request
from svmdsl.backends.options import Options, read_options
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Problem, flatten
from svmdsl.problem.arrow import arrow

MAX_CORE = 32_000
"""The largest dense system that it will factorise."""

QUICK_STEP = 1e10
"""With less arithmetic than this in a step, Python sees Ctrl-C and the clock often enough."""


class Schur(External):
    """The interior-point solver, as it is listed, chosen and called."""

    name = title = "schur"
    package = "svmdsl"
    classes = (QP,)
    defaults = {"tolerance": 1e-12, "max_iterations": 150}
    modules = ("svmdsl.backends.schur.interior",)

    def suitability(self, shape: Shape) -> Suitability:
        if shape.is_small:
            return Suitability(0.8, shape.description)
        why = f"each of its steps comes down to one dense system of {shape.core:,} unknowns"
        return Suitability(0.8 if shape.has_small_core else 0, why)

    def check(self, options: Options) -> Options:
        return read_options(self.title, self.defaults, options, lambda _, value: value > 0)

    def stops_by_itself(self, problem: Problem) -> bool:
        with np.errstate(all="ignore"):
            return arrow(flatten(problem)).work <= QUICK_STEP

    def run(self, problem: Problem, request: Request) -> Claim:
        from svmdsl.backends.schur.interior import minimise

        flat = flatten(problem)
        if (core := arrow(flat).core) > MAX_CORE:
            return Claim(f"it needs a dense system of {core:,} rows, and its limit is {MAX_CORE:,}")
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            return minimise(flat, request.deadline, request.verbose, **request.options)
        return Claim("singular")
