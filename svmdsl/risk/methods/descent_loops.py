"""The compiled loop of dual coordinate descent. `descent_table` describes its arrays.

The features are a tuple. It begins with the three arrays of a CSR matrix, `starts`, `columns` and
`values`, where a dense matrix has no columns. The inverses of the rows' lengths follow. Last come
four numbers: of the variables, of the first weight, of the entries between two outputs' first
weights, and of the outputs.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from svmdsl.backends.compiled import inlined, loop, prefetch
from svmdsl.problem import Array

READ = "Array({}, 1, 'C', True)".format
FEATURES = f"Tuple((u8[::1], {READ('u4')}, {READ('f8')}, f8[::1], UniTuple(u8, 4)))"

OFFSET, LOWER, UPPER, SOFTNESS, ALPHA, NUMBER, PICKS, END = *range(7), 14
"""The columns of the table. ALPHA is a variable of the dual, and NUMBER its place among those. From
PICKS on, four pairs of columns each hold a scale and an index into the vector v. The first two may
pick products."""

FIRST, COUNT, IS_GROUP, VIOLATION = range(4)
"""The columns of the blocks. A block is COUNT rows of the table from FIRST on, and VIOLATION is the
largest that they had at its last visit."""

DENSE, SPARSE, VISIT = 40, 150, 1500
"""In multiplications of dense matrices: the work on an entry of dense features, on one of sparse
features, and of finding a row."""

LINE, AHEAD = 7, 256
"""An entry in each so many of the next row is prefetched, as far as the second number."""

SOLVED, MOST_STEPS = 0.1, 8
"""A visit to a block ends when its violation has fallen to this share, or after so many steps."""


@inlined
def _place(features: Any, entry: Any) -> tuple[Any, Any, float, Any]:
    """For an entry of v that is a product, return where its row of features starts and stops, the
    inverse of that row's length, and where its weights start."""
    starts, _, _, inverses, (width, origin, apart, outputs) = features
    row, output = divmod((entry - width) >> np.uint32(1), outputs)
    return starts[row], starts[row + np.uint32(1)], inverses[row], origin + output * apart


@inlined
def _load(features: Any, v: Array, entry: Any) -> int:
    """Work out the product that belongs in this entry of v, and return the work."""
    (start, stop, inverse, first), total = _place(features, entry), 0.0
    _, columns, values, _, (_, _, _, outputs) = features
    if len(columns):
        for p in range(start, stop):
            total += values[p] * v[first + outputs * columns[p]]
    else:
        for p in range(stop - start):
            total += values[start + p] * v[first + p]
    v[entry] = v[entry + np.uint32(1)] = total * inverse
    return int(np.int64(stop - start)) * (SPARSE if len(columns) else DENSE) + VISIT


@inlined
def _store(features: Any, v: Array, entry: Any, change: float) -> None:
    """Change the weights so that the product in this entry of v changes by so much."""
    start, stop, inverse, first = _place(features, entry)
    (_, columns, values, _, (_, _, _, outputs)), times = features, change * inverse
    if len(columns):
        for p in range(start, stop):
            v[first + outputs * columns[p]] += times * values[p]
    else:
        for p in range(stop - start):
            v[first + p] += times * values[start + p]


@inlined
def _slope(table: Array, v: Array, i: int) -> float:
    """Return the derivative of the dual, which is maximised, in the variable of row i."""
    slope = table[i, OFFSET] - table[i, SOFTNESS] * table[i, ALPHA]
    for p in range(PICKS, END, 2):
        slope += table[i, p] * v[np.uint64(table[i, p + 1])]
    return slope


@inlined
def _overlap(table: Array, i: int, j: int) -> float:
    """Return the dot product of two rows of the design."""
    total = 0.0
    for p in range(PICKS, END, 2):
        for q in range(PICKS, END, 2):
            total += table[i, p] * table[j, q] * (table[i, p + 1] == table[j, q + 1])
    return total


@inlined
def _move(table: Array, v: Array, i: int, step: float, share: float) -> None:
    """Add a step to the variable of row i, within its bounds, and update v to match."""
    alpha = min(max(table[i, ALPHA] + step, table[i, LOWER]), table[i, UPPER])
    table[i, ALPHA], step = alpha, alpha - table[i, ALPHA]
    for p in range(PICKS, END, 2):
        v[np.uint64(table[i, p + 1])] -= share * step * table[i, p]


