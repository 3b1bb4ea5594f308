"""A problem on some of its groups, with the others aggregated into one row for each loss.

Each of those groups g is held to just one of its pieces, and the inequalities are added up:

    T >= Σ m[g] · piece[g] / Σ m,      T standing for  Σ m[g] · t[g] / Σ m.

With a linear cost, m is the weight, so T costs exactly what the slacks did. With a squared cost,
½ Σ h·t² >= ½ (Σ m·t)² / Σ (m²/h), with equality where m = h·t. Either way this is a relaxation: its
bound holds for the whole problem, and so does its infeasibility. Unlike a linear term in the
objective, it cannot be unbounded where the slacks have floors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Answer, Array, Dense, Expression, Grid, Point, Problem, Rows, Variables
from svmdsl.problem.structure import Composite, Loss
from svmdsl.solving.strategies.rows.selection import top_piece


@dataclass(frozen=True, eq=False)
class Aggregate:
    """Which of a loss's groups are kept, and the piece that each other one is held to."""

    loss: Loss
    kept: Array
    """Ascending."""
    top: Array
    mix: Array
    """m, adding up to 1, and 0 on the kept groups."""

    @staticmethod
    def of(loss: Loss, kept: Array, values: Array) -> Aggregate:
        if loss.slack is None:
            return Aggregate(loss, kept, np.zeros(loss.size, dtype=int), np.zeros(loss.size))
        top, highest = top_piece(values)
        mix = loss.weight * highest if loss.squared else loss.weight.copy()
        mix[kept] = 0
        return Aggregate(loss, kept, top, mix / (mix.sum() or 1))

    @property
    def weight(self) -> float:
        """That of T."""
        if self.loss.squared:
            return float(1 / np.sum(self.mix**2 / self.loss.weight))
        return float(self.loss.weight.sum() - self.loss.weight[self.kept].sum())

    def shares(self) -> Array:
        return self.mix * (self.top == np.arange(1 + len(self.loss.pieces))[:, None])

    def violations(self, values: Array) -> Array:
        """By how much each aggregated group's slack must exceed the piece that it was held to."""
        highest = values.max(axis=0)
        found = highest - np.take_along_axis(values, self.top[None, :].astype(int), axis=0)[0]
        if self.loss.slack is not None:
            found += np.maximum(highest - self.loss.slack.upper, 0)
        found[self.kept] = 0
        return found


class Relaxation:
    def __init__(self, composite: Composite, aggregates: Sequence[Aggregate]) -> None:
        self.aggregates = aggregates
        self.kept = replace(composite, losses=tuple(a.loss.take(a.kept) for a in aggregates))
        self.problem = self.kept.joined()
        for number, aggregate in enumerate(aggregates):
            if aggregate.mix.any():
                self.problem = _with_aggregate(self.problem, number, aggregate)

    def point(self, x: Point, values: Sequence[Array]) -> Point:
        """For the whole problem, given each loss's values at x."""
        regulariser = self.kept.regulariser
        point = {name: x[name] for name in regulariser.variables}
        for number, (aggregate, table) in enumerate(zip(self.aggregates, values, strict=True)):
            if (slack := aggregate.loss.slack) is not None:
                t = table.max(axis=0)
                exact = any(regulariser.rows[n].relation == "==" for n in aggregate.loss.budgets)
                if exact and aggregate.mix.any():
                    # A budget that must all be spent may need what T has beyond its row.
                    t += max(0.0, x[Composite.block_name(number, "mean")][0] - aggregate.mix @ t)
                t[aggregate.kept] = x[slack.name]
                point[slack.name] = t
        return point

    def back(self, answer: Answer, whole: Problem, x: Point | None) -> Answer:
        duals, farkas = (y and self._multipliers(y, whole) for y in (answer.duals, answer.farkas))
        return replace(answer, x=x, duals=duals, farkas=farkas, ray=None)

    def _multipliers(self, y: Point, whole: Problem) -> Point:
        found = {name: np.zeros(rows.size) for name, rows in whole.rows.items()}
        found |= {name: y[name] for name in (*self.kept.regulariser.rows, *whole.cones)}
        for number, (each, kept) in enumerate(zip(self.aggregates, self.kept.losses, strict=True)):
            total = y.get(Composite.block_name(number, "sum"))
            for place, (piece, part) in enumerate(zip(each.loss.pieces, kept.pieces, strict=True)):
                if total is not None:
                    shares = (each.mix * (each.top == place + 1))[piece.groups]
                    found[piece.block][piece.rows] = total * shares / piece.coefficient
                own = y[Composite.block_name(number, place)]
                found[piece.block][part.rows] = own / part.coefficient
        return found


def _with_aggregate(problem: Problem, number: int, aggregate: Aggregate) -> Problem:
    loss, shares = aggregate.loss, aggregate.shares()
    constant = float(shares[0] @ np.where(shares[0] > 0, loss.floor, 0))
    for row, piece in zip(shares[1:], loss.pieces, strict=True):
        constant += row[piece.groups] @ piece.affine.constant
    linear = {name: Dense.row(-part) for name, part in loss.gradient(shares).items()}
    floor = float(aggregate.mix @ np.where(aggregate.mix > 0, loss.floor, 0))
    mean = Variables.added(Composite.block_name(number, "mean"), 1, lower=floor)
    body = (mean.expression + Expression(np.array([-constant]), linear)).simplified()
    problem = problem.including(Rows(Composite.block_name(number, "sum"), body, ">=", Grid.plain()))
    return loss.charged(problem, mean, np.array([aggregate.weight]))
