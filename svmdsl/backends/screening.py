"""Screening a problem before a solver sees it, for numbers that the solver would misread and for
answers that need no solving."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Expression, Operator, Problem
from svmdsl.problem.flat import coefficients
from svmdsl.problem.quadratic import expand

INFINITY = 1e20
"""Solvers read a cost, a bound or a right side this large as infinite."""


def bad_number(problem: Problem, solver: str, too_large: float, too_small: float) -> str | None:
    """Return the reason why the solver must not see the problem's numbers, if there is one. Given
    such a number, a solver does not fail but answers wrongly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for what, values, limit in _numbers(problem, too_large):
            peak = np.abs(values).max(initial=0)
            if not np.isfinite(peak):
                return f"{what} that is not a finite number"
            if peak >= limit:
                return f"{what} too far in size from the rest of the model for {solver}"
    if problem.has_integers and _loses_a_line(problem, too_small):
        # An integer answer is taken on trust, so nothing later would notice the loss.
        return f"a constraint or a variable has only coefficients so small that {solver} drops them"
    return None


def plain_answer(problem: Problem) -> Answer | None:
    """Return the answer if bounds cross, a constant row is false, or nothing depends on a variable.
    Some solvers fail on such problems."""
    zeros = {name: np.zeros(size) for name, size in dual_sizes(problem).items()}
    x = {}
    for name, block in problem.variables.items():
        lower, upper = block.lower, block.upper
        if block.integer:
            lower, upper = np.ceil(lower), np.floor(upper)
        if np.any(lower > upper):
            return Answer("infeasible", reason=f"the bounds of {name} leave it no value")
        x[name] = np.clip(0.0, lower, upper)
    for name, rows in problem.rows.items():
        constant = rows.body.constant
        broken = constant != 0 if rows.relation == "==" else constant < 0
        if broken.any() and (broken := broken & _is_constant(rows.body)).any():
            return Answer("infeasible", farkas=zeros | {name: -np.sign(constant) * broken})
    if problem.cones or not all(_is_constant(each).all() for each in problem.expressions()):
        return None
    if problem.objective is None:
        return Answer("feasible", x, zeros)
    return Answer("optimal", x, zeros, problem.cost(x), "solver")


def dual_sizes(problem: Problem) -> dict[str, int]:
    """Return the number of multipliers of each block of rows or cones."""
    sizes = {name: rows.size for name, rows in problem.rows.items()}
    return sizes | {name: cones.size + cones.tail.size for name, cones in problem.cones.items()}


def _loses_a_line(problem: Problem, dropped: float) -> bool:
    """Return whether some row or column has entries, and all of them would be dropped."""
    bodies = [body for body in replace(problem, objective=None).expressions() if not body.products]
    matrix = abs(coefficients(bodies, problem.columns()))
    if not matrix.nnz:
        return False
    peaks = np.concatenate([matrix.max(axis=axis).data for axis in (0, 1)])
    return bool(np.any((peaks > 0) & (peaks <= dropped)))


def _numbers(problem: Problem, too_large: float) -> Iterator[tuple[str, Array, float]]:
    """Yield each kind of number in the problem, with the size from which it is misread."""
    for block in problem.variables.values():
        bounds = np.append(block.lower[block.lower != -np.inf], block.upper[block.upper != np.inf])
        yield "a variable has a bound", bounds, INFINITY
    for body in replace(problem, objective=None).expressions():
        yield "a constraint has a constant", body.constant, INFINITY
        for peaks in _peaks(body):
            yield "a constraint has a coefficient", peaks, too_large
    if problem.objective is not None:
        objective = expand(problem.objective, problem.columns())
        for peaks in (objective.hessian.diagonal, _peak(objective.hessian.matrix)):
            yield "the objective has a curvature", peaks, too_large
        yield "the objective has a coefficient", objective.linear, INFINITY
        yield "the objective has a constant", np.array([objective.constant]), np.inf


def _peaks(expression: Expression) -> Iterator[Array]:
    """Yield arrays that hold the largest coefficients of the expression, and of its products."""
    yield from map(_peak, expression.linear.values())
    for each in expression.products:
        yield _peak(each.weights)
        for factor in (each.left, each.right):
            yield factor.constant
            yield from _peaks(factor)


def _peak(block: Operator) -> Array:
    return block.row_peak() if block.is_dense else block.sparse().data


def _is_constant(body: Expression) -> Array:
    """Return, for each row, whether it depends on no variable."""
    blocks = [*body.linear.values(), *(each.weights for each in body.products)]
    return sum((block.row_peak() for block in blocks), np.zeros(body.size)) == 0
