"""Long rows that all have one kernel form, as for a ball round the data, pass it to the objective.

Before: minimise k·R + ..., with  e + c·(R - q) >= 0  in each row, where q is convex and k > 0.
After:  minimise k·(R + q) + ..., with  e + c·R >= 0, where R stands for its old self less q.

The rows are then linear, and their multipliers are as they were. q may also come as a helper that
one row holds above it. R's bounds are dropped, so the answer stands only if it keeps to them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Expression, Point, Problem, Rows
from svmdsl.problem.kind import is_convex
from svmdsl.problem.quadratic import rows_alike
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import LONG, Step, sole_term


def ball(problem: Problem) -> Step | None:
    curved = [rows for rows in problem.rows.values() if rows.body.products]
    if len(curved) != 1 or problem.cones or not problem.objective or problem.height < LONG:
        return None
    (rows,) = curved
    if rows.relation != ">=" or not rows.body.grams or len(rows_alike(rows.body)) > 1:
        return None
    form = -Expression(np.zeros(1), {}, rows.body.take(np.array([0])).products)
    if not is_convex(form, problem) or not (found := _without_form(problem, rows)):
        return None
    linear, loads = found
    for name, block in linear.variables.items():
        if block.size > 1 or block.integer or name not in problem.objective.linear:
            continue
        slopes, cost = _column(linear, name), float(problem.objective.linear[name].dense()[0, 0])
        rate = float(loads @ slopes / (slopes @ slopes or 1))
        alike = np.all(np.abs(loads - rate * slopes) <= ROUNDING * np.abs(loads))
        in_products = any(name in p.names for p in problem.objective.products)
        if alike and cost * rate > 0 and not in_products and name not in form.names:
            return _shifted(problem, linear, rows, form, name, rate, cost)
    return None


def _without_form(problem: Problem, rows: Rows) -> tuple[Problem, Array] | None:
    """The problem with the form left out, and how much of it each row that is left had to bear."""
    affine = rows.body.affine_part
    if rows.defines is None:
        loads = [np.full(each.size, float(each is rows)) for each in problem.rows.values()]
        return problem.including(replace(rows, body=affine)), np.concatenate(loads)
    helper, rest = problem.variables[rows.defines], problem.without([rows.name])
    if sole_term(affine) != (helper.name, 1.0) or affine.constant.any() or helper.lower[0] > 0:
        return None
    users = [each for each in rest.rows.values() if helper.name in each.body.names]
    unpriced = problem.objective and helper.name not in problem.objective.names
    if not unpriced or any(each.defines or each.relation == "==" for each in users):
        return None
    bare = (replace(each, body=each.body.without(helper.name)) for each in users)
    return rest.without([helper.name]).including(*bare), -_column(rest, helper.name)


def _column(problem: Problem, name: str) -> Array:
    bodies = (rows.body for rows in problem.rows.values())
    parts = (e.linear[name].dot(np.ones(1)) if name in e.linear else 0 * e.constant for e in bodies)
    return np.concatenate(list(parts))


def _shifted(
    problem: Problem,
    linear: Problem,
    rows: Rows,
    form: Expression,
    name: str,
    rate: float,
    cost: float,
) -> Step:
    assert linear.objective is not None
    radius = linear.variables[name]
    free = replace(radius, lower=np.array([-np.inf]), upper=np.array([np.inf]))
    after = replace(linear.including(free), objective=linear.objective + form.scaled(cost * rate))

    def back(answer: Answer) -> Answer:
        if answer.status == "infeasible":
            return replace(
                answer, farkas=answer.farkas and {rows.name: np.zeros(1), **answer.farkas}
            )
        if answer.x is None or answer.status == "unbounded":
            return Answer("unsolved", reason=answer.reason)
        value = form.value(answer.x)
        x = {**answer.x, name: answer.x[name] + rate * value}
        if not radius.lower[0] <= x[name][0] <= radius.upper[0]:
            return Answer("unsolved", reason=f"without its bounds, {name} does not keep to them")
        duals = answer.duals and {rows.name: np.array([cost * rate]), **answer.duals}
        return replace(answer, x=x | ({rows.defines: value} if rows.defines else {}), duals=duals)

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        return {name: x[name] - rate * form.value(x)}, {}

    summary = f"count {name} from the squared norm that all its rows share, which makes them linear"
    return Step("ball", summary, after, back, forward)
