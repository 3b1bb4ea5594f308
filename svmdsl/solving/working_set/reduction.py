"""A problem on some of its groups, with the others folded into one row a family.

Each folded group g is held to just one of its pieces, and those inequalities are added up:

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

from svmdsl.problem import (
    Answer,
    Array,
    Dense,
    Diagonal,
    Expression,
    Grid,
    Point,
    Problem,
    Rows,
    Sparse,
    Variables,
)
from svmdsl.solving.working_set.families import Family, Split


@dataclass(frozen=True, eq=False)
class Fold:
    """Which of a family's groups are kept, and the piece that each other one is held to."""

    kept: Array
    """Ascending."""
    top: Array
    mix: Array
    """m, adding up to 1, and 0 on the kept groups."""

    @staticmethod
    def of(family: Family, kept: Array, needs: Array) -> Fold:
        if family.slack is None:
            return Fold(kept, np.zeros(family.size, dtype=int), np.zeros(family.size))
        top, highest = top_piece(needs)
        mix = family.weight * highest if family.squared else family.weight.copy()
        mix[kept] = 0
        return Fold(kept, top, mix / (mix.sum() or 1))

    def shares(self, pieces: int) -> Array:
        return np.stack([self.mix * (self.top == place) for place in range(1 + pieces)])


def top_piece(needs: Array) -> tuple[Array, Array]:
    top, highest = np.zeros(needs.shape[1], dtype=np.int8), needs[0]
    for place, row in enumerate(needs[1:], 1):
        top += (place - top) * (row > highest)
        highest = np.maximum(highest, row)
    return top, highest


def on_families(rest: Problem, families: Sequence[Family]) -> Problem:
    """The rest of a problem with these families put back."""
    problem = rest
    for number, family in enumerate(families):
        slack = family.slack
        for place, piece in enumerate(family.pieces):
            body = -piece.need
            if slack is not None:
                whole = isinstance(piece.groups, slice)
                own = (
                    Diagonal.identity(slack.size)
                    if whole
                    else Sparse.selecting(np.asarray(piece.groups), slack.size)
                )
                body += Expression(np.zeros(body.size), {slack.name: own})
            problem = problem.including(
                Rows(_name(number, place), body, ">=", Grid.plain(body.size))
            )
        if slack is not None:
            problem = _charged(problem, family, slack, family.weight)
    return problem


def _name(family: int, piece: int | str) -> str:
    return f"family {family} piece {piece}"


def _charged(problem: Problem, family: Family, slack: Variables, weight: Array) -> Problem:
    """With these slacks in the objective and the coupling rows."""
    t, row = slack.expression, Dense.of(weight[None, :])
    objective = problem.objective
    if objective is not None and family.squared:
        objective += Expression.product(t, t, row.scaled(0.5))
    elif objective is not None and family.cost:
        objective += t.mapped_by(row.scaled(family.cost))
    coupled = (
        replace(
            problem.rows[name],
            body=problem.rows[name].body + t.mapped_by(Dense.of(np.outer(each, weight))),
        )
        for name, each in (family.couplings or {}).items()
    )
    return replace(problem, objective=objective).including(slack, *coupled)


class Reduction:
    def __init__(self, split: Split, folds: Sequence[Fold]) -> None:
        self.split, self.folds = split, folds
        self.kept = [f.take(fold.kept) for f, fold in zip(split.families, folds, strict=True)]
        self.problem = on_families(split.rest, self.kept)
        for number, (family, fold) in enumerate(zip(split.families, folds, strict=True)):
            if fold.mix.any():
                self._fold(number, family, fold)

    def _fold(self, number: int, family: Family, fold: Fold) -> None:
        shares = fold.shares(len(family.pieces))
        constant = float(shares[0] @ np.where(shares[0] > 0, family.floor, 0))
        constant += sum(
            row[p.groups] @ p.need.constant
            for row, p in zip(shares[1:], family.pieces, strict=True)
        )
        linear = {name: Dense.of(-part[None, :]) for name, part in family.gradient(shares).items()}
        floor = float(fold.mix @ np.where(fold.mix > 0, family.floor, 0))
        mean = Variables.added(_name(number, "mean"), 1, lower=floor)
        body = (mean.expression + Expression(np.array([-constant]), linear)).simplified()
        if family.squared:
            weight = 1 / np.sum(fold.mix**2 / family.weight)
        else:
            weight = family.weight.sum() - family.weight[fold.kept].sum()
        problem = self.problem.including(Rows(_name(number, "fold"), body, ">=", Grid.plain()))
        self.problem = _charged(problem, family, mean, np.array([weight]))

    def back(self, answer: Answer, needs: Sequence[Array] | None) -> Answer:
        """`needs` is each family's at the answer's point, if it has one."""
        x = None if answer.x is None or needs is None else self._point(answer.x, needs)
        return replace(
            answer,
            x=x,
            duals=self._multipliers(answer.duals),
            farkas=self._multipliers(answer.farkas),
            ray=None,
        )

    def _point(self, x: Point, needs: Sequence[Array]) -> Point:
        point = {name: x[name] for name in self.split.rest.variables}
        for number, (family, fold, table) in enumerate(
            zip(self.split.families, self.folds, needs, strict=True)
        ):
            if family.slack is not None:
                t = table.max(axis=0)
                if family.couplings and fold.mix.any():
                    # An equality that couples the slacks may need what T has beyond its row.
                    t += max(0.0, x[_name(number, "mean")][0] - fold.mix @ t) * self._is_exact(
                        family
                    )
                t[fold.kept] = x[family.slack.name]
                point[family.slack.name] = t
        return point

    def _is_exact(self, family: Family) -> bool:
        return any(self.split.rest.rows[name].relation == "==" for name in family.couplings or ())

    def _multipliers(self, y: Point | None) -> Point | None:
        if y is None:
            return None
        whole = self.split.whole
        found = {name: y[name] for name in (*self.split.rest.rows, *whole.cones)}
        found |= {
            name: np.zeros(rows.size) for name, rows in whole.rows.items() if name not in found
        }
        for number, (family, kept, fold) in enumerate(
            zip(self.split.families, self.kept, self.folds, strict=True)
        ):
            folded = y.get(_name(number, "fold"))
            for place, (piece, part) in enumerate(zip(family.pieces, kept.pieces, strict=True)):
                if folded is not None:
                    shares = (fold.mix * (fold.top == place + 1))[piece.groups]
                    found[piece.block][piece.rows] = folded * shares / piece.coefficient
                found[piece.block][part.rows] = y[_name(number, place)] / part.coefficient
        return found
