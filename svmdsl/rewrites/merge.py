"""A long block of slacks that only passes its need on to other rows is struck out.

Before: u >= e₁, u >= e₂, ..., u >= its lower bound, and one block  c >= u.
After:  c >= e₁, c >= e₂, ...

So `max(0, abs(r) - ε)` and `abs(r) <= ε + t` arrive where two rows with one slack do. The
multiplier of c >= u is the sum of the new ones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Expression, Point, Problem
from svmdsl.problem.structure import Slack, analyse
from svmdsl.rewrites.step import LONG, Step


def merge(problem: Problem) -> Step | None:
    if problem.height < 2 * LONG:
        return None
    slacks = analyse(problem).slacks.values()
    return next((_merged(problem, slack) for slack in slacks if _applies(problem, slack)), None)


def _applies(problem: Problem, slack: Slack) -> bool:
    u, links, floored = slack.block, slack.holders + slack.users, np.isfinite(slack.block.lower)
    return (
        slack.passes_on
        and u.size >= LONG
        and not (u.integer or np.isfinite(u.upper).any() or floored.any() != floored.all())
        and u.name not in analyse(problem).curved
        and len(slack.users) == 1
        and all(link.is_plain and isinstance(link.columns, slice) for link in links)
        and bool(slack.sign > 0 and np.all(slack.users[0].values < 0))
    )


def _merged(problem: Problem, slack: Slack) -> Step:
    u, user, floored = slack.block, slack.users[0].rows, np.isfinite(slack.block.lower)
    slopes = {link.rows.name: link.values for link in slack.holders + slack.users}
    holders = [link.rows.name for link in slack.holders]
    *needs, room = (problem.rows[n].body.without(u.name).scaled(-1 / slopes[n]) for n in slopes)
    new = [
        replace(problem.rows[n], body=room - need) for n, need in zip(holders, needs, strict=True)
    ]
    if floored.all() and not (np.all(u.lower <= 0) and _are_opposite(needs)):
        new.append(replace(user, body=room + -u.lower))

    def filled(x: Point | None, is_ray: bool) -> Point | None:
        if x is None:
            return None
        floor = np.where(floored & is_ray, 0, u.lower)
        values = (need.change(x) if is_ray else need.value(x) for need in needs)
        return {**x, u.name: np.max([floor, *values], axis=0)}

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
