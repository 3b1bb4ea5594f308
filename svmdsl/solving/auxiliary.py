"""Problems whose optima are certificates for another problem, for when its solver gives none."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.certify.attainment import constant_rows
from svmdsl.problem import Cones, Expression, Grid, Point, Problem, Rows, Variables, flatten
from svmdsl.problem.choices import decided
from svmdsl.problem.cones.base import heads_and_tails
from svmdsl.problem.operators import Array, Dense, Sparse
from svmdsl.rewrites.step import rewritten


def elastic(problem: Problem) -> Problem:
    """Return the problem of minimising the amount by which every row is loosened. At a positive
    optimum, its duals add the rows up to a contradiction."""
    give = Variables.added(problem.fresh("give"), 1, lower=0)

    def loosened(body: Expression, rates: Array | float = 1.0) -> Expression:
        share = give.expression.take(np.zeros(body.size, dtype=int)).scaled(rates)
        return body + share if np.any(rates) else body

    after = replace(problem.including(give), objective=give.expression, maximize=False)
    for r in problem.rows.values():
        after = after.including(replace(r, body=loosened(r.body), relation=">="))
        if r.relation == "==":
            after = after.including(Rows(f"{r.name} reversed", loosened(-r.body), ">=", r.grid))
    for c in problem.cones.values():
        heads, tails = heads_and_tails(c.kind.interior(c.size, c.owners), c.owners)
        head, tail = loosened(c.head, heads), loosened(c.tail, tails)
        after = after.including(replace(c, head=head, tail=tail))
    return after


def farkas_from(problem: Problem, duals: Point) -> Point:
    """Return the multipliers for a problem's rows, from the duals of its elastic form."""
    names = (*problem.rows, *problem.cones)
    return {name: duals[name] - duals.get(f"{name} reversed", 0) for name in names}


def recession(problem: Problem) -> Problem:
    """Return the problem of minimising the objective's slope over the directions, in a unit box,
    that keep every constraint and meet no curvature. A negative optimum is a ray."""
    flat = flatten(problem)
    hessian = flat.objective.hessian
    lower = flat.point(np.where(np.isinf(flat.lower) & (hessian.diagonal == 0), -1.0, 0.0))
    upper = flat.point(np.where(np.isinf(flat.upper) & (hessian.diagonal == 0), 1.0, 0.0))
    slopes = {name: Dense.row(part) for name, part in flat.point(flat.objective.linear).items()}
    after = replace(problem, objective=Expression(np.zeros(1), slopes), maximize=False)
    after, fixed = rewritten(after, Expression.without_constant), constant_rows(flat)
    for name, v in problem.variables.items():
        after = after.including(replace(v, lower=lower[name], upper=upper[name], integer=False))
    for name, c in after.cones.items():
        # Such a cone has lost its inside, which solvers need, and is better given as rows.
        if (sides := c.kind.recession(c.size, c.owners, fixed[flat.rows[name]])) is not None:
            body = _combined(sides, c)
            after = after.without([name]).including(Rows(name, body, ">=", Grid.plain(body.size)))
    if not (count := len(hessian.columns)):
        return after
    matrix = hessian.sparse()[hessian.columns]
    blocks = {name: Sparse(matrix[:, place]) for name, place in flat.columns.items()}
    body = Expression(np.zeros(count), blocks)
    return after.including(Rows(problem.fresh("flat"), body, "==", Grid.plain(count)))


def asymptote(problem: Problem, weights: Point) -> Problem:
    """Return the problem of maximising a weighted sum of the changes in the cones' entries, over
    the directions that keep every constraint and do not raise the objective."""
    directions = recession(problem)
    flat = flatten(directions)
    costs = flat.objective.linear
    if np.all(costs * flat.lower >= 0) and np.all(costs * flat.upper >= 0):
        # No cost can fall, so none may rise. One row would lose the tiny ones beside the large.
        free = flat.point(costs == 0)
        for name, v in directions.variables.items():
            lower, upper = v.lower * free[name], v.upper * free[name]
            directions = directions.including(replace(v, lower=lower, upper=upper))
    assert directions.objective is not None
    level = Rows(directions.fresh("level"), -directions.objective, ">=", Grid.plain())
    gain = Expression(np.zeros(1))
    for name, cones in problem.cones.items():
        gain += _combined(sparse.csr_array(weights[name][None, :]), cones)
    return replace(directions.including(level), objective=-gain.without_constant())


def _combined(matrix: sparse.csr_array, cones: Cones) -> Expression:
    """Return the matrix times the cones' entries."""
    first, second = Sparse(matrix[:, : cones.size]), Sparse(matrix[:, cones.size :])
    return (cones.head.mapped_by(first) + cones.tail.mapped_by(second)).simplified()


def continuous(problem: Problem, fixed: Point | None = None, ray: Point | None = None) -> Problem:
    """Return the problem with its integers and choices relaxed, or held as they are at this
    point."""
    problem = decided(problem, fixed, ray)
    blocks = [replace(v, integer=False) for v in problem.variables.values() if v.integer]
    if fixed is not None:
        blocks = [replace(v, lower=fixed[v.name], upper=fixed[v.name]) for v in blocks]
    return problem.including(*blocks)
