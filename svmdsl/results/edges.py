"""The edges of the margin: the levels of the decision at which a model holds a row back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array, Rows, Variables
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.results.support import DataRows

PROBES = 40
"""Rows from each side, which is plenty to tell a straight line from any other."""

LEVEL = 1e-5
"""Scores that are this near, as a share of their size, are at one level."""


@dataclass(frozen=True)
class Edges:
    """The levels of the decision at the margin's two edges. In regression they are levels of the
    target less the decision, and among many classes, of the lead of a row's own class."""

    lower: float
    upper: float
    pinned: bool = False
    """A row should lie on its edge, and errs on either side of it."""


@dataclass(frozen=True, eq=False)
class Scored:
    """The training rows' decisions and targets."""

    task: str
    decisions: Array
    truth: Array

    def outward(self, places: Array | slice = slice(None)) -> Array:
        """A score that grows as a row is fitted worse."""
        decisions, truth = self.decisions[places], self.truth[places]
        if self.task == "multiclass":
            return -lead(decisions, truth - 1)
        return np.abs(truth - decisions) if self.task == "regression" else -truth * decisions

    def probes(self) -> Array:
        """A few rows, with some from each side."""
        above = self.truth > (self.decisions if self.task == "regression" else 0)
        sides = np.flatnonzero(above), np.flatnonzero(~above)
        return np.sort(np.concatenate([side[:: 1 + len(side) // PROBES] for side in sides]))


def lead(scores: Array, own: Array | int) -> Array:
    """By how much a class outscores the best of the others. The classes are the last axis."""
    is_own = np.arange(scores.shape[-1]) == np.expand_dims(own, -1)
    return np.where(is_own, scores, 0).sum(axis=-1) - np.where(is_own, -np.inf, scores).max(axis=-1)


def margin_edges(data: DataRows, scored: Scored, support: Array | None) -> Edges | None:
    """None if the model has no margin, or each row has its own.

    Nothing says which term of a constraint is the margin. But with its slack at 0, the constraint's
    value is linear in a row's score, and the edge is where that line crosses 0. In a dual, the
    Lagrangian's gradient plays that part. Failing both, it is where the tight rows lie.
    """
    problem, x, weights, places = data.problem, data.x, data.weights, scored.probes()
    levels, pinned = _from_constraints(data, scored, places)
    if None in levels and support is not None and len(support):
        level = None
        if len(weights) == 1 and scored.task == "binary":
            level, pinned = _from_gradient(data, weights[0], scored, support)
        if level is None:
            loose = [_between_bounds(problem.variables[name], x[name]) for name in weights]
            if any(loose) or not weights:
                level = _from_tight_rows(scored.outward(), support)
        levels = [level, level]
    below, above = levels
    if below is None or above is None:
        return None
    if max(abs(below), abs(above)) <= ROUNDING**0.5 * np.abs(scored.outward(places)).max():
        return None
    sign = 1 if scored.task == "regression" else -1
    return Edges(-sign * below, sign * above, pinned)


def _from_constraints(
    data: DataRows, scored: Scored, places: Array
) -> tuple[list[float | None], bool]:
    """The outward score at the lower edge and at the upper, and whether an equation sets it."""
    out, truth, every = scored.outward(places), scored.truth[places], np.ones(len(places), bool)
    if scored.task == "regression":
        error = truth - scored.decisions[places]
        ways = [([0], every, -error), ([1], every, error), ([0, 1], every, out)]
    else:
        ways = [([0, 1], every, out), ([0], truth < 0, out), ([1], truth > 0, out)]
    found: list[list[float]] = [[], []]
    pinned = False
    passed_to = [link.rows for slack in data.slacks if slack.passes_on for link in slack.users]
    for rows in dict.fromkeys([*data.blocks, *passed_to]):
        values = _slackless_values(rows, data, places)
        if values is None:
            continue
        for sides, among, scores in ways:
            among = among & np.isfinite(values)
            level = _crossing(scores[among], values[among], rows.relation == "==")
            if level is not None:
                pinned |= rows.relation == "=="
                for side in sides:
                    if scored.task != "binary" or among[(truth > 0) == side].any():
                        found[side].append(level)
                if len(sides) == 2 or scored.task == "regression":
                    break
    # In regression an inner block, such as that of abs, crosses at 0.
    widest = max if scored.task == "regression" else min
    return [widest(levels, default=None) for levels in found], pinned


def _slackless_values(rows: Rows, data: DataRows, places: Array) -> Array | None:
    """For each of these data rows, the least of its entries with their own slacks at 0."""
    owners, point = rows.grid.along(data.axis), dict(data.slackless)
    for slack in data.passed_on(rows):
        if rows.relation == "==":
            return None
        point[slack.block.name] = np.clip(0, slack.block.lower, slack.block.upper)
    if owners is None or not len(entries := np.flatnonzero(np.isin(owners, places))):
        return None
    least = np.full(len(places), np.inf)
    values = rows.body.take(entries).value(point)
    np.minimum.at(least, np.searchsorted(places, owners[entries]), values)
    return least


def _crossing(scores: Array, values: Array, either_way: bool) -> float | None:
    """The score at which the values reach 0, if they fall along one straight line."""
    if not len(scores):
        return None
    first, last = scores.argmin(), scores.argmax()
    reach = scores[last] - scores[first]
    if reach <= LEVEL * np.abs(scores).max():
        # One point gives no slope, so take that of y * f >= level.
        alike = np.ptp(values) <= LEVEL * np.abs([*values, *scores]).max()
        return float(scores[first] + values[first]) if alike else None
    slope = (values[last] - values[first]) / reach
    off = np.abs(values - values[first] - slope * (scores - scores[first])).max()
    if not off < LEVEL * abs(slope) * reach or (slope > 0 and not either_way):
        return None
    nearest = np.abs(values).argmin()
    return float(scores[nearest] - values[nearest] / slope)


def _from_gradient(
    data: DataRows, name: str, scored: Scored, support: Array
) -> tuple[float | None, bool]:
    """A weight's gradient is a multiple of y f - level, plus terms in y and in the weight. It is
    that of the Lagrangian, without the constraints that bound each weight by itself."""
    problem, x = data.problem, data.x
    out, block = scored.outward(), problem.variables[name]
    if problem.objective is None or block.size != len(out) or not np.ptp(scored.truth):
        return None, False
    weight = x[name]
    varies = np.ptp(weight) > LEVEL * np.abs(weight).max()
    # Under a squared loss with every row in it, the score moves in step with the weight.
    if varies and len(support) == len(out) and (level := _crossing(out, weight, either_way=True)):
        return level, bool(np.all(block.lower == -np.inf))
    own = {rows.name for rows in problem.rows.values() if rows.grid.along(data.axis) is not None}
    duals = {key: each for key, each in (data.duals or {}).items() if key not in own}
    gradient = reduced_costs(problem, x, duals)[name]
    terms = np.column_stack([out, np.ones(len(out)), scored.truth, *[weight] * int(varies)])
    sizes = np.abs(terms).max(axis=0) + np.finfo(float).tiny
    shares, _, rank, _ = np.linalg.lstsq(terms / sizes, gradient, rcond=1e-9)
    off = np.abs(terms / sizes @ shares - gradient).max()
    if rank < len(sizes):
        # Each class has one score, which gives no slope, so take that of the textbook dual.
        level = float(np.mean([(gradient + out)[scored.truth == y].mean() for y in (-1, 1)]))
    elif off < -LEVEL * shares[0]:
        level = float(-shares[1] / shares[0] * sizes[0])
    else:
        return None, False
    return (level if level < 0 and _divides(level, out, support) else None), False


def _between_bounds(block: Variables, weights: Array) -> bool:
    """Whether some weight is neither 0 nor at a bound, so that its row lies on the margin."""
    room = np.minimum(np.abs(weights), np.minimum(weights - block.lower, block.upper - weights))
    return bool(room.max() > LEVEL * np.abs(weights).max())


def _from_tight_rows(out: Array, support: Array) -> float | None:
    """With every row tight, as in DWD, the best fitted ones mark no edge."""
    if len(support) == len(out):
        return None
    level = float(out[support].min())
    tied = np.count_nonzero(out[support] <= level + LEVEL * abs(level))
    return level if tied > 1 and _divides(level, out, support) else None


def _divides(level: float, out: Array, support: Array) -> bool:
    """Whether the support rows are those on or beyond the level."""
    near = 100 * LEVEL * abs(level)
    others = np.delete(out, support)
    return bool(near and np.all(out[support] >= level - near) and np.all(others <= level + near))
