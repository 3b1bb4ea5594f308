"""Kernels with every entry worked out, which is how all but a few solvers take them."""

from __future__ import annotations

from dataclasses import replace

from svmdsl.problem import Expression, Operator, Problem
from svmdsl.problem.expression import Products, proportion
from svmdsl.problem.operators import Diagonal, Kernel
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
        replace(p.with_factors(formed), weights=_held(p.weights)) for p in expression.products
    )
    linear = {name: _held(block) for name, block in expression.linear.items()}
    return Expression(expression.constant, linear, tuple(map(as_squares, products))).simplified()


def _held(block: Operator) -> Operator:
    return block.formed() if isinstance(block, Kernel) else block


def as_squares(each: Products) -> Products:
    """The same, as a sum of squares if its factors are proportional."""
    if each.is_squares or (ratio := proportion(each.left, each.right)) is None:
        return each
    return Products(each.weights @ Diagonal(ratio), each.left, each.left)
