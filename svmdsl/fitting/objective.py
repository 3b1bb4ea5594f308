"""An answer's status, where a monotone function was taken off the objective."""

from __future__ import annotations

import math
from dataclasses import replace

from svmdsl.problem import Answer, Problem
from svmdsl.problem.tolerances import RELATIVE


def with_outer(answer: Answer, problem: Problem) -> Answer:
    """The function may have no value at the optimum, or level off where its argument does not."""
    if not problem.outer:
        return answer
    if answer.status == "unbounded" and math.isfinite(limit := problem.reported(-math.inf)[0]):
        reason = f"the objective comes ever nearer to {limit + 0.0:g}, so there is no optimum"
        return Answer("unsolved", reason=reason)
    if answer.x is None or answer.status == "unbounded":
        return answer
    value, slope = problem.reported(cost := problem.cost(answer.x))
    if not math.isfinite(value):
        return Answer("unsolved", reason="the objective has no finite value at its best point")
    if answer.status == "optimal" and answer.bound is not None:
        # A value of about 0, as log(1) is, is judged by what the last digits of the cost are worth.
        size = max(abs(value), 1e-3 * abs(slope * cost))
        if abs(problem.reported(answer.bound)[0] - value) > RELATIVE * size:
            reason = "its objective is not within 1e-6 of its bound in the model as written"
            return replace(answer, status="unsolved", duals=None, reason=reason)
    return answer if math.isfinite(slope) else replace(answer, duals=None)
