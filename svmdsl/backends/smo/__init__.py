"""svmdsl's own solver for kernels: decomposition, for a QP with bounds and few shared rows.

It reads the Hessian a block or a few columns at a time, so a kernel is never held whole.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.backends.external import External, Request
from svmdsl.backends.options import set_attributes
from svmdsl.backends.smo.reading import read
from svmdsl.backends.suitability import ON_REQUEST, Shape, Suitability
from svmdsl.problem import Answer, Feature, Problem, flatten
from svmdsl.problem.form import Form
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.threads import pooled_threads
from svmdsl.problem.tolerances import RELATIVE

LEAST_COLUMNS = 400
"""Below this, factorising the whole Hessian takes less time than loading Numba."""

LEAST_PATIENCE, FACTOR_RATE = 3.0, 1e9
"""An interior-point method takes about n³ / FACTOR_RATE seconds, whatever the conditioning."""


@dataclass
class Options:
    gap: float = RELATIVE / 2
    """The share of the objective at which it stops."""


class Smo(External):
    name = "smo"
    title = "smo"
    package = "svmdsl"
    classes = (frozenset({Feature.QUADRATIC}),)
    gives_duals = True
    install = "it comes with svmdsl"
    modules = ("svmdsl.backends.smo.price",)
    form = Form.DUAL
    takes_start = True
    closes_gap = True

    def refusal(self, problem: Problem) -> str | None:
        if read(problem) is None:
            return "smo takes a kernel model, or a QP with a full Hessian, bounds and a few rows"
        return None

    def suitability(self, shape: Shape) -> Suitability:
        problem = shape.problem
        if problem.width < LEAST_COLUMNS or not problem.objective:
            return ON_REQUEST
        if is_sum_of_squares(problem.objective) or self.refusal(problem):
            return ON_REQUEST
        hessian = flatten(problem).objective.hessian
        if len(hessian.columns) < LEAST_COLUMNS or not hessian.matrix.is_dense:
            return ON_REQUEST
        why = "it has a dense Hessian, and little else but bounds"
        return Suitability(1.0, why, LEAST_PATIENCE + len(hessian.columns) ** 3 / FACTOR_RATE)

    def check(self, options: Mapping[str, Any]) -> None:
        _options(options)

    def stops_by_itself(self, problem: Problem) -> bool:
        return True

    def run(self, problem: Problem, request: Request) -> Answer:
        from svmdsl.backends.smo.price import solve

        reading = read(problem)
        assert reading is not None
        flat, start = reading.flat, request.start and request.start.x
        with np.errstate(all="ignore"), pooled_threads():
            share = _options(request.options).gap
            found = solve(
                reading, flat.join_point(start) if start else None, share, request.deadline
            )
        ending, x = found.inner.ending, flat.point(found.x)
        if ending == "infeasible":
            return Answer("infeasible", farkas=flat.duals(found.y))
        if found.inner.ray is not None:
            return Answer("unbounded", x, ray=flat.point(reading.outward(found.inner.ray)))
        judged = np.isfinite(found.inner.value)
        last = Answer("unsolved", x, flat.duals(found.y)) if judged else Answer("unsolved")
        return self.concluded(ending, last, problem, request)


def _options(given: Mapping[str, Any]) -> Options:
    options = Options()
    set_attributes("smo", options, given, lambda: 0 < options.gap < 1)
    return options