@inlined
def _visit(
    table: Array, v: Array, first: int, count: int, is_group: bool, share: float, spare: float
) -> tuple[float, int]:
    """Improve the variables of one block, the worst first. Those of a group keep their sum, so they
    move in pairs. Return the largest violation that they had, and how many stay active: any whose
    slope holds it on a bound by more than `spare` is moved behind those."""
    worst = rise = fall = 0.0
    for _ in range(min(count - is_group, MOST_STEPS)):
        i = j = -1
        rise, fall = (-np.inf, np.inf) if is_group else (0.0, 0.0)
        for k in range(first, first + count):
            slope = _slope(table, v, k)
            if slope > rise and table[k, ALPHA] < table[k, UPPER]:
                i, rise = k, slope
            if slope < fall and table[k, ALPHA] > table[k, LOWER]:
                j, fall = k, slope
        violation = rise - fall if is_group else max(rise, -fall)
        if not violation > SOLVED * worst:
            break
        worst = max(worst, violation)
        if is_group:
            square = _overlap(table, i, i) + _overlap(table, j, j) - 2 * _overlap(table, i, j)
            curvature = share * square + table[i, SOFTNESS] + table[j, SOFTNESS]
            room = min(table[i, UPPER] - table[i, ALPHA], table[j, ALPHA] - table[j, LOWER])
            step = min(violation / max(curvature, 1e-150), room)
            _move(table, v, j, -step, share)
        else:
            i, slope = (i, rise) if rise > -fall else (j, fall)
            step = slope / max(share * _overlap(table, i, i) + table[i, SOFTNESS], 1e-150)
        _move(table, v, i, step, share)
    if count - is_group == 1 and worst > 0:
        return worst, count
    low, high = (fall, rise) if is_group else (0.0, 0.0)
    for k in range(first + count - 1, first - 1, -1):
        slope, alpha = _slope(table, v, k), table[k, ALPHA]
        is_low = alpha <= table[k, LOWER] and slope < low - spare
        if is_low or (alpha >= table[k, UPPER] and slope > high + spare):
            count -= 1
            for p in range(END):
                table[k, p], table[first + count, p] = table[first + count, p], table[k, p]
    return worst, count


@loop(f"Tuple((f8, i8, i8))({FEATURES}, f8[:, ::1], f8[::1], f8, f8[:, ::1], f8, f8)")
def sweep(
    features: Any, table: Array, v: Array, share: float, blocks: Array, spare: float, least: float
) -> tuple[float, int, int]:
    """Visit the blocks. Move to the front those that still have a variable to move, and had a
    violation of at least `least`. Return the largest violation, the number of those blocks, and the
    work done.

    The blocks are shuffled first if `least` is 0. Otherwise, of two that undo each other's steps,
    one might be visited twice running and be dropped.
    """
    width, random, worst, kept, work = features[4][0], np.uint64(1e9 / share), 0.0, 0, 0
    for place in range(0 if least else len(blocks) - 1, 0, -1):
        random = random * np.uint64(6364136223846793005) + np.uint64(1)  # Knuth's generator
        other = ((random >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        for p in range(VIOLATION):
            blocks[place, p], blocks[other, p] = blocks[other, p], blocks[place, p]
    for place in range(len(blocks)):
        if place + 2 < len(blocks):  # Waiting for rows in a random order would take half the time.
            for p in range(0, END, LINE):
                prefetch(table, int(blocks[place + 2, FIRST]) * END + p)
            entry = max(np.uint64(table[int(blocks[place + 1, FIRST]), PICKS + 1]), width)
            start, stop, _, _ = _place(features, entry)
            for p in range(np.int64(start), min(np.int64(stop), np.int64(start) + AHEAD), LINE):
                prefetch(features[1], p)
                prefetch(features[2], p)
        first, count = int(blocks[place, FIRST]), int(blocks[place, COUNT])
        is_group = blocks[place, IS_GROUP] > 0
        for p in range(2 * first, 2 * (first + count)):
            entry = np.uint64(table[p >> 1, PICKS + 1 + 2 * (p & 1)])
            if entry >= width and np.isnan(v[entry]):
                work += _load(features, v, entry)
        violation, left = _visit(table, v, first, count, is_group, share, spare)
        for p in range(2 * first, 2 * (first + count)):
            entry = np.uint64(table[p >> 1, PICKS + 1 + 2 * (p & 1)])
            if entry >= width:
                change, v[entry] = v[entry] - v[entry + np.uint32(1)], np.nan
                if abs(change) > 0:
                    _store(features, v, entry, change)
        worst, work = max(worst, violation), work + VISIT * count
        if left > is_group and violation >= least:
            blocks[kept, FIRST], blocks[kept, COUNT], blocks[kept, IS_GROUP] = first, left, is_group
            blocks[kept, VIOLATION], kept = violation, kept + 1
    return worst, kept, work


@loop("f8(f8[::1], f8[::1], b1[::1], f8, f8)")
def recentre(v: Array, centre: Array, free: Array, share: float, next_share: float) -> float:
    """Move the centre to the point, and the point to where that centre draws it. Return the
    root mean square of the centre's move.

    The ridge is the `share` of a weight's curvature, and the pull to the centre is the rest. The
    pull is all the curvature of a variable that is `free`.
    """
    squares = 0.0
    for k in range(len(centre)):
        squares += (v[k] - centre[k]) ** 2
        momentum = next_share / share - (0.0 if free[k] else next_share)
        centre[k], v[k] = v[k], v[k] + momentum * (v[k] - centre[k])
    return np.sqrt(squares / len(centre))
