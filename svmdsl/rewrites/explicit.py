"""A polynomial kernel of large rows, as the features that it stands for.

Before: minimise zᵀK·z + an affine part, where K = ΦΦᵀ has huge entries.
After:  minimise ‖Φᵀz‖² + the same.

At the optimum the terms of zᵀK·z nearly cancel, and rounding in K swamps what is left. The entries
of Φ are only the square roots of those. The answer is refused if K·z, which is how the model makes
its decisions, is still lost in rounding.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Dense, Expression, Problem
from svmdsl.problem.operators import Kernel
from svmdsl.problem.squares import norm_form
from svmdsl.rewrites.form import formed
from svmdsl.rewrites.step import Step

TOLERABLE = 1e-2
"""Rounding in K·z, as a share of the objective's slopes, which in a dual are the margin."""


def explicit(problem: Problem) -> Step | None:
    objective = problem.objective
    if objective is None or not objective.linear:
        return None
    quadratic = Expression(np.zeros(1), {}, objective.products)
    if not quadratic.grams or any(gram.features is None for gram in quadratic.grams):
        return None
    if not (found := norm_form(quadratic)):
        return None
    root = formed(found[0])
    root = root.take(np.flatnonzero(root.term_counts() + np.abs(root.constant)))
    squares = Expression.product(root, root, Dense.row(np.ones(root.size)))
    slope = max(block.row_peak()[0] for block in objective.linear.values())

    def back(answer: Answer) -> Answer:
        noise = 0.0 if answer.x is None else _rounding(quadratic, answer)
        if noise <= TOLERABLE * slope:
            return answer
        reason = (
            f"the kernel's values are so large that rounding moves each decision by {noise:.0e}: "
            "standardize the data, or lower the parameters that make those values so large"
        )
        return replace(answer, status="unsolved", duals=None, reason=reason)

    summary = f"write the polynomial kernel as dot products of {root.size:,} features"
    after = replace(problem, objective=objective.affine_part + squares)
    return Step("explicit", summary, after, back)


def _rounding(quadratic: Expression, answer: Answer) -> float:
    """Estimate the rounding error in K·z. The errors of its terms are independent, so they add as a
    norm. Each is about a quarter of ε, as rounding is to the nearest."""
    assert answer.x is not None
    sizes = [
        term.gram.diagonal.max() * np.linalg.norm(term.right.dot(answer.x[name]))
        for each in quadratic.products
        for name, block in (*each.left.linear.items(), *each.right.linear.items())
        for term in (block.terms if isinstance(block, Kernel) else ())
    ]
    return float(np.finfo(float).eps / 4 * max(sizes, default=0))
