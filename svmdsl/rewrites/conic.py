"""Convex quadratic rows as cones, which is how solvers take them and the certifier checks them.

Before: a - ‖e‖² >= 0, with a and e affine.
After:  √a >= ‖e‖ where a is a positive constant, and otherwise a + 1 >= ‖(2e, a - 1)‖.

The row's multiplier is whatever multiplies a in the cone's terms of the Lagrangian.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Cones, Expression, Operator, Point, Problem, Rows, Sparse
from svmdsl.problem.kind import is_convex, is_sum_of_squares
from svmdsl.problem.squares import norm_form, stacked
from svmdsl.rewrites.step import Step, changing


def conic(problem: Problem) -> Step | None:
    blocks = [
        rows
        for rows in problem.rows.values()
        if rows.body.products and rows.relation == ">=" and is_convex(-rows.body)
    ]
    if not blocks:
        return None
    made = {rows.name: _cones(rows) for rows in blocks}

    def folded(y: Point) -> Point:
        return {name: fold.dot(y[name]) for name, (_, fold) in made.items() if name in y}

    after = problem.without(made).including(*(cones for cones, _ in made.values()))
    summary = "write each convex quadratic constraint as a second-order cone"
    return Step("conic", summary, after, changing(duals=folded, farkas=folded))


def _cones(rows: Rows) -> tuple[Cones, Operator]:
    """Return the cones, and the matrix that takes their multipliers to the rows'."""
    body, each = rows.body, np.arange(rows.size)
    if not is_sum_of_squares(-body):
        body = body.multiplied_out()
    room = body.affine_part
    found = norm_form(Expression(np.zeros(rows.size), {}, (-body).products))
    assert found is not None
    tail, owners = found
    if not room.linear and np.all(room.constant > 0):
        root = np.sqrt(room.constant)
        fold = Sparse.selecting(each, rows.size + tail.size).scaled(1 / (2 * root))
        return Cones(rows.name, Expression(root), tail, owners, span=rows.span), fold
    owners = np.concatenate([owners, each])
    order = np.argsort(owners, kind="stable")
    tail = stacked([tail.scaled(2), room + -1.0]).take(order)
    is_room = np.concatenate([np.ones(rows.size), order >= len(owners) - rows.size])
    spread = Sparse.selecting(np.concatenate([each, owners[order]]), rows.size).scaled(is_room)
    return Cones(rows.name, room + 1.0, tail, owners[order], span=rows.span), spread.transposed()
