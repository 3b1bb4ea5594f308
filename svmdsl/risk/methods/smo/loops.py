"""The compiled loops of decomposition. The variables of a group keep their sum, so they move in
pairs."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

VECTOR, INDICES, MATRIX, TABLE = "f8[::1]", "i8[::1]", "f8[:, ::1]", "i8[:, ::1]"
STATE = ", ".join([VECTOR] * 4 + [INDICES])
"""The gradient, the point, its lower and upper bounds, and the variables' groups."""

PICKS = f"{MATRIX}, {TABLE}, {TABLE}"
"""The scales, points and outputs of `DualHessian`."""

FLAT = 1e-12
"""A curvature below this share of the mean of the diagonal is rounding."""

BINS = 1024
"""The number of bins in the histogram by which the largest gains are found."""

PATIENCE, TURNS = 400, 6
"""Before a Newton step in m variables, SMO takes `m + m² / PATIENCE` steps, which cost about as
much. That is done at most TURNS times over."""

BLOCKER_WORK = 1e8
"""The entries of its factor that a Newton step may pass over to drop variables: about 0.1 s."""

PLACE = (1 << 16) - 1
"""The bits of a rank that hold a variable's place in a working set."""


@loop(f"void({VECTOR}, {VECTOR}, {VECTOR}, {VECTOR}, {INDICES}, i8)")
def fill(totals: Array, x: Array, lower: Array, upper: Array, group: Array, count: int) -> None:
    """Move x within its bounds, and then so that each group adds up to its total. The variables
    after the first `count` move first, and then the free ones, so that most stay on their
    bounds."""
    lacking, turns = totals.copy(), np.zeros(len(x), np.int8)
    for j in range(len(x)):
        x[j] = min(max(x[j], lower[j]), upper[j])
        lacking[group[j]] -= x[j]
        turns[j] = 0 if j >= count else 1 if lower[j] < x[j] < upper[j] else 2
    for turn in range(3):
        for j in range(len(x)):
            if turns[j] != turn or not lacking[group[j]]:
                continue
            moved = min(max(x[j] + lacking[group[j]], lower[j]), upper[j])
            inside = lower[j] < moved < upper[j]
            lacking[group[j]] = 0.0 if inside else lacking[group[j]] - (moved - x[j])
            x[j] = moved


@loop(f"Tuple((f8, {VECTOR}, {TABLE}))({STATE}, i8)")
def extremes(
    gradient: Array, x: Array, lower: Array, upper: Array, group: Array, groups: int
) -> tuple[float, Array, Array]:
    """Return the fields of `Optimality` that follow from each group's least slope of a variable
    that can rise and greatest of one that can fall. At an optimum the first is never the
    smaller."""
    least, greatest = np.full(groups, np.inf), np.full(groups, -np.inf)
    places, levels, violation = np.full((2, groups), -1), np.zeros(groups), 0.0
    for j, own in enumerate(group):
        if (gradient[j] < least[own]) & (x[j] < upper[j]):
            least[own], places[0, own] = gradient[j], j
        if (gradient[j] > greatest[own]) & (x[j] > lower[j]):
            greatest[own], places[1, own] = gradient[j], j
    for own in range(groups):
        violation = max(violation, greatest[own] - least[own])
        if places[0, own] >= 0 and places[1, own] >= 0:
            levels[own] = (least[own] + greatest[own]) / 2
        elif places[0, own] != places[1, own]:
            levels[own] = least[own] if places[0, own] >= 0 else greatest[own]
    return violation, levels, places


@loop(f"{MATRIX}({STATE}, {VECTOR})")
def gains(
    gradient: Array, x: Array, lower: Array, upper: Array, group: Array, levels: Array
) -> Array:
    """Return the rate at which each variable would gain by rising, and by falling, against its
    group's level."""
    found = np.empty((2, len(x)))
    for j in range(len(x)):
        excess = gradient[j] - levels[np.uint64(group[j])]
        found[0, j] = -excess if x[j] < upper[j] else -np.inf
        found[1, j] = excess if x[j] > lower[j] else -np.inf
    return found


@inlined
def _places(marked: Array) -> Array:
    """Return the marked places, as `np.flatnonzero` does, but with no branch to mispredict."""
    places, count = np.empty(len(marked) + 1, np.int64), 0
    for j in range(len(marked)):
        places[np.uint64(count)] = j
        count += marked[j]
    return places[:count]


