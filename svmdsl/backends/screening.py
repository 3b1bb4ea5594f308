"""Problems that no solver is asked about: broken numbers, and answers that need no solving."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Answer, Array, Coefficient, Expression, Problem, flatten
from svmdsl.problem.coefficients import Sparse, row_peak


@dataclass(frozen=True)
class Limits:
    """The sizes from which a solver misreads a number."""

    coefficient: float = 1e20
    infinity: float = 1e20
    """A cost, a bound or a right side this large is read as infinite."""


def bad_number(problem: Problem, solver: str, limits: Limits) -> str | None:
    """Why the solver must not see these numbers. It would answer, and wrongly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for what, values, limit in _numbers(problem, limits):
            peak = np.abs(values).max(initial=0)
            if not np.isfinite(peak):
                return f"{what} that is not a finite number"
            if peak >= limit:
                need = f"{solver} needs less than {limit:.0e}"
                return f"{what} of size {peak:.3g}, and {need}: rescale it"
    return None


def plain_answer(problem: Problem) -> Answer | None:
    """The answer if bounds cross, a constant row is false, or there are no variables at all."""
    zeros = {name: np.zeros(rows.size) for name, rows in problem.rows.items()}
    zeros |= {name: np.zeros(c.size + c.tail.size) for name, c in problem.cones.items()}
    for block in problem.variables.values():
        if np.any(block.lower > block.upper):
            return Answer("infeasible", reason=f"the bounds of {block.name} cross")
    for name, rows in problem.rows.items():
        constant = rows.body.constant
        broken = constant != 0 if rows.relation == "==" else constant < 0
        if broken.any() and (broken := broken & _is_constant(rows.body)).any():
            return Answer("infeasible", farkas=zeros | {name: -np.sign(constant) * broken})
    if problem.width:
        return None
    x = {name: np.zeros(0) for name in problem.variables}
    for name, cones in problem.cones.items():
        heads, norms = cones.head.value(x), cones.norms(x)
        if (broken := heads < norms).any():
            tails = -cones.tail.value(x) * broken[cones.owners]
            return Answer("infeasible", farkas=zeros | {name: np.append(norms * broken, tails)})
        if cones.exact and np.any(heads != norms):
            return Answer("infeasible")
    return Answer("feasible" if problem.objective is None else "optimal", x, zeros)


def _numbers(problem: Problem, limits: Limits) -> Iterator[tuple[str, Array, float]]:
    for block in problem.variables.values():
        bounds = np.append(block.lower[block.lower != -np.inf], block.upper[block.upper != np.inf])
        yield "a variable has a bound", bounds, limits.infinity
    for body in problem.expressions()[problem.objective is not None :]:
        yield "a constraint has a constant", body.constant, limits.infinity
        for peaks in _peaks(body):
            yield "a constraint has a coefficient", peaks, limits.coefficient
    if problem.objective is None:
        return
    if any(rows.body.products for rows in problem.rows.values()):
        for peaks in _peaks(problem.objective):
            yield "the objective has a coefficient", peaks, limits.infinity
        yield "the objective has a constant", problem.objective.constant, np.inf
        return
    objective = flatten(problem).objective
    for peaks in (objective.hessian.diagonal, _peak(objective.hessian.matrix)):
        yield "the objective has a curvature", peaks, limits.coefficient
    yield "the objective has a coefficient", objective.linear, limits.infinity
    yield "the objective has a constant", np.array([objective.constant]), np.inf


def _peaks(expression: Expression) -> Iterator[Array]:
    yield from map(_peak, expression.linear.values())
    for each in expression.products:
        yield _peak(each.weights)
        for factor in (each.left, each.right):
            yield factor.constant
            yield from _peaks(factor)


def _peak(block: Coefficient) -> Array:
    return block.matrix.data if isinstance(block, Sparse) else row_peak(block)


def _is_constant(body: Expression) -> Array:
    blocks = [*body.linear.values(), *(each.weights for each in body.products)]
    return sum(map(row_peak, blocks), np.zeros(body.size)) == 0
