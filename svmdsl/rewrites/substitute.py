"""A long block of equalities is solved for a variable that has no curvature.

Before: a·v + e == 0, entry by entry, with v free or bounded below.
After:  -e/a in the place of v, and -e/a >= its bound.

So `r == p - q` and named scores arrive where plain slacks do. The equality's multiplier is what
makes the Lagrangian level in v.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array, Point, Problem, Rows, Variables
from svmdsl.rewrites.step import LONG, Step, restoring, substituted


def substitute(problem: Problem) -> Step | None:
    for rows in problem.rows.values():
        if rows.relation != "==" or rows.size < LONG or rows.body.products:
            continue
        for name, block in reversed(list(rows.body.linear.items())):
            v, slope = problem.variables[name], block.as_diagonal()
            if slope is not None and slope.all() and _can_go(problem, v):
                return solved_for(problem, rows, v, slope)
    return None


def _can_go(problem: Problem, v: Variables) -> bool:
    floored = np.isfinite(v.lower)
    if v.integer or np.isfinite(v.upper).any() or floored.any() != floored.all():
        return False
    return v.name not in problem.curved


def solved_for(problem: Problem, rows: Rows, v: Variables, slope: Array) -> Step:
    value = rows.body.without(v.name).scaled(-1 / slope)
    others = problem.without([rows.name])
    after = substituted(others, {v.name: value}).without([v.name])
    if np.isfinite(v.lower).all():
        after = after.including(replace(rows, body=value + -v.lower, relation=">="))

    def pull(y: Point, objective: float) -> Array:
        """The Lagrangian's slope in v, which the equality and v's bound take up between them."""
        total = np.zeros(v.size)
        for name, each in others.rows.items():
            if v.name in each.body.linear:
                total -= each.body.linear[v.name].tdot(y[name])
        if problem.objective is not None and v.name in problem.objective.linear:
            total += problem.objective.linear[v.name].tdot(np.array([objective]))
        return total

    def levelled(y: Point, objective: float = 1.0) -> Point:
        return {rows.name: (pull(y, objective) - y.get(rows.name, 0)) / slope}

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        return {}, {rows.name: pull(y, 1.0) - y[rows.name] * slope}

    back = restoring({v.name: value}, duals=levelled, farkas=lambda y: levelled(y, 0.0))
    summary = f"solve {rows.name} for {v.name}, and put that in its place"
    return Step("substitute", summary, after, back, forward)