@loop(f"{INDICES}(b1[::1], {INDICES})")
def movable(marked: Array, group: Array) -> Array:
    """Return the marked variables that share their group with another, as one cannot move
    alone."""
    places, counts = _places(marked), np.zeros(group.max() + 1, np.int64)
    for j in places:
        counts[group[j]] += 1
    return places[counts[group[places]] > 1]


@loop(f"{INDICES}({VECTOR}, {VECTOR}, {VECTOR}, {INDICES})")
def free(x: Array, lower: Array, upper: Array, group: Array) -> Array:
    """Return the movable variables that are off their bounds."""
    return movable((x > lower) & (x < upper), group)


@inlined
def _mark_largest(gains: Array, violation: float, count: int, marked: Array) -> bool:
    """Mark `count` more variables, those with the largest gains, and return whether that leaves
    none of a violating pair. Ties are spread evenly, as the order of the rows may follow their
    values."""
    places = _places((gains > -violation / 2) & ~marked)
    bins, sizes = np.empty(len(places), np.int64), np.zeros(BINS + 1, np.int64)
    for k, j in enumerate(places):
        bins[k] = min(max(int((0.5 - gains[j] / violation) * BINS), 0), BINS)
        sizes[bins[k]] += 1
    last, left, credit = 0, count, 0
    while last < BINS and sizes[last] < left:
        last, left = last + 1, left - sizes[last]
    for k, j in enumerate(places):
        credit += left * (bins[k] == last)
        if bins[k] < last or (bins[k] == last and credit >= sizes[last]):
            marked[j], credit = True, credit - sizes[last] * (bins[k] == last)
    return len(places) <= count


@loop(f"Tuple(({INDICES}, b1))({MATRIX}, f8, {TABLE}, {INDICES}, {INDICES}, i8)")
def working_set(
    gains: Array, violation: float, extremes: Array, group: Array, kept: Array, fresh: int
) -> tuple[Array, bool]:
    """Return a working set, sorted by group, and whether it has every violating pair. It has the
    `kept` variables, the best `fresh` others to rise and as many to fall, the extremes of their
    groups, and the last variable, which has no bounds."""
    marked, is_complete = np.zeros(len(group), np.bool_), True
    for j in kept:
        marked[j] = True
    marked[-1] = True
    for side in range(2):
        is_complete &= _mark_largest(gains[side], violation, fresh, marked)
    for j in _places(marked):
        marked[extremes[0, group[j]]] = marked[extremes[1, group[j]]] = True
    places, ends = _places(marked), np.zeros(extremes.shape[1] + 1, np.int64)
    for j in places:
        ends[group[j] + 1] += 1
    chosen, ends = np.empty_like(places), np.cumsum(ends)
    for j in places:
        chosen[ends[group[j]]] = j
        ends[group[j]] += 1
    return chosen, is_complete


@loop(f"void({MATRIX}, {INDICES}, {INDICES}, {PICKS}, {VECTOR}, {INDICES}, i8, {MATRIX})")
def block(
    kernel: Array,
    down: Array,
    across: Array,
    scales: Array,
    points: Array,
    outputs: Array,
    separable: Array,
    chosen: Array,
    count: int,
    found: Array,
) -> None:
    """Write into `found` the Hessian of the chosen variables, without its part of low rank. The
    kernel's value on points p and q is `kernel[down[p], across[q]]`. There are `count`
    outputs."""
    size, picks, line = len(chosen), len(scales), np.empty(len(chosen))
    columns, factors = np.empty((picks, size), np.uint64), np.zeros((picks, count, size))
    for q in range(picks):
        for b, j in enumerate(chosen):
            columns[q, b], factors[q, outputs[q, j], b] = across[points[q, j]], scales[q, j]
    for a, i in enumerate(chosen):
        row = found[a]
        row[:] = 0.0
        for p in range(picks):
            source, scale = kernel[down[points[p, i]]], scales[p, i]
            for q in range(picks if scale else 0):
                places, own = columns[q], factors[q, outputs[p, i]]
                for b in range(size):  # Apart from the gathering, the sum is vectorised.
                    line[b] = source[places[b]]
                for b in range(size):
                    row[b] += scale * own[b] * line[b]
        row[a] += separable[i]


@loop(f"void({MATRIX}, {INDICES}, {PICKS}, {INDICES}, {VECTOR}, {MATRIX})")
def add_rows(
    kernel: Array,
    down: Array,
    scales: Array,
    points: Array,
    outputs: Array,
    moved: Array,
    change: Array,
    table: Array,
) -> None:
    """Add to each output's row of the table the kernel's rows that the moved variables pick, each
    times its change."""
    for k, i in enumerate(moved):
        for p in range(len(scales)):
            weight = scales[p, i] * change[k]
            row, source = table[outputs[p, i]], kernel[down[points[p, i]]]
            for b in range(len(row) if weight else 0):
                row[b] += weight * source[b]


