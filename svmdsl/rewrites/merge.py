"""A long block of slacks that only passes its need on to other rows is struck out.

Before: u >= e₁, u >= e₂, ..., u >= its lower bound, and one block  c >= u.
After:  c >= e₁, c >= e₂, ...

So `max(0, abs(r) - ε)` and `abs(r) <= ε + t` arrive where two rows with one slack do. The
multiplier of c >= u is the sum of the new ones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Expression, Point, Problem, Variables
from svmdsl.rewrites.step import LONG, Step, uses


def merge(problem: Problem) -> Step | None:
    return next(filter(None, (_merged(problem, u) for u in problem.variables.values())), None)


def _merged(problem: Problem, u: Variables) -> Step | None:
    floored = np.isfinite(u.lower)
    if u.size < LONG or u.integer or np.isfinite(u.upper).any() or floored.any() != floored.all():
        return None
    slopes: dict[str, Array] = {
        name: slope
        for name, rows in problem.rows.items()
        if u.name in rows.body.linear
        and (slope := rows.body.linear[u.name].as_diagonal()) is not None
        and rows.relation == ">="
        and not rows.body.products
    }
    holders = [name for name, slope in slopes.items() if np.all(slope > 0)]
    users = [name for name, slope in slopes.items() if np.all(slope < 0)]
    if not holders or len(users) != 1 or len(holders) + 1 != uses(problem, u.name):
        return None
    user = problem.rows[users[0]]
    *needs, room = (
        problem.rows[n].body.without(u.name).scaled(-1 / slopes[n]) for n in holders + users
    )
    new = [
        replace(problem.rows[n], body=room - need) for n, need in zip(holders, needs, strict=True)
    ]
    if floored.all() and not (np.all(u.lower <= 0) and _are_opposite(needs)):
        new.append(replace(user, body=room + -u.lower))

    def filled(x: Point | None, is_ray: bool) -> Point | None:
        if x is None:
            return None
        floor = np.where(floored & is_ray, 0, u.lower)
        return {
            **x,
            u.name: np.max(
                [floor, *(n.change(x) if is_ray else n.value(x) for n in needs)], axis=0
            ),
        }

    def shared(y: Point | None) -> Point | None:
        if y is None:
            return None
        total = sum(y[rows.name] for rows in new)
        return {
            **y,
            **{name: y[name] / slopes[name] for name in holders},
            user.name: -total / slopes[user.name],
        }

    def back(answer: Answer) -> Answer:
        x, ray = filled(answer.x, False), filled(answer.ray, True)
        return replace(
            answer, x=x, ray=ray, duals=shared(answer.duals), farkas=shared(answer.farkas)
        )

    def forward(start: Answer) -> Answer:
        if (y := start.duals) is None:
            return start
        duals = {name: y[name] * slopes[name] for name in holders}
        duals[user.name] = -y[user.name] * slopes[user.name] - sum(duals.values())
        return replace(start, duals={**y, **duals})

    after = problem.without([u.name, user.name]).including(*new)
    summary = "join rows that are linked only by a slack between them"
    return Step("merge", summary, after, back, forward)


def _are_opposite(needs: list[Expression]) -> bool:
    """As for `abs`, where the larger is never below 0."""
    if len(needs) != 2:
        return False
    total = (needs[0] + needs[1]).simplified()
    return not total.degree and not total.constant.any()
