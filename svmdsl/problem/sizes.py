"""The rough sizes of numbers, for scaling."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.operators import Array

MOST_POWER = 480
"""The largest exponent of a scale. The product of two such scales is still a float."""

MEDIAN_SAMPLE = 2000
"""The number of values that a median is taken from. That puts it well within a factor of two."""


def power_of_two(size: Array | float) -> Array:
    """Return the nearest power of two, or 1 for a size of 0."""
    size = np.where(np.isfinite(size) & (np.asarray(size) > 0), size, 1.0)
    return np.exp2(np.clip(np.round(np.log2(size)), -MOST_POWER, MOST_POWER))


def typical(values: Array) -> float:
    """Return the median absolute value, leaving out zeros and infinities, or 0 if nothing is
    left."""
    sizes = np.abs(values)
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.median(sizes[:: 1 + len(sizes) // MEDIAN_SAMPLE])) if len(sizes) else 0.0


def without_negligible(values: Array, share: float) -> Array:
    """Return the values, with 0 for each that is at most this share of the largest."""
    return np.where(np.abs(values) > share * np.abs(values).max(initial=0), values, 0)
