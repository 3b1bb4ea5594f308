"""A problem as a regulariser plus a loss for each row.

    minimise  R(x) + Σ weight[g] · t[g]   or   R(x) + ½ Σ weight[g] · t[g]²,
    where     t[g] = max(floor[g], piece₁[g](x), piece₂[g](x), ...).

A group g is an entry of a slack t with the rows that hold it up, each of which is an affine piece.
A hinge has one piece, a tube two, and k classes k - 1. Rows with no slack are a loss too, which is
infinite wherever the piece is above the floor of 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array, Dense, Diagonal, Sparse
from svmdsl.problem.problem import Grid, Problem, Rows, Variables
from svmdsl.problem.quadratic import expand
from svmdsl.problem.structure.arrow import FEW, MAX_GROUP
from svmdsl.problem.structure.slacks import Link, Slack
from svmdsl.problem.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class AffinePiece:
    """At most one row for each group, all from one block."""

    block: str
    affine: Expression
    """The least slack that each row allows."""
    coefficient: Array
    """Of the slack in each row. A row's multiplier times this is the piece's."""
    rows: Array | slice
    groups: Array | slice
    """Ascending. A slice is all of them."""

    def within(self, groups: Array) -> tuple[Array, Array]:
        """For those of these ascending groups that have a row here: their places among the groups,
        and the rows' places in this piece."""
        if isinstance(self.groups, slice):
            return np.arange(len(groups)), groups
        places = np.flatnonzero(np.isin(groups, self.groups))
        return places, np.searchsorted(self.groups, groups[places])

    def take(self, groups: Array) -> AffinePiece:
        places, inside = self.within(groups)
        rows = inside if isinstance(self.rows, slice) else self.rows[inside]
        members = slice(None) if len(places) == len(groups) else places
        return AffinePiece(
            self.block, self.affine.take(inside), self.coefficient[inside], rows, members
        )


@dataclass(frozen=True, eq=False)
class Loss:
    slack: Variables | None
    floor: Array
    pieces: tuple[AffinePiece, ...]
    weight: Array
    """The rest of the problem sees the slacks only through `weight @ t`, or ½ `weight @ t²`."""
    squared: bool = False
    cost: float = 0.0
    """The coefficient of that sum in the objective."""
    budgets: Mapping[str, Array] = field(default_factory=dict)
    """Its coefficient in each row of the blocks that have it."""

    @property
    def size(self) -> int:
        return len(self.floor)

    def values(self, x: Point, change: bool = False) -> Array:
        """A row for the floor, then one for each piece. With `change`, x is a direction."""
        table = np.empty((1 + len(self.pieces), self.size))
        table[0] = 0 if change else self.floor
        for row, piece in zip(table[1:], self.pieces, strict=True):
            if not isinstance(piece.groups, slice):
                row[:] = 0 if change else -np.inf
            row[piece.groups] = piece.affine.change(x) if change else piece.affine.value(x)
        return table

    def gradient(self, shares: Array) -> dict[str, Array]:
        """Of Σ shares · values."""
        total: dict[str, Array] = {}
        for row, piece in zip(shares[1:], self.pieces, strict=True):
            for name, block in piece.affine.linear.items():
                total[name] = total.get(name, 0) + block.tdot(row[piece.groups])
        return total

    def take(self, groups: Array) -> Loss:
        """The loss of these ascending groups."""
        t = self.slack
        t = t and replace(t, grid=t.grid.take(groups), lower=t.lower[groups], upper=t.upper[groups])
        pieces, weight = tuple(piece.take(groups) for piece in self.pieces), self.weight[groups]
        return replace(self, slack=t, floor=self.floor[groups], pieces=pieces, weight=weight)

    def charged(self, problem: Problem, slack: Variables, weight: Array) -> Problem:
        """With these slacks in the objective and the budgets."""
        t, total = slack.expression, Dense.row(weight)
        objective = problem.objective
        if objective is not None and self.squared:
            objective += Expression.product(t, t, total.scaled(self.cost / 2))
        elif objective is not None and self.cost:
            objective += t.mapped_by(total.scaled(self.cost))
        for name, each in self.budgets.items():
            rows, spent = problem.rows[name], t.mapped_by(Dense.of(np.outer(each, weight)))
            problem = problem.including(replace(rows, body=rows.body + spent))
        return replace(problem, objective=objective).including(slack)


@dataclass(frozen=True, eq=False)
class Composite:
    regulariser: Problem
    """All that is left without the losses: R, bounds, side constraints, and the budgets' limits."""
    losses: tuple[Loss, ...]

    @staticmethod
    def of(problem: Problem, losses: Iterable[Loss]) -> Composite:
        """With these of the problem's losses taken out."""
        losses = tuple(losses)
        rest = problem.without(piece.block for loss in losses for piece in loss.pieces)
        for name, budgets in ((loss.slack.name, loss.budgets) for loss in losses if loss.slack):
            limits = [replace(rest.rows[n], body=rest.rows[n].body.without(name)) for n in budgets]
            objective = rest.objective and rest.objective.without(name)
            rest = replace(rest.without([name]), objective=objective).including(*limits)
        return Composite(rest, losses)

    @property
    def shared(self) -> int:
        """The number of variables in the pieces."""
        names = {n for loss in self.losses for piece in loss.pieces for n in piece.affine.linear}
        return sum(self.regulariser.variables[name].size for name in names)

    @staticmethod
    def block_name(loss: int, piece: int | str) -> str:
        return f"loss {loss} piece {piece}"

    def joined(self) -> Problem:
        """One problem again, with a block of rows for each piece."""
        problem = self.regulariser
        for number, loss in enumerate(self.losses):
            for place, piece in enumerate(loss.pieces):
                body, name = -piece.affine, self.block_name(number, place)
                if loss.slack is not None:
                    whole = isinstance(piece.groups, slice)
                    own = (
                        Diagonal.identity(loss.size)
                        if whole
                        else Sparse.selecting(np.asarray(piece.groups), loss.size)
                    )
                    body += Expression(np.zeros(body.size), {loss.slack.name: own})
                problem = problem.including(Rows(name, body, ">=", Grid.plain(body.size)))
            if loss.slack is not None:
                problem = loss.charged(problem, loss.slack, loss.weight)
        return problem


