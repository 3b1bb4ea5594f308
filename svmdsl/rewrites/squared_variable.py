"""A variable that appears only as its square is solved for that square.

Before: R appears only as R², and somewhere the model gains from a larger R².
After:  S stands for R², between the least and the greatest square that R's bounds allow.

R is then √S, or -√S where only that lies within its bounds. The rows, and so their duals, are
unchanged.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Expression, Point, Problem, Products, Sparse, Variables
from svmdsl.rewrites.step import Step, changing, rewritten


def squared_variable(problem: Problem) -> Step | None:
    costs = [-rows.body for rows in problem.rows.values() if rows.body.products]
    costs += [r.body for r in problem.rows.values() if r.relation == "==" and r.body.products]
    costs += [problem.objective] if problem.objective else []
    for each in (each for cost in costs for each in cost.products):
        if (name := _squared(each)) and each.weights.row_range()[0].any():
            block = problem.variables[name]
            if not (block.helper or block.integer) and _only_squared(name, problem):
                return _step(block, problem)
    return None


def _squared(product: Products) -> str | None:
    """Return the block, if each product is a multiple of the square of one of its entries."""
    left, right = product.left, product.right
    if len(left.linear) != 1 or left.linear.keys() != right.linear.keys():
        return None
    if any(e.constant.any() or e.term_counts().max(initial=0) > 1 for e in (left, right)):
        return None
    (name,) = left.linear
    first, second = (abs(each.linear[name].sparse()).sign() for each in (left, right))
    return None if (first != second).nnz else name


def _only_squared(name: str, problem: Problem) -> bool:
    return all(
        name not in expression.linear
        and all(_squared(p) for p in expression.products if name in p.names)
        for expression in problem.expressions()
    )


def _step(block: Variables, problem: Problem) -> Step:
    name, low, high = block.name, block.lower, block.upper
    lower, upper = np.clip(0, low, high) ** 2, np.maximum(low**2, high**2)
    square = replace(block, name=problem.fresh(f"{name}_squared"), lower=lower, upper=upper)

    def changed(expression: Expression) -> Expression:
        whole = expression.without(name)
        for each in expression.products:
            if name in each.left.linear:
                both = each.left.linear[name].sparse() * each.right.linear[name].sparse()
                whole += square.expression.mapped_by(each.weights @ Sparse(both.tocsr()))
        return whole

    def rooted(x: Point) -> Point:
        root = np.sqrt(np.clip(x[square.name], lower, upper))
        return {name: np.clip(np.where(root <= high, root, -root), low, high)}

    summary = f"solve for the square of {name}, which appears only squared"
    after = rewritten(problem, changed).without([name]).including(square)
    back = changing(x=rooted, ray=lambda ray: {name: np.sqrt(abs(ray[square.name]))})
    return Step("squared variable", summary, after, back)
