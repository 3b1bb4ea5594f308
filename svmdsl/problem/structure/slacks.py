"""Slacks: blocks of variables that make up what single rows lack.

A row has at most one entry of its slack, and more of the slack always helps it. Where two blocks
could be the slack of the same rows, the longer is, since its entries are in fewer rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array, Operator
from svmdsl.problem.problem import Problem, Rows, Variables


@dataclass(frozen=True, eq=False)
class Link:
    """A block of rows that each have at most one entry of some block of variables."""

    rows: Rows
    columns: Array | slice
    """Which entry each row has. A slice is the diagonal."""
    values: Array
    """Its coefficient, or 0."""

    @property
    def is_bound(self) -> bool:
        return len(self.rows.body.names) == 1

    @property
    def is_plain(self) -> bool:
        """Whether these are linear inequalities that each have an entry."""
        return (
            self.rows.relation == ">=" and not self.rows.body.products and bool(self.values.all())
        )


@dataclass(frozen=True, eq=False)
class Slack:
    block: Variables
    sign: int
    """-1 for a slack that is written negative."""
    holders: tuple[Link, ...]
    """The rows that hold it up, or the equalities that set it."""
    users: tuple[Link, ...]
    """The other rows that have one entry of it each."""
    budgets: tuple[Rows, ...]
    """The rows that add its entries up."""
    passes_on: bool
    """It only stands for an expression in other rows, as u does for `abs(r)` in `u <= ε + t`."""

    def least(self, x: Point) -> Array:
        """The least value that its holders and its bounds allow at x."""
        least = np.full(self.block.size, -np.inf)
        for link in self.holders:
            rest, held = link.rows.body.without(self.block.name).value(x), link.values != 0
            columns = np.arange(self.block.size)[link.columns]
            np.maximum.at(least, columns[held], -self.sign * rest[held] / link.values[held])
        least = np.clip(self.sign * least, self.block.lower, self.block.upper)
        return np.where(np.isfinite(least), least, x[self.block.name])


def without_slack(slacks: Sequence[Slack], x: Point) -> dict[str, Array]:
    """The point with these slacks at 0, but for those that stand for an expression."""
    point = dict(x)
    for slack in slacks:
        block = slack.block
        zero = np.clip(0, block.lower, block.upper)
        point[block.name] = slack.least(point) if slack.passes_on else zero
    return point


def with_least_slack(slacks: Sequence[Slack], x: Point) -> dict[str, Array]:
    """The point with each of these slacks making up, by itself, all that its rows lack."""
    bare = without_slack(slacks, x)
    return bare | {slack.block.name: slack.least(bare) for slack in slacks if not slack.passes_on}


def find_slacks(problem: Problem) -> dict[str, Slack]:
    heads = {name for cones in problem.cones.values() for name in cones.head.names}
    blocks = (b for b in problem.variables.values() if b.size > 1 and b.name not in heads)
    candidates = [slack for block in blocks if (slack := _as_slack(problem, block))]
    longest: dict[Rows, int] = {}
    for slack in candidates:
        for link in slack.holders:
            longest[link.rows] = max(longest.get(link.rows, 0), slack.block.size)
    pending = [s for s in candidates if all(longest[h.rows] == s.block.size for h in s.holders)]
    found: dict[str, Slack] = {}
    while pending:
        fed = {link.rows for slack in pending for link in slack.users}
        ready = [slack for slack in pending if fed.isdisjoint(h.rows for h in slack.holders)]
        found |= {slack.block.name: slack for slack in ready or pending}
        pending = [slack for slack in pending if slack.block.name not in found]
    return found


def _as_slack(problem: Problem, block: Variables) -> Slack | None:
    links, sums = [], []
    for rows in (rows for rows in problem.rows.values() if block.name in rows.body.names):
        slopes = _slopes(rows.body, block.name, problem)
        if slopes is not None and (link := _link(rows, slopes)):
            links.append(link)
        else:
            sums.append((rows, slopes))
    equalities = [link for link in links if link.rows.relation == "==" and not link.is_bound]
    others = [link for link in links if link.rows.relation != "=="]
    choices = [(1, [link for link in equalities if link.rows.size <= block.size])]
    choices += [(s, [link for link in others if np.all(s * link.values >= 0)]) for s in (1, -1)]
    for sign, holders in choices:
        if not all(link.is_bound for link in holders):
            if not all(_is_budget(rows, slopes, sign) for rows, slopes in sums):
                return None
            users = tuple(link for link in links if link not in holders)
            budgets = tuple(rows for rows, _ in sums)
            costly = budgets or (problem.objective and block.name in problem.objective.names)
            used = not all(link.is_bound for link in users)
            passes_on = used and (holders[0] in equalities or not costly)
            return Slack(block, sign, tuple(holders), users, budgets, passes_on)
    return None


def _slopes(body: Expression, name: str, problem: Problem) -> Operator | None:
    """The derivative in a block where all variables are 1, which finds the slack in `M * (1 - t)`.
    None where the block is in a dense factor, or whole in each of many rows, as no slack is."""
    terms = [body.linear[name]] if name in body.linear else []
    for each in body.products:
        for factor, other in ((each.left, each.right), (each.right, each.left)):
            if name in factor.linear:
                block = factor.linear[name]
                in_every_row = block.stored >= body.size * block.shape[1] > block.shape[1] ** 2
                if block.is_dense or in_every_row:
                    return None
                ones = {key: np.ones(problem.variables[key].size) for key in other.names}
                terms.append(each.weights @ block.scaled(other.value(ones)))
    return sum(terms[1:], terms[0])


def _link(rows: Rows, slopes: Operator) -> Link | None:
    if (values := slopes.as_diagonal()) is not None:
        return Link(rows, slice(None), values)
    if slopes.is_dense or slopes.stored > rows.size or slopes.row_counts().max(initial=0) > 1:
        return None
    columns = slopes.pattern().dot(np.arange(slopes.shape[1], dtype=float)).astype(int)
    return Link(rows, columns, slopes.dot(np.ones(slopes.shape[1])))


def _is_budget(rows: Rows, slopes: Operator | None, sign: int) -> bool:
    """Whether more slack never helps these rows. The first of them settles it for most weights."""
    if slopes is None:
        return False
    for part in (slopes.take(slice(0, 1)), slopes):
        low, high = part.scaled(sign).row_range()
        if np.any((high > 0) & ((low < 0) | (rows.relation != "=="))):
            return False
    return True