def find_losses(problem: Problem, slacks: Mapping[str, Slack]) -> tuple[Loss, ...]:
    linked = [link.rows for slack in slacks.values() for link in (*slack.holders, *slack.users)]
    alone = (s for s in slacks.values() if all(linked.count(h.rows) == 1 for h in s.holders))
    losses = [loss for slack in alone if (loss := _as_loss(problem, slack))]
    for rows in problem.rows.values():
        plain = rows.relation == ">=" and not rows.body.products
        if plain and rows.size > FEW and rows not in linked and _has_data(rows):
            ones = np.ones(rows.size)
            piece = AffinePiece(rows.name, -rows.body, ones, slice(None), slice(None))
            losses.append(Loss(None, np.zeros(rows.size), (piece,), ones))
    names = {loss.slack.name for loss in losses if loss.slack}
    return tuple(each for each in losses if not any(names & p.affine.names for p in each.pieces))


def _has_data(rows: Rows) -> bool:
    """Rows that go entry by entry, as bounds and `abs(w)` do, belong to the regulariser."""
    return any(block.as_diagonal() is None for block in rows.body.linear.values())


def _as_loss(problem: Problem, slack: Slack) -> Loss | None:
    block, name = slack.block, slack.block.name
    if (
        slack.sign < 0
        or slack.users
        or block.integer
        or any(name in cones.tail.names for cones in problem.cones.values())
        or any(rows.size > FEW or rows.body.products for rows in slack.budgets)
        or not all(link.is_plain for link in slack.holders)
        or not any(_has_data(link.rows) for link in slack.holders)
        or sum(link.rows.size for link in slack.holders) > MAX_GROUP * block.size
        or (costs := _costs(problem.objective or Expression(np.zeros(1)), block)) is None
    ):
        return None
    slope, curvature = costs
    pieces = tuple(piece for link in slack.holders for piece in _pieces(link, name, block.size))
    if not 0 < len(pieces) <= MAX_GROUP:
        return None
    if curvature.any():
        if slack.budgets or slope.any() or np.any(curvature <= 0) or np.any(block.lower > 0):
            return None
        return Loss(block, np.zeros(block.size), pieces, curvature, squared=True, cost=1.0)
    # Every use must weigh the slacks in the same proportions.
    uses = np.vstack([slope, *(rows.body.linear[name].dense() for rows in slack.budgets)])
    weight = np.abs(uses[np.argmax(uses.any(axis=1))])
    shares = uses[:, weight.argmax()] / (weight.max() or 1)
    off = np.abs(uses - np.outer(shares, weight)).max()
    if not weight.any() or shares[0] < 0 or off > ROUNDING * np.abs(uses).max():
        return None
    parts = np.split(shares[1:], np.cumsum([rows.size for rows in slack.budgets], dtype=int))
    budgets = {rows.name: part for rows, part in zip(slack.budgets, parts, strict=False)}
    return Loss(block, block.lower, pieces, weight, cost=float(shares[0]), budgets=budgets)


def _costs(objective: Expression, slack: Variables) -> tuple[Array, Array] | None:
    """The slack's slope and curvature, if the objective has each entry of it by itself."""
    name = slack.name
    linear = {name: objective.linear[name]} if name in objective.linear else {}
    products = tuple(p for p in objective.products if name in p.names)
    own = Expression(np.zeros(1), linear, products)
    if own.names - {name}:
        return None
    form = expand(own, {name: slice(0, slack.size)})
    return (
        None if len(form.hessian.columns) or form.constant else (form.linear, form.hessian.diagonal)
    )


def _pieces(link: Link, name: str, size: int) -> list[AffinePiece]:
    """Each group's first row, then each group's second, and so on. At most one too many."""
    block, affine = link.rows.name, link.rows.body.without(name).scaled(-1 / link.values)
    if isinstance(link.columns, slice):
        return [AffinePiece(block, affine, link.values, slice(None), slice(None))]
    order = np.argsort(link.columns, kind="stable")
    groups = link.columns[order]
    rank = np.arange(len(groups)) - np.searchsorted(groups, groups)
    pieces = []
    for place in range(min(rank.max(initial=-1), MAX_GROUP) + 1):
        rows, members = order[rank == place], groups[rank == place]
        whose = slice(None) if len(members) == size else members
        pieces.append(AffinePiece(block, affine.take(rows), link.values[rows], rows, whose))
    return pieces
