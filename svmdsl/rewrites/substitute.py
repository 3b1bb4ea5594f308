"""A long block of equalities is solved for a variable that has no curvature.

Before: a·v + e == 0, entry by entry, with v free or bounded below.
After:  -e/a in the place of v, and -e/a >= its bound.

So `r == p - q` and named scores arrive where plain slacks do. The equality's multiplier is what
makes the Lagrangian level in v.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Diagonal, Point, Problem, Rows, Variables
from svmdsl.rewrites.step import LONG, Step, curved, substituted


def substitute(problem: Problem) -> Step | None:
    for rows in problem.rows.values():
        if rows.relation != "==" or rows.size < LONG or rows.body.products:
            continue
        for name, block in reversed(list(rows.body.linear.items())):
            v = problem.variables[name]
            floored = np.isfinite(v.lower)
            simple = (
                not (v.integer or np.isfinite(v.upper).any()) and floored.any() == floored.all()
            )
            if (
                simple
                and (slope := block.as_diagonal()) is not None
                and slope.all()
                and name not in curved(problem)
            ):
                return _solved_for(problem, rows, v, Diagonal(slope))
    return None


def _solved_for(problem: Problem, rows: Rows, v: Variables, slope: Diagonal) -> Step:
    value = rows.body.without(v.name).scaled(-1 / slope.values)
    others = problem.without([rows.name])
    after = substituted(others, {v.name: value}).without([v.name])
    if np.isfinite(v.lower).all():
        after = after.including(replace(rows, body=value + -v.lower, relation=">="))

    def levelled(y: Point | None, objective: float) -> Point | None:
        if y is None:
            return None
        pull = -y.get(rows.name, np.zeros(v.size))
        for name, each in others.rows.items():
            if v.name in each.body.linear:
                pull -= each.body.linear[v.name].tdot(y[name])
        if problem.objective is not None and v.name in problem.objective.linear:
            pull += problem.objective.linear[v.name].tdot(np.array([objective]))
        return {**y, rows.name: pull / slope.values}

    def back(answer: Answer) -> Answer:
        return replace(
            answer,
            x=answer.x and {**answer.x, v.name: value.value(answer.x)},
            ray=answer.ray and {**answer.ray, v.name: value.change(answer.ray)},
            duals=levelled(answer.duals, 1.0),
            farkas=levelled(answer.farkas, 0.0),
        )

    return Step(
        "substitute", f"solve {rows.name} for {v.name}, and put that in its place", after, back
    )
