"""svmdsl's own solver for kernels: decomposition, for a QP with bounds and few shared rows.

It reads the Hessian a block or a few columns at a time, so a kernel is never held whole.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl import progress
from svmdsl.backends.external import External, Request
from svmdsl.backends.options import set_attributes
from svmdsl.backends.smo.reading import read
from svmdsl.backends.suitability import ON_REQUEST, Shape, Suitability
from svmdsl.problem import Answer, Feature, Problem, flatten
from svmdsl.problem.form import Form
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.threads import pooled_threads
from svmdsl.problem.tolerances import RELATIVE

LEAST_COLUMNS, MANY_COLUMNS = 400, 2000
"""Below the first, factorising the whole Hessian takes less time than loading Numba. So does
factorising a kernel with fewer rows, unless very many variables share them, as pairs do."""


@dataclass
class Options:
    tolerance: float = RELATIVE / 2
    """It stops once the gap is this share of the objective."""


class Smo(External):
    name = "smo"
    title = "smo"
    package = "svmdsl"
    classes = (frozenset({Feature.QUADRATIC}),)
    speciality = "QP with a kernel"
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
        rows = max((gram.shape[0] for gram in problem.grams), default=problem.width)
        if rows < LEAST_COLUMNS and problem.width < MANY_COLUMNS:
            return ON_REQUEST
        if is_sum_of_squares(problem.objective) or self.refusal(problem):
            return ON_REQUEST
        hessian = flatten(problem).objective.hessian
        if len(hessian.columns) < LEAST_COLUMNS or not hessian.matrix.is_dense:
            return ON_REQUEST
        return Suitability(1.0, "it has a dense Hessian, and little else but bounds")

    def check(self, options: Mapping[str, Any]) -> None:
        _options(options)

    def stops_by_itself(self, problem: Problem) -> bool:
        return True

    def run(self, problem: Problem, request: Request) -> Answer:
        from svmdsl.backends.smo.price import solve

        reading = read(problem)
        assert reading is not None
        flat, start = reading.flat, request.start and request.start.x
        log = progress.listening(_log) if request.verbose else nullcontext()
        with np.errstate(all="ignore"), pooled_threads(), log:
            share = _options(request.options).tolerance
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


def _log(doing: str, share: float | None) -> None:
    print(doing, file=sys.stderr)


def _options(given: Mapping[str, Any]) -> Options:
    options = Options()
    set_attributes("smo", options, given, lambda: 0 < options.tolerance < 1)
    return options
