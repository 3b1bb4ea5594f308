"""Naming what is squared, so that the Hessian is diagonal and the data stays in the rows.

Before: minimise Σ c·e², where e mixes several variables.
After:  minimise Σ c·r², with r == e.

Multiplying out would square the data's condition number, and could not be undone by centring.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Problem
from svmdsl.problem.expression import Point, Products
from svmdsl.problem.kind import is_sum_of_squares
from svmdsl.problem.squares import with_named_squares
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import Step


def lift(problem: Problem) -> Step | None:
    if problem.objective is None or not is_sum_of_squares(problem.objective):
        return None
    after, lifted = with_named_squares(problem)
    if not lifted:
        return None

    def back(answer: Answer) -> Answer:
        if not (answer.x and answer.duals):
            return answer
        found = [_value(each, answer.x, answer.duals[name]) for name, each in lifted.items()]
        return replace(answer, squared=tuple(found))

    summary = "give each squared expression a variable of its own"
    return Step("lift", summary, after, back)


def _value(squares: Products, x: Point, duals: Array) -> tuple[Array, Array]:
    """Return the squared value, and its rounding error. The value is also the multiplier of its row
    over 2c, which is the more accurate, and is used where the two agree but for rounding."""
    direct, error = squares.left.value(x), ROUNDING * squares.left.magnitude(x)
    curvature = 2 * squares.weights.tdot(np.ones(1))
    implied = np.divide(duals, curvature, out=direct.copy(), where=curvature > 0)
    return np.where(np.abs(implied - direct) <= error, implied, direct), 2 * error
