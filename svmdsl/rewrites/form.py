"""Kernels with every entry worked out, which is how all but a few solvers take them."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.problem import Expression, Problem
from svmdsl.problem.expression import Products, proportion
from svmdsl.problem.operators import Diagonal
from svmdsl.rewrites.step import Step, rewritten


def form(problem: Problem) -> Step | None:
    if not problem.grams:
        return None
    rows = max(gram.shape[0] for gram in problem.grams)
    summary = f"work out the kernel for every pair of the {rows:,} rows"
    return Step("form", summary, rewritten(problem, formed))


def formed(expression: Expression) -> Expression:
    if not expression.grams:
        return expression
    products = (
        replace(p.with_factors(formed), weights=p.weights.formed()) for p in expression.products
    )
    linear = {name: block.formed() for name, block in expression.linear.items()}
    return Expression(expression.constant, linear, tuple(map(as_squares, products))).simplified()


def as_squares(each: Products) -> Products:
    """Return the products, as a sum of squares if their factors are proportional."""
    if each.is_squares or (ratio := proportion(each.left, each.right)) is None:
        return each
    return Products(each.weights @ Diagonal(ratio), each.left, each.left)