@loop(f"void({MATRIX}, {PICKS}, {INDICES}, {VECTOR})")
def add_picked(
    table: Array, scales: Array, points: Array, outputs: Array, rows: Array, total: Array
) -> None:
    """Add to the total what each of the variables `rows` picks from the table."""
    for p in range(len(scales)):
        for k in range(len(rows)):
            i = np.uint64(rows[k])
            total[k] += scales[p, i] * table[np.uint64(outputs[p, i]), np.uint64(points[p, i])]


@inlined
def _rank(value: float, place: int) -> int:
    """Return an integer that is ordered as the value is, and ends with the place. The largest of
    such integers is found by vector instructions, as the place of the largest value is not."""
    bits: Any = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & ~PLACE | place


@inlined
def _starts(group: Array) -> Array:
    """Return where each group starts, for groups that lie end to end, and where the last ends."""
    is_first = np.ones(len(group) + 1, np.bool_)
    for k in range(1, len(group)):
        is_first[k] = group[k] != group[k - 1]
    return np.flatnonzero(is_first)


@inlined
def _pair_steps(
    hessian: Array,
    gradient: Array,
    x: Array,
    lower: Array,
    upper: Array,
    group: Array,
    tolerance: float,
    steps: int,
) -> bool:
    """Take SMO steps in each group in turn, with the second-order choice of Fan, Chen and Lin, and
    return whether the violation came within the tolerance."""
    diagonal, starts = np.diag(hessian), _starts(group)
    flattest, groups = FLAT * (diagonal.mean() or 1.0), len(starts) - 1
    full, empty = np.where(x < upper, 0.0, np.inf), np.where(x > lower, 0.0, np.inf)
    number, quiet, levels = 0, 0, np.zeros(groups)
    while steps and quiet < 2 * groups:
        number, quiet = (number + 1) % groups, quiet + 1
        own = slice(starts[number], starts[number + 1])
        slopes, capped, blocked, level = gradient[own], full[own], empty[own], levels[number]
        lowest = highest = best = -(2**63 - 1)
        for k in range(len(slopes)):
            lowest = max(lowest, _rank(level - slopes[k] - capped[k], k))
            highest = max(highest, _rank(slopes[k] - level - blocked[k], k))
        i, j = own.start + (lowest & PLACE), own.start + (highest & PLACE)
        # A rank lacks the last digits, so the next visit measures the slopes from this one.
        least = levels[number] = gradient[i]
        if not gradient[j] - empty[j] - least - full[i] > tolerance:
            continue
        curvatures, row, base = diagonal[own], hessian[i][own], diagonal[i]
        for k in range(len(slopes)):
            excess = max(slopes[k] - blocked[k] - least, 0.0)
            fall = excess * excess / max(base + curvatures[k] - 2 * row[k], flattest)
            best = max(best, _rank(fall, k))
        j = own.start + (best & PLACE) if best > PLACE else j
        up, down = upper[i] - x[i], x[j] - lower[j]
        curvature = max(base + diagonal[j] - 2 * hessian[i, j], flattest)
        step = min((gradient[j] - least) / curvature, up, down)
        x[i] = upper[i] if step == up else x[i] + step
        x[j] = lower[j] if step == down else x[j] - step
        for k in (i, j):
            full[k] = 0.0 if x[k] < upper[k] else np.inf
            empty[k] = 0.0 if x[k] > lower[k] else np.inf
        rising, falling = hessian[i], hessian[j]
        for k in range(len(x)):
            gradient[k] += step * (rising[k] - falling[k])
        steps, quiet = steps - 1, 0
    return quiet > 0


