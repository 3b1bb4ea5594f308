"""Kernels as stored matrices, which is how the solvers take them.

`form` works out every entry. `explicit` first writes a polynomial kernel of large rows as the
features that it stands for.

Before: minimise zᵀK·z + an affine part, where K = ΦΦᵀ has huge entries.
After:  minimise ‖Φᵀz‖² + the same.

At the optimum the terms of zᵀK·z nearly cancel, and rounding in K swamps what is left. The entries
of Φ are only the square roots of those. The answer is refused if K·z, which is how the model makes
its decisions, is still lost in rounding.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Dense, Diagonal, Expression, Point, Problem, Products
from svmdsl.problem.expression import proportion
from svmdsl.problem.operators import Kernel
from svmdsl.problem.squares import norm_form
from svmdsl.rewrites.step import Step, rewritten

TOLERABLE = 1e-2
"""Rounding in K·z, as a share of the objective's slopes, which in a dual are the margin."""


def form(problem: Problem) -> Step | None:
    if not problem.grams:
        return None
    rows = max(gram.shape[0] for gram in problem.grams)
    summary = f"work out the kernel for every pair of the {rows:,} rows"
    return Step("form", summary, rewritten(problem, _formed))


def _formed(expression: Expression) -> Expression:
    """Return the expression with each of its kernels stored."""
    if not expression.grams:
        return expression
    products = (
        replace(p.with_factors(_formed), weights=p.weights.formed()) for p in expression.products
    )
    linear = {name: block.formed() for name, block in expression.linear.items()}
    return Expression(expression.constant, linear, tuple(map(as_squares, products))).simplified()


def as_squares(each: Products) -> Products:
    """Return the products, as a sum of squares if their factors are proportional."""
    if each.is_squares or (ratio := proportion(each.left, each.right)) is None:
        return each
    return Products(each.weights @ Diagonal(ratio), each.left, each.left)


def explicit(problem: Problem) -> Step | None:
    objective = problem.objective
    if objective is None or not objective.linear:
        return None
    quadratic = Expression(np.zeros(1), {}, objective.products)
    if not quadratic.grams or any(gram.features is None for gram in quadratic.grams):
        return None
    if not (found := norm_form(quadratic)):
        return None
    root = _formed(found[0])
    root = root.take(np.flatnonzero(root.term_counts() + np.abs(root.constant)))
    squares = Expression.product(root, root, Dense.row(np.ones(root.size)))
    slope = max(block.row_peak()[0] for block in objective.linear.values())

    def back(answer: Answer) -> Answer:
        noise = 0.0 if answer.x is None else _rounding(quadratic, answer.x)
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


def _rounding(quadratic: Expression, x: Point) -> float:
    """Estimate the rounding error in K·z. The errors of its terms are independent, so they add as a
    norm. Each is about a quarter of ε, as rounding is to the nearest."""
    sizes = [
        term.gram.diagonal.max() * np.linalg.norm(term.right.dot(x[name]))
        for each in quadratic.products
        for name, block in (*each.left.linear.items(), *each.right.linear.items())
        for term in (block.terms if isinstance(block, Kernel) else ())
    ]
    return float(np.finfo(float).eps / 4 * max(sizes, default=0))
