"""From decisions to probabilities: Platt's sigmoids, and Wu, Lin and Weng's coupling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.data.parts import REST, in_part
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

FLOOR = 1e-7
"""The least chance of one class against another. Above 0, the coupling has one answer."""

MOST_STEPS = 200
"""The most steps in which a sigmoid is fitted. It takes about ten."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A sigmoid for each row of `sides`, which holds the codes of a negative and a positive class.
    The positive class's log odds are `slope * decision + offset`."""

    sides: Array
    slopes: Array
    offsets: Array

    @staticmethod
    def fit(
        sides: Array, decisions: Array, codes: Array, weights: Array | None = None
    ) -> Calibration:
        """Fit the sigmoids to held-out decisions, which have a row for each of `codes` and a column
        for each pair of `sides`."""
        weights, lines = np.ones(len(codes)) if weights is None else weights, []
        for column, (negative, positive) in zip(decisions.T, sides, strict=True):
            own = in_part(codes, negative, positive)
            lines.append(_sigmoid(column[own], codes[own] == positive, weights[own]))
        return Calibration(sides, *np.transpose(lines))

    def on(self, decisions: Array, classes: int) -> Array:
        """Return the probability of each class, from a column of decisions for each sigmoid."""
        odds, found = decisions * self.slopes + self.offsets, np.zeros((len(decisions), classes))
        present = np.setdiff1d(self.sides, [REST])
        if self.sides[0, 0] == REST:
            logs = -np.logaddexp(0, -odds)
            shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        elif len(present) == 2:
            shares = _logistic(odds * [-1, 1])
        else:
            shares = _coupled(_logistic(odds), np.searchsorted(present, self.sides), len(present))
        found[:, present - 1] = shares / shares.sum(axis=1, keepdims=True)
        return found


def _logistic(odds: Array) -> Array:
    return np.exp(-np.logaddexp(0, -odds))


def _sigmoid(decisions: Array, positive: Array, weights: Array) -> tuple[float, float]:
    """Find the likeliest slope and offset, with a slope that is not negative.

    The targets are a little inside 0 and 1, as if each class had one more row of the other, so the
    slope is finite even if the decisions separate the classes. The weights are scaled to add up
    to the effective number of rows, so their own scale does not matter.
    """
    if not weights.any():
        return 0.0, 0.0
    shares = weights / weights.sum()
    ones, zeros = np.array([shares @ positive, shares @ ~positive]) / (shares @ shares)
    targets = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    middle, chance = shares @ decisions, shares @ targets
    spread, flat = np.sqrt(shares @ (decisions - middle) ** 2), np.log(chance / (1 - chance))
    # The loss is convex, so the best slope has the sign of this covariance.
    if spread <= RELATIVE / 100 * abs(middle) or shares @ ((decisions - middle) * targets) <= 0:
        return 0.0, flat
    values = np.column_stack([(decisions - middle) / spread, np.ones(len(decisions))])
    line, step, least = np.array([0, flat]), np.zeros(2), np.inf
    for _ in range(MOST_STEPS):  # Newton's method. A step that raises the loss is halved.
        odds = values @ (line - step)
        logs = np.logaddexp(0, odds)
        if (cost := shares @ (logs - targets * odds)) > least * (1 + ROUNDING):
            step /= 2
            continue
        line, least, chances = line - step, cost, np.exp(odds - logs)
        slopes = (shares * (chances - targets)) @ values
        if np.abs(slopes).max() <= 1e-10:
            break
        hessian = (values.T * (shares * chances * (1 - chances))) @ values
        step = np.linalg.solve(hessian + 1e-13 * np.eye(2), slopes)
    slope, offset = line
    return max(slope, 0) / spread, offset - max(slope, 0) * middle / spread


def _coupled(wins: Array, sides: Array, classes: int) -> Array:
    """Return a multiple of the p that adds up to 1 and minimises Σ (r[j, i] p[i] - r[i, j] p[j])².

    r[i, j] is the chance of class i against j. The sum is p'Qp, so (Q + 1)p is a constant.
    """
    chances = np.zeros((len(wins), classes, classes))
    wins = np.clip(wins, FLOOR, 1 - FLOOR)
    chances[:, sides[:, 1], sides[:, 0]], chances[:, sides[:, 0], sides[:, 1]] = wins, 1 - wins
    system = 1 - chances * chances.transpose(0, 2, 1)
    system[:, range(classes), range(classes)] += np.sum(chances**2, axis=1)
    return np.maximum(np.linalg.solve(system, np.ones((classes, 1)))[:, :, 0], 0)
