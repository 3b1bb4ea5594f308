"""Lifting a faint objective clear of the solvers' absolute tolerances, by a power of two."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Problem, flatten

FAINT = 1e-3


def magnified(solve: Callable[[Problem], Answer], problem: Problem) -> Answer:
    if problem.objective is None:
        return solve(problem)
    linear_rows = not problem.has_quadratic_rows
    objective = flatten(problem if linear_rows else replace(problem, rows={})).objective
    peak = np.abs(np.append(objective.linear, objective.hessian.full_diagonal())).max()
    if not sys.float_info.min < peak < FAINT:
        return solve(problem)
    factor = 2.0 ** -math.frexp(peak)[1]
    answer = solve(replace(problem, objective=problem.objective.scaled(factor)))
    duals = answer.duals and {name: values / factor for name, values in answer.duals.items()}
    return replace(answer, duals=duals, bound=answer.bound and answer.bound / factor)
