"""Convex quadratic rows as cones, which is how solvers take them and the certifier checks them.

Before: a - ‖e‖² >= 0, with a and e affine.
After:  √a >= ‖e‖ where a is a positive constant, and otherwise a + 1 >= ‖(2e, a - 1)‖.

The row's multiplier is whatever multiplies a in the cone's terms of the Lagrangian.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Array, Cones, Expression, Point, Problem, Rows
from svmdsl.problem.cones.base import totals
from svmdsl.problem.kind import is_convex, is_sum_of_squares
from svmdsl.problem.squares import by_owner, norm_form
from svmdsl.rewrites.step import Step, changing


def conic(problem: Problem) -> Step | None:
    quadratic = (r for r in problem.rows.values() if r.body.products and r.relation == ">=")
    made = {rows.name: _cones(rows) for rows in quadratic if is_convex(-rows.body)}
    if not made:
        return None

    def folded(y: Point) -> Point:
        return {
            c.name: totals(rate * y[c.name], c.owners) for c, rate in made.values() if c.name in y
        }

    after = problem.without(made).including(*(cones for cones, _ in made.values()))
    summary = "write each convex quadratic constraint as a second-order cone"
    return Step("conic", summary, after, changing(duals=folded, farkas=folded))


def _cones(rows: Rows) -> tuple[Cones, Array]:
    """Return the cones, and the rate at which each of their entries grows with a."""
    body = rows.body if is_sum_of_squares(-rows.body) else rows.body.multiplied_out()
    room, found = body.affine_part, norm_form(Expression(0 * body.constant, {}, (-body).products))
    assert found is not None
    tail, owners = found
    if not room.linear and np.all(room.constant > 0):
        head = Expression(np.sqrt(room.constant))
        rates = np.append(1 / (2 * head.constant), np.zeros(tail.size))
    else:
        tail, owners = by_owner([(tail.scaled(2), owners), (room + -1.0, np.arange(rows.size))])
        is_last = np.diff(owners, append=-1) != 0
        head, rates = room + 1.0, np.append(np.ones(rows.size), is_last)
    return Cones(rows.name, head, tail, owners, span=rows.span), rates
