"""Which groups of a loss to look at, and how many. The sizes were tuned on the speed benchmark,
and no answer depends on them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.problem.structure import Composite

LEAST_KEPT = 150
"""A solve on fewer groups than this is no quicker."""

KEPT_PER_VARIABLE = 14
"""About one group for each shared variable ends on a kink, and an estimate cannot tell which."""

KEPT_PER_ROOT = 5 / 11
"""An estimate from samples puts about √(groups · variables) groups in doubt."""


KEPT_AFTER_START = 4
"""For each shared variable. From a start, the Newton steps see every group that is in doubt."""


def first_sizes(composite: Composite, warm: bool = False) -> list[int]:
    """How many groups of each loss to keep at first."""
    if warm and all(loss.slack is not None for loss in composite.losses):
        return [max(LEAST_KEPT, KEPT_AFTER_START * composite.shared)] * len(composite.losses)
    least = max(LEAST_KEPT, KEPT_PER_VARIABLE * composite.shared)
    doubtful = (math.sqrt(loss.size * composite.shared) for loss in composite.losses)
    return [max(least, int(KEPT_PER_ROOT * count)) for count in doubtful]


def sampled(composite: Composite, counts: Iterable[int]) -> Composite:
    """On so many random groups of each loss, weighted to stand for those that are left out."""
    random, losses = np.random.default_rng(0), []
    for loss, wanted in zip(composite.losses, counts, strict=True):
        count = min(wanted, loss.size)
        part = loss.take(np.sort(random.choice(loss.size, count, False, shuffle=False)))
        losses.append(replace(part, weight=part.weight * (loss.size / count)))
    return replace(composite, losses=tuple(losses))


def top_piece(values: Array) -> tuple[Array, Array]:
    """Each group's `argmax` and `max`, which NumPy is slow to find along so short an axis."""
    top, highest = np.zeros(values.shape[1], dtype=np.int8), values[0]
    for place, row in enumerate(values[1:], 1):
        top += (place - top) * (row > highest)
        highest = np.maximum(highest, row)
    return top, highest


def kink_distances(values: Array) -> Array:
    """By how much each group's top piece is above its second."""
    if len(values) == 2:
        return np.abs(values[0] - values[1])
    first, second = values[0], np.full(values.shape[1], -np.inf)
    for row in values[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    return first - second


def nearest(distances: Array, count: int) -> Array:
    """The places of the smallest, ascending."""
    if count >= len(distances):
        return np.arange(len(distances))
    return np.sort(np.argpartition(distances, count)[:count])
