"""The work of one pass on one block: its share of the gap, and its rows for the next working set.

At a point x each row has a slope. The working set keeps a row with a chance p that is 1 near a kink
and falls with the distance, and gives it the weight 1/p. The slopes that the working set lacks, or
has too much of, are added up into one linear term. So the small risk has the gradient of the whole
at x, nearly its curvature, and exactly its nearest kinks.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.blocks.blocks import uniform
from svmdsl.data.blocks.preparing import Rows
from svmdsl.fitting.blocks import kinks
from svmdsl.fitting.blocks.row_costs import EXACT, RowCost, Setup
from svmdsl.fitting.blocks.sampling import Sampling
from svmdsl.problem import Array
from svmdsl.risk.centring import Centring
from svmdsl.risk.gap import assess
from svmdsl.risk.losses import Composed, Loss
from svmdsl.risk.margins import support
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.risk import Risk


@dataclass(frozen=True, eq=False)
class Point:
    """A point, with the rule that gives a slope to each row that no working set holds."""

    x: Array
    held: Array
    """The numbers of the rows whose slopes the last working set found."""
    pinned: Array
    """The numbers of the rows that it held on a kink, which the next one must hold too."""
    near: float
    """The distance within which a score counts as on a kink."""
    direction: Array | None = None
    """If too many scores lie on a kink for a working set to hold, this shares out their slopes: see
    `kinks`."""

    def slopes(self, term: RowCost, z: Array) -> Array:
        """Return a valid multiplier for each score. Those of a hard constraint are 0."""
        loss = term.cost.loss
        if term.is_linear:
            return term.part.weights
        u = np.zeros(len(z)) if term.is_hard else loss.slopes(z, EXACT)
        if self.direction is not None and kinks.is_shared(loss):
            own, smooth = kinks.smoothed(term.cost, z, self.near)
            u[own] = (
                smooth.loss.slopes(smooth.scores(self.direction), 0.0)[: len(own)]
                if len(own)
                else 0
            )
        return u


class Sums(NamedTuple):
    """What a pass adds up. The first four have a row for the objective, and one for any limit."""

    values: Array
    """The sum of the rows' costs."""
    gaps: Array
    """What the rows' multipliers add to the gap."""
    slopes: Array
    """The gradient of the costs of the rows that are not held."""
    corrections: Array
    """The gradient of all the rows' costs, less that of the new working set's losses."""
    sizes: Array
    """The sum of the sizes of the multipliers, which the rounding in the gradient follows."""
    violations: list[float]
    broken: int
    """How many blocks break a hard constraint or a bound."""
    working: list[Rows]
    copies: list[Array]
    """How many rows each of the working set's stands for."""
    support: list[tuple[int, Array]]
    """For each block, a row's number, and packed bits that mark the support rows from that one
    on."""


def of_block(
    setup: Setup, point: Point, sampling: Sampling, is_listed: bool, data: Dataset
) -> Sums:
    """Do one block's part of a pass. The support rows are found if they are to be listed."""
    instance, x = setup.bound(data)[1], point.x
    terms, numbers = RowCost.all_of(instance), data.numbered(np.arange(data.size))
    scores = [term.cost.scores(x) for term in terms]
    slopes = list(map(point.slopes, terms, scores))
    rows = _support(instance, x, terms, slopes) if is_listed else None
    chances = sampling.chances(data, terms, x)
    chances[_among(numbers, point.pinned)] = 1
    is_kept = uniform(numbers, 1) < chances
    # Each of these factors has a last entry for the scores that are of no one row.
    unheld = np.append(~_among(numbers, point.held), True)
    missed = np.append(1 - is_kept / chances, 1)
    values, gaps, sizes = np.zeros((3, 2))
    gradients, corrections = np.zeros((2, 2, len(x)))
    for term, z, u in zip(terms, scores, slopes, strict=True):
        loss, design, k = term.cost.loss, term.cost.design, int(term.part.is_in_limit)
        values[k] += loss.value(z)
        if not term.is_hard:
            u, gap = loss.gap(z, u)
            gaps[k] += gap
            sizes[k] += 0 if term.is_linear else np.abs(u).sum()
            gradients[k] += design.transposed_dot(_times(loss, z, u, unheld[term.rows]))
            corrections[k] += design.transposed_dot(_times(loss, z, u, missed[term.rows]))
    working = [Rows.of(replace(data, weights=data.weights / chances), np.flatnonzero(is_kept))]
    marks = (
        [] if rows is None else [(numbers[0], np.packbits(np.bincount(numbers[rows] - numbers[0])))]
    )
    found = values, gaps, gradients, corrections, sizes, *_violations(instance, x, terms)
    return Sums(*found, working, [1 / chances[is_kept]], marks)


def _among(numbers: Array, chosen: Array) -> Array:
    """Mark those of a block's row numbers that are chosen. Both are in order."""
    first, last = np.searchsorted(chosen, [numbers[0], numbers[-1] + 1])
    return np.isin(numbers, chosen[first:last], kind="table")


def _times(loss: Loss, z: Array, u: Array, factors: Array) -> Array:
    """Return the multipliers of the loss with each row's term times its factor."""
    if isinstance(loss, Composed):
        return loss._with_inner((u * factors)[: len(loss.links)], z)
    return u * factors


def _violations(
    instance: PrimalInstance, x: Array, terms: list[RowCost]
) -> tuple[list[float], int]:
    """Return the most by which x misses a hard constraint, and 1 if that is too much or if x breaks
    a bound on some row's variable that the risk leaves out."""
    hard = Risk(tuple(term.cost for term in terms if term.is_hard), 0 * x, 0 * x)
    scores = [cost.scores(x) for cost in hard.costs]
    found = assess(hard, x, x, scores, [0 * z for z in scores], 0 * x)
    try:
        for name in instance.form.unchecked:
            instance.variables(Optimum(x, None, 0, 0))[name]
    except NotRisk:
        return [found.violation], 1
    return [found.violation], int(not found.is_feasible)


def _support(
    instance: PrimalInstance, x: Array, terms: list[RowCost], slopes: list[Array]
) -> Array | None:
    """Find a block's support rows, with its features centred as a solve would have them."""
    risks = [instance.risk, *instance.limits]
    given = [np.zeros(len(cost.offset)) for risk in risks for cost in risk.costs]
    for term, u in zip(terms, slopes, strict=True):
        if term.part.place is not None:
            given[term.part.place] = u
    if centring := Centring.of(risks):
        return support(instance.margins(centring.converted(x, 1), given, centring.cost))
    return support(instance.margins(x, given, lambda cost: cost))
