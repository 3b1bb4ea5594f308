"""The compiled loops. Each takes the rows first, as `RidgeForm.compressed` gives them."""

from __future__ import annotations

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

ROWS = "u8[::1], u4[::1], f8[::1], f8[:, ::1]"
VECTOR = "f8[::1]"

CONSTANT, LOWER, UPPER, SOFTNESS, STEP, ALPHA = range(6)
"""The columns of the table that holds all that a visit to a row needs, in one line of the cache."""

VISIT = 40
"""Finding a row in memory takes as long as reading so many entries."""

WORST, FEW_WORST = 0.25, 8
"""Rows with this share of the largest violation are visited again and again between sweeps, if
they are under one in so many. Two documents that are alike but for their labels need that."""


@loop(f"{VECTOR}({ROWS})")
def squared_lengths(starts: Array, columns: Array, values: Array, levels: Array) -> Array:
    lengths = np.zeros(len(levels))
    for i in range(len(levels)):
        total = 0.0
        for p in range(starts[i], starts[i + 1]):
            total += values[p] ** 2
        for k in range(levels.shape[1]):
            total += levels[i, k] ** 2
        lengths[i] = total
    return lengths


@inlined
def _visit(
    starts: Array, columns: Array, values: Array, levels: Array, table: Array, x: Array, i: int
) -> float:
    """The best step in one multiplier. Gives its violation, or minus its room to spare."""
    width, alpha = len(x) - levels.shape[1], table[i, ALPHA]
    slope = table[i, CONSTANT] - table[i, SOFTNESS] * alpha
    for p in range(starts[i], starts[i + 1]):
        slope += values[p] * x[columns[p]]
    for k in range(levels.shape[1]):
        slope += levels[i, k] * x[width + k]
    if (slope <= 0 and alpha <= table[i, LOWER]) or (slope >= 0 and alpha >= table[i, UPPER]):
        return -abs(slope)
    table[i, ALPHA] = min(max(alpha + slope * table[i, STEP], table[i, LOWER]), table[i, UPPER])
    step = table[i, ALPHA] - alpha
    for p in range(starts[i], starts[i + 1]):
        x[columns[p]] -= step * values[p]
    for k in range(levels.shape[1]):
        x[width + k] -= step * levels[i, k]
    return abs(slope)


@loop(f"i8({ROWS}, f8[:, ::1], {VECTOR}, {VECTOR}, i8[::1], f8, i8)")
def sweeps(
    starts: Array,
    columns: Array,
    values: Array,
    levels: Array,
    table: Array,
    x: Array,
    centre: Array,
    active: Array,
    tolerance: float,
    most: int,
) -> int:
    """Shuffled sweeps over the active rows, until no violation passes the tolerance or `most`
    entries have been read. Gives how many were. A row with much to spare is dropped.

    The intercepts are weights drawn to `centre`, which moves to them after each sweep: that is the
    method of multipliers on the balance.
    """
    count, worst, work, width = len(active), np.inf, 0, len(x) - len(centre)
    again, random = np.empty_like(active), np.uint64(count)
    while worst > tolerance and work < most:
        before, worst, kept, repeats, began = worst, 0.0, 0, 0, work
        for place in range(count - 1, 0, -1):
            random = random * np.uint64(6364136223846793005) + np.uint64(1)  # Knuth's generator
            other = ((random >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
            active[place], active[other] = active[other], active[place]
        for i in active[:count]:
            violation = _visit(starts, columns, values, levels, table, x, i)
            worst = max(worst, violation)
            work += int(np.int64(starts[i + 1] - starts[i])) + VISIT
            if violation > -before:
                active[kept], kept = i, kept + 1
            if violation > WORST * before:
                again[repeats], repeats = i, repeats + 1
        count, until = kept, work + (work - began) // 2
        while 0 < repeats < count // FEW_WORST and work < until:
            kept = 0
            for i in again[:repeats]:
                work += int(np.int64(starts[i + 1] - starts[i])) + VISIT
                if _visit(starts, columns, values, levels, table, x, i) > WORST**2 * worst:
                    again[kept], kept = i, kept + 1
            repeats = kept
        for k in range(len(centre)):
            moved = x[width + k] - centre[k]
            centre[k], x[width + k] = x[width + k], x[width + k] + moved
        work += 1
    return work


@loop(f"void({ROWS}, {VECTOR}, {VECTOR}, {VECTOR}, f8[:, ::1])")
def accumulate(
    starts: Array,
    columns: Array,
    values: Array,
    levels: Array,
    slopes: Array,
    curvatures: Array,
    gradient: Array,
    half: Array,
) -> None:
    """Add each row times its slope to the gradient, and its square times its curvature to the
    Hessian, which is `half` plus its transpose."""
    count = levels.shape[1]
    width = len(gradient) - count
    for i in range(len(slopes)):
        first, last = starts[i], starts[i + 1]
        if slopes[i]:
            for p in range(first, last):
                gradient[columns[p]] += slopes[i] * values[p]
            for k in range(count):
                gradient[width + k] += slopes[i] * levels[i, k]
        if not curvatures[i]:
            continue
        for p in range(first, last):
            row, weight = half[columns[p]], curvatures[i] * values[p]
            for q in range(first, p):
                row[columns[q]] += weight * values[q]
            row[columns[p]] += weight * values[p] / 2
            for k in range(count):
                row[width + k] += weight * levels[i, k]
        for k in range(count):
            for other in range(count):
                half[width + k, width + other] += (
                    curvatures[i] * levels[i, k] * levels[i, other] / 2
                )


@loop(f"UniTuple(f8, 2)({', '.join([VECTOR] * 5)}, f8)")
def along(
    free: Array, change: Array, firmness: Array, lower: Array, upper: Array, length: float
) -> tuple[float, float]:
    """The losses' slope and curvature, this far along a line. `free` is each multiplier at its
    start, before it is clipped."""
    slope = curvature = 0.0
    for i in range(len(free)):
        rate = change[i] * firmness[i]
        alpha = free[i] + length * rate
        clipped = alpha if alpha > lower[i] else lower[i]
        clipped = clipped if clipped < upper[i] else upper[i]
        slope += clipped * change[i]
        curvature += rate * change[i] if clipped == alpha else 0.0
    return slope, curvature