@inlined
def _reduced_hessian(
    hessian: Array, x: Array, lower: Array, upper: Array, group: Array
) -> tuple[Array, Array, Array]:
    """Return the Hessian's upper triangle in the directions that raise a free variable and lower
    its pivot, then those variables and their pivots. A group's pivot is its variable that is
    furthest from its bounds."""
    room, starts = np.minimum(x - lower, upper - x), _starts(group)
    pivots = np.empty(len(x), np.int64)
    for number in range(len(starts) - 1):
        own = slice(starts[number], starts[number + 1])
        pivots[own] = pivot = own.start + room[own].argmax()
        room[pivot] = 0.0
    moving = np.flatnonzero(room > 0)
    pivots, reduced = pivots[moving], np.zeros((len(moving), len(moving)))
    damping = FLAT * (np.diag(hessian).mean() or 1.0) * np.sqrt(len(moving))
    for a in range(len(moving)):
        row, other = hessian[moving[a]], hessian[pivots[a]]
        for b in range(a, len(moving)):
            j, p = np.uint64(moving[b]), np.uint64(pivots[b])
            reduced[a, b] = (row[j] - other[j]) - (row[p] - other[p])
        reduced[a, a] += damping
    return reduced, moving, pivots


@inlined
def _cholesky_solve(factor: Array, right: Array) -> Array:
    """Solve a system whose matrix has this upper Cholesky factor."""
    z = right.copy()
    for a in range(len(z)):
        z[a] /= factor[a, a]
        row, rest, pivot = factor[a, a + 1 :], z[a + 1 :], z[a]
        for b in range(len(rest)):
            rest[b] -= pivot * row[b]
    for a in range(len(z) - 1, -1, -1):
        row, rest, total = factor[a, a + 1 :], z[a + 1 :], 0.0
        for b in range(len(rest)):
            total += row[b] * rest[b]
        z[a] = (z[a] - total) / factor[a, a]
    return z


@inlined
def _delete(factor: Array, gone: int) -> None:
    """Take a variable out of an upper Cholesky factor, by rotations."""
    spare = factor[gone].copy()
    factor[gone], factor[:, gone], factor[gone, gone] = 0.0, 0.0, 1.0
    for a in range(gone + 1, len(spare)):
        length = np.hypot(factor[a, a], spare[a])
        cosine, sine = factor[a, a] / length, spare[a] / length
        row, rest = factor[a, a:], spare[a:]
        for b in range(len(rest)):
            row[b], rest[b] = cosine * row[b] + sine * rest[b], cosine * rest[b] - sine * row[b]


@inlined
def _newton_steps(
    hessian: Array,
    gradient: Array,
    x: Array,
    lower: Array,
    upper: Array,
    group: Array,
    factor: Array,
    moving: Array,
    pivots: Array,
    steps: int,
) -> None:
    """Head for the minimum over the variables `moving`. One that meets a bound stays there, and
    the rest go on, until the minimum is reached or a pivot meets its bound."""
    before, descent = x.copy(), gradient[pivots] - gradient[moving]
    for _ in range(steps):
        direction, change = _cholesky_solve(factor, descent), np.zeros(len(x))
        for a in range(len(moving)):
            change[moving[a]] = direction[a]
            change[pivots[a]] -= direction[a]
        share, blocker = 1.0, -1
        for j in range(len(x)):
            room = upper[j] - x[j] if change[j] > 0 else x[j] - lower[j]
            if room < share * abs(change[j]):
                share, blocker = room / abs(change[j]), j
        for j in range(len(x)):
            x[j] = min(max(x[j] + share * change[j], lower[j]), upper[j])
        if blocker < 0:
            break
        x[blocker] = upper[blocker] if change[blocker] > 0 else lower[blocker]
        gone = min(int(np.searchsorted(moving, blocker)), len(moving) - 1)
        if moving[gone] != blocker:
            break
        descent *= 1 - share
        descent[gone] = 0.0
        _delete(factor, gone)
    for j in range(len(x)):
        row, step = hessian[j], x[j] - before[j]
        for k in range(len(x) if step else 0):
            gradient[k] += step * row[k]


@loop(f"b1({MATRIX}, {STATE}, f8)")
def turn(
    hessian: Array,
    gradient: Array,
    x: Array,
    lower: Array,
    upper: Array,
    group: Array,
    tolerance: float,
) -> bool:
    """Take SMO steps, and return whether the violation came within the tolerance. If it did not,
    take Newton steps too."""
    patience = len(x) + len(x) ** 2 // PATIENCE
    if _pair_steps(hessian, gradient, x, lower, upper, group, tolerance, patience):
        return True
    reduced, moving, pivots = _reduced_hessian(hessian, x, lower, upper, group)
    try:
        factor = np.ascontiguousarray(np.linalg.cholesky(reduced.T).T)
    except Exception:
        return False
    steps = 1 + int(BLOCKER_WORK / max(len(moving), 1) ** 2)
    _newton_steps(hessian, gradient, x, lower, upper, group, factor, moving, pivots, steps)
    return False
