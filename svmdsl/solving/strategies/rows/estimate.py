"""Estimating the optimum in few passes over the data.

Most Newton steps are taken on samples, each a fraction of the next. A sample's optimum, or a start,
is near enough that only the groups near a kink can change pieces, so only they are used.
"""

from __future__ import annotations

import math

import numpy as np

from svmdsl import progress
from svmdsl.problem import Array, Flat, Point, flatten
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.structure import Composite
from svmdsl.problem.threads import threads_for
from svmdsl.solving.strategies.rows.aggregation import Aggregate
from svmdsl.solving.strategies.rows.newton import descend
from svmdsl.solving.strategies.rows.selection import first_sizes, kink_distances, nearest, sampled
from svmdsl.solving.strategies.rows.smoothing import Smoothed

GROWTH = 8
"""From one sample to the next."""

LEAST_SAMPLE, USEFUL, TRUSTED = 2500, 40, 200
"""A sample is worth taking with USEFUL groups for each shared variable. With TRUSTED, its optimum
is near enough to leave most groups on their pieces."""

NEAR_SAMPLE = 8 / 3
"""The share of groups that may change pieces after a sample, in units of √(variables / sample)."""

NEAR_START = 12
"""The number that may do so after a start, in units of the working set."""

PASSES = 4
"""Each looks at more groups than the one before, and the last at all of them."""

FEW_CHANGED = 1 / 30
"""Of the working set. So few groups on other pieces than was assumed hardly move the optimum."""


def estimate(
    composite: Composite, x: Point, duals: Point | None, warm: bool, deadline: Deadline
) -> list[Array]:
    """Each loss's values at a better point than x. `warm` says that x solved a like problem."""
    flat = flatten(composite.regulariser)
    y = np.zeros(len(flat.constant)) if duals is None else flat.join_duals(duals)
    return _improved(composite, flat, flat.join_point(x), y, deadline, warm, last=True)[2]


def _improved(
    composite: Composite, flat: Flat, u: Array, y: Array, deadline: Deadline, warm: bool, last: bool
) -> tuple[Array, Array, list[Array]]:
    losses, sizes, shared = composite.losses, first_sizes(composite, warm), composite.shared
    smallest = min(loss.size for loss in losses) // GROWTH
    if coarser := not warm and smallest >= max(LEAST_SAMPLE, USEFUL * shared):
        sample = sampled(composite, (loss.size // GROWTH for loss in losses))
        u, y, _ = _improved(sample, flat, u, y, deadline, False, last=False)
    trusted = warm or (coarser and smallest >= TRUSTED * shared)
    progress.report(f"nearing the optimum on {sum(loss.size for loss in losses):,} rows")
    values = [loss.values(flat.point(u)) for loss in losses]
    for tries in range(PASSES):
        smoothed = []
        for loss, size, table in zip(losses, sizes, values, strict=True):
            # The smoothing first covers as many groups as are likely to be on the wrong piece.
            aggregate, covered = None, loss.size / (12 if coarser or warm else 4)
            if trusted and not loss.squared and tries < PASSES - 1:
                count = loss.size * NEAR_SAMPLE * math.sqrt(shared / smallest) * 2**tries
                count = NEAR_START * size * 4**tries if warm else count
                aggregate = Aggregate.of(loss, nearest(kink_distances(table), int(count)), table)
                covered = size * 4**tries if warm else size if tries else count / 4
            # It ends well inside the working set, or on a sample, at its edge.
            least = size // 3 if last else size
            smoothed.append(Smoothed(loss, flat, table, covered, least, aggregate))
        with threads_for(max(each.loss.size for each in smoothed) * len(u)):
            u, y = descend(flat, smoothed, u, y, deadline)
        if not any(each.aggregate for each in smoothed):
            return u, y, [each.values for each in smoothed]
        if warm and all(each.has_stayed_near for each in smoothed):
            return u, y, list(map(Smoothed.written_into, smoothed, values))
        values = [loss.values(flat.point(u)) for loss in losses]
        if deadline.passed or all(
            each.changed(table) <= FEW_CHANGED * size
            for each, table, size in zip(smoothed, values, sizes, strict=True)
        ):
            break
    return u, y, values
