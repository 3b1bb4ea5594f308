"""Minimising a norm is minimising half its square, which needs no cone.

Before: minimise k·u + c, where u >= ‖e‖, k > 0 and u is used nowhere else.
After:  minimise ½‖e‖².

With N = ‖e‖, the objective is k·N + c and d(k·N) = (k/N)·d(½N²), so each dual is k/N times the
new one. At N = 0 there are no duals to report.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Dense, Expression, Problem
from svmdsl.rewrites.sphere import sole_norm
from svmdsl.rewrites.step import Step


def square(problem: Problem) -> Step | None:
    if problem.objective is None or not (found := sole_norm(problem.objective, problem)):
        return None
    name, slope, cone = found
    if slope <= 0:
        return None
    offset = float(problem.objective.constant[0])
    objective = Expression.product(cone.tail, cone.tail, Dense.row(np.full(cone.tail.size, 0.5)))
    squared = replace(problem.without([name, cone.name]), objective=objective, maximize=False)

    def back(answer: Answer) -> Answer:
        if answer.x is None:
            return answer
        norm = cone.norms(answer.x)
        duals = bound = None
        if answer.bound is not None:
            bound = offset + slope * float(np.sqrt(2 * max(answer.bound, 0)))
        if answer.duals is not None and norm[0] > 0 and bound != offset:
            duals = {row: dual * slope / norm[0] for row, dual in answer.duals.items()}
            duals[cone.name] = slope * np.append(1, -cone.tail.value(answer.x) / norm[0])
        return replace(answer, x={**answer.x, name: norm}, duals=duals, bound=bound)

    summary = "minimise half the square of the norm, which has the same best point"
    return Step("square", summary, squared, back, changes_objective=True)
