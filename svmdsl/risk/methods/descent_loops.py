"""The compiled loop of dual coordinate descent.

The design comes as the three arrays of a CSR matrix, `starts`, `columns` and `values`, and as
`intercepts`, a dense matrix of each row's coefficient for each intercept. The point x holds the
weights and then the intercepts.
"""

from __future__ import annotations

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

ROWS = "u8[::1], u4[::1], f8[::1], f8[:, ::1]"
VECTOR = "f8[::1]"

CONSTANT, LOWER, UPPER, SOFTNESS, STEP, ALPHA, NEXT = range(7)
"""The columns of the table, which keeps all that a visit to a row needs in one cache line. ALPHA is
the row's multiplier, and STEP the inverse of its curvature. NEXT is the next row of its group, in a
circular list, or the row itself if it has no group."""

VISIT = 40
"""The cost of finding a row in memory, as a number of entries read."""

WORST, FEW_WORST = 0.25, 8
"""Rows with the share WORST of the largest violation are revisited between sweeps, if they are
under one in FEW_WORST. Two documents that are alike but for their labels need that."""


@inlined
def _slope(
    starts: Array, columns: Array, values: Array, intercepts: Array, table: Array, x: Array, i: int
) -> float:
    """Return the derivative of the dual, which is maximised, in the multiplier of row i."""
    width = len(x) - intercepts.shape[1]
    slope = table[i, CONSTANT] - table[i, SOFTNESS] * table[i, ALPHA]
    for p in range(starts[i], starts[i + 1]):
        slope += values[p] * x[columns[p]]
    for k in range(intercepts.shape[1]):
        slope += intercepts[i, k] * x[width + k]
    return slope


@inlined
def _set(
    starts: Array,
    columns: Array,
    values: Array,
    intercepts: Array,
    table: Array,
    x: Array,
    i: int,
    alpha: float,
) -> None:
    """Set the multiplier of row i, and update x to match."""
    width, step = len(x) - intercepts.shape[1], alpha - table[i, ALPHA]
    table[i, ALPHA] = alpha
    for p in range(starts[i], starts[i + 1]):
        x[columns[p]] -= step * values[p]
    for k in range(intercepts.shape[1]):
        x[width + k] -= step * intercepts[i, k]


@inlined
def _visit(
    starts: Array, columns: Array, values: Array, intercepts: Array, table: Array, x: Array, i: int
) -> float:
    """Take the best step in one multiplier, and return its violation of optimality. If a bound
    rightly holds the multiplier, the result is minus the size of its slope.

    The multipliers of a group keep their sum, so one of those steps against the rival that gains
    most by it. A group's last row has no entries, and takes up what the others leave.
    """
    alpha, slope = table[i, ALPHA], _slope(starts, columns, values, intercepts, table, x, i)
    low, high, rate, rival = table[i, LOWER], table[i, UPPER], table[i, STEP], i
    if table[i, NEXT] != i:
        j, own, slope = int(table[i, NEXT]), slope, -np.inf
        while j != i:
            if table[j, ALPHA] > table[j, LOWER]:
                gain = own - _slope(starts, columns, values, intercepts, table, x, j)
                rival, slope = (j, gain) if gain > slope else (rival, slope)
            j = int(table[j, NEXT])
        if slope <= 0:
            return 0.0
        high = min(high, alpha + table[rival, ALPHA] - table[rival, LOWER])
        rate = 1 / (1 / np.sqrt(rate) + 1 / np.sqrt(table[rival, STEP])) ** 2
    if (slope <= 0 and alpha <= low) or (slope >= 0 and alpha >= high):
        return -abs(slope)
    best = min(max(alpha + slope * rate, low), high)
    _set(starts, columns, values, intercepts, table, x, i, best)
    if rival != i:
        left = max(table[rival, ALPHA] + alpha - table[i, ALPHA], table[rival, LOWER])
        _set(starts, columns, values, intercepts, table, x, rival, left)
    return abs(slope)


@loop(f"i8({ROWS}, f8[:, ::1], {VECTOR}, {VECTOR}, i8[::1], f8, i8)")
def sweeps(
    starts: Array,
    columns: Array,
    values: Array,
    intercepts: Array,
    table: Array,
    x: Array,
    centre: Array,
    active: Array,
    tolerance: float,
    most: int,
) -> int:
    """Make shuffled sweeps over the active rows, until no violation passes the tolerance or `most`
    entries have been read. Return the number read. A row that is firmly on a bound is dropped.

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
            violation = _visit(starts, columns, values, intercepts, table, x, i)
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
                if _visit(starts, columns, values, intercepts, table, x, i) > WORST**2 * worst:
                    again[kept], kept = i, kept + 1
            repeats = kept
        for k in range(len(centre)):
            moved = x[width + k] - centre[k]
            centre[k], x[width + k] = x[width + k], x[width + k] + moved
        work += 1
    return work
