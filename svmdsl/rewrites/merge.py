"""A long block of slacks that only passes its need on to other rows is struck out.

Before: u >= e₁, u >= e₂, ..., u >= its lower bound, and blocks  c >= u.
After:  c >= e₁, c >= e₂, ..., for each c.

So `max(0, abs(r) - ε)` and `abs(r) <= ε + t` arrive where two rows with one slack do. The
multiplier of c >= u is the sum of those of its new rows, and so is that of u >= e.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Expression, Point, Problem
from svmdsl.problem.structure import Slack, analyse
from svmdsl.rewrites.step import LONG, Step, changing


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
        and len(slack.holders) * len(slack.users) <= 2 * len(links)  # the rows at most double
        and all(link.is_plain and isinstance(link.columns, slice) for link in links)
        and slack.sign > 0
        and all(np.all(link.values < 0) for link in slack.users)
    )


def _merged(problem: Problem, slack: Slack) -> Step:
    u, floored = slack.block, np.isfinite(slack.block.lower)
    slopes = {link.rows.name: link.values for link in slack.holders + slack.users}
    sides = {n: problem.rows[n].body.without(u.name).scaled(-1 / slopes[n]) for n in slopes}
    users = [link.rows.name for link in slack.users]
    needs = {link.rows.name: sides[link.rows.name] for link in slack.holders}
    if floored.all() and not (np.all(u.lower <= 0) and _are_opposite(list(needs.values()))):
        needs[u.name] = Expression(u.lower)
    names = {(n, c): problem.fresh(f"{c} over {n}") for c in users for n in needs}
    new = (
        replace(problem.rows[c], name=name, body=sides[c] - needs[n])
        for (n, c), name in names.items()
    )

    def gathered(y: Point) -> Point:
        totals = {n: sum(y[name] for pair, name in names.items() if n in pair) for n in slopes}
        return {n: total / np.abs(slopes[n]) for n, total in totals.items()}

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        totals = {n: y[n] * np.abs(slope) for n, slope in slopes.items()}
        whole = np.sum([totals[c] for c in users], axis=0)
        totals[u.name] = whole - sum(totals[link.rows.name] for link in slack.holders)
        whole = np.where(whole > 0, whole, np.inf)
        return {}, {name: totals[n] * totals[c] / whole for (n, c), name in names.items()}

    back = changing(
        x=lambda x: {u.name: np.max([need.value(x) for need in needs.values()], axis=0)},
        ray=lambda ray: {u.name: np.max([need.change(ray) for need in needs.values()], axis=0)},
        duals=gathered,
        farkas=gathered,
    )
    after = problem.without([u.name, *slopes]).including(*new)
    summary = "join rows that are linked only by a slack between them"
    return Step("merge", summary, after, back, forward)


def _are_opposite(needs: list[Expression]) -> bool:
    """As for `abs`, where the larger is never below 0."""
    if len(needs) != 2:
        return False
    total = (needs[0] + needs[1]).simplified()
    return not total.degree and not total.constant.any()
