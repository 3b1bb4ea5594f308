"""Smaller risks that stand for one with many rows: a sample of the rows, and a working set."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.design import Design
from svmdsl.risk.losses import Curvature, Hinge
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.systems import Hessian
from svmdsl.risk.risk import Cost, Risk

SAMPLE, LEAST_ROWS, ROWS_PER_VARIABLE = 8, 500, 10
"""A sample has one row in so many, if that leaves so many rows, and so many a variable."""

LEAST_TERMS = 20
"""A sample of a loss with several scores in each term has at least so many terms."""

REACH, MOST_KEPT = 3.0, 0.4
"""A working set has the scores within so many typical movements of a kink. It is used only if that
is no more than this share of them."""


@dataclass(frozen=True, eq=False)
class Part:
    """A risk in some of another's scores. After their costs it may have one more, which is a
    quadratic model of the curvature of the scores that are left out."""

    risk: Risk
    kept: list[Array]
    """For each cost, the numbers of the scores that it keeps."""
    slopes: list[Array]
    """For each cost, the multipliers of all the scores. Those that are left out keep theirs."""
    is_relaxation: bool = False
    """Whether the scores that are left out have no slope, so that the part is never too high."""

    @staticmethod
    def of(newton: Newton, kept: list[Array], slopes: list[Array]) -> Part:
        """Return the risk in these scores, in which each of the others keeps its present slope."""
        whole, x = newton.risk, newton.x
        parts = zip(newton.losses, newton.scores, slopes, kept, strict=True)
        held, curvatures = zip(*(loss.held(z, u, rows) for loss, z, u, rows in parts), strict=True)
        linear, cancelled = whole.linear, whole.cancelled
        for cost, u in zip(whole.costs, held, strict=True):
            if total := np.abs(u).sum():
                linear = linear + cost.design.transposed_dot(u)
                cancelled = cancelled + np.sqrt(cost.design.mean_squares) * total / 2
        costs = (*map(Cost.take, whole.costs, kept), *_quadratic(whole, x, curvatures))
        risk = replace(whole, costs=costs, linear=linear, cancelled=cancelled)
        risk = replace(risk, constant=risk.constant + whole.value(x, x, newton.scores) - risk.at(x))
        return Part(risk, kept, slopes, not any(map(np.any, held)))

    def narrowed(self, multipliers: list[Array]) -> list[Array | None]:
        """Return the part's share of the whole risk's multipliers."""
        own = [each[rows] for each, rows in zip(multipliers, self.kept, strict=True)]
        return own + [None] * (len(self.risk.costs) - len(own))

    def widened(self, multipliers: list[Array]) -> list[Array]:
        """Return the whole risk's multipliers, where the part has these."""
        whole = [each.copy() for each in self.slopes]
        for each, rows, u in zip(whole, self.kept, multipliers, strict=False):
            each[rows] = u
        return whole


def _quadratic(risk: Risk, x: Array, curvatures: tuple[Curvature, ...]) -> list[Cost]:
    """Return the sum of squares about x that has this curvature, unless there is none."""
    if not any(each.diagonal.any() or each.low_rank for each in curvatures):
        return []
    matrix = Hessian(replace(risk, ridge=0 * risk.ridge), curvatures).dense()
    values, vectors = np.linalg.eigh(matrix)
    root = (vectors * np.sqrt(values.clip(0))).T
    return [Cost(Hinge(-np.inf, np.inf, 1.0), Design.of(root), -root @ x)]


def sample(risk: Risk) -> Part:
    """Return the risk on a sample of the scores of each cost that has many, weighted to match."""
    samples = [cost.sample(run=SAMPLE if is_sampled(risk, cost) else 1) for cost in risk.costs]
    kept, costs = [rows for rows, _ in samples], tuple(cost for _, cost in samples)
    return Part(replace(risk, costs=costs), kept, [0 * each.offset for each in risk.costs])


def is_tall(risk: Risk, cost: Cost, times: int = SAMPLE) -> bool:
    """Say whether the cost has so many times the scores that would say much about the rest."""
    least = times * max(LEAST_ROWS, ROWS_PER_VARIABLE * risk.width)
    return cost.size >= least and not risk.kernel


def is_sampled(risk: Risk, cost: Cost) -> bool:
    """Say whether a sample can stand for the cost. None can for a few terms of many scores each,
    such as one norm or maximum over all the rows."""
    return is_tall(risk, cost) and cost.examples >= SAMPLE * LEAST_TERMS


def working_set(newton: Newton, crossed: list[Array]) -> Part | None:
    """Return the part that has the scores near a kink, and those marked as having crossed one.
    It is None if that would be too many of them."""
    risk = newton.risk
    is_long = [is_tall(risk, cost, 2) for cost in risk.costs]
    has_kinks = risk.is_piecewise_quadratic or not newton.is_smooth
    if not (any(is_long) and has_kinks) or newton.movement == np.inf:
        return None
    kept, (points, steps, slopes) = [], newton.rounded()
    for k, (loss, v, step) in enumerate(zip(newton.losses, points, steps, strict=True)):
        room = loss.kink_distance(v, step) if is_long[k] else np.zeros(len(v))
        is_near = room <= max(REACH * newton.movement, room.min())
        kept.append(loss.completed(np.flatnonzero(is_near | crossed[k]), len(v)))
    if sum(map(len, kept)) > MOST_KEPT * sum(map(len, points)):
        return None
    return Part.of(newton, kept, slopes)
