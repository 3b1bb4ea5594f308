"""The compiled loops of decomposition. The variables of a group keep their sum, so they move in
pairs."""

from __future__ import annotations

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

VECTOR, INDICES, MATRIX = "f8[::1]", "i8[::1]", "f8[:, ::1]"
STATE = ", ".join([VECTOR] * 4)
"""The gradient, the point, and its lower and upper bounds."""

JITTER, GOLDEN = 1e-12, 633
"""Ties are broken by multiples of JITTER. GOLDEN is 1024 over the golden ratio, so its multiples
spread evenly modulo 1024."""


@loop(f"void({VECTOR}, {VECTOR}, {VECTOR}, {VECTOR}, {INDICES}, {INDICES})")
def fill(lacking: Array, x: Array, lower: Array, upper: Array, group: Array, order: Array) -> None:
    """Move each variable in turn to make up as much as it can of what its group's sum lacks."""
    for j in order:
        moved = min(max(x[j] + lacking[group[j]], lower[j]), upper[j])
        inside = lower[j] < moved < upper[j]
        lacking[group[j]] = 0.0 if inside else lacking[group[j]] - (moved - x[j])
        x[j] = moved


@loop(f"Tuple((f8[:, ::1], i8[:, ::1]))({STATE}, {INDICES}, i8)")
def extremes(
    gradient: Array, x: Array, lower: Array, upper: Array, group: Array, groups: int
) -> tuple[Array, Array]:
    """Return each group's least slope of a variable that can rise and greatest of one that can
    fall, and which variables those are, or -1. At an optimum the first slope is never the
    smaller."""
    slopes, places = np.full((2, groups), np.inf), np.full((2, groups), -1)
    slopes[1] = -np.inf
    for j, own in enumerate(group):
        if gradient[j] < slopes[0, own] and x[j] < upper[j]:
            slopes[0, own], places[0, own] = gradient[j], j
        if gradient[j] > slopes[1, own] and x[j] > lower[j]:
            slopes[1, own], places[1, own] = gradient[j], j
    return slopes, places


@loop(f"{MATRIX}({STATE}, {INDICES}, {VECTOR})")
def gains(
    gradient: Array, x: Array, lower: Array, upper: Array, group: Array, levels: Array
) -> Array:
    """Return the rate at which each variable would gain by rising, and by falling, against its
    group's level. Ties are broken by a scramble, as the order of the rows may follow their
    values."""
    found = np.full((2, len(x)), -np.inf)
    for j, own in enumerate(group):
        excess = (gradient[j] - levels[own]) * (1 + JITTER * (j * GOLDEN % 1024))
        if np.isfinite(excess):
            found[0, j] = -excess if x[j] < upper[j] else -np.inf
            found[1, j] = excess if x[j] > lower[j] else -np.inf
    return found


@inlined
def _most_violating(gradient: Array, full: Array, empty: Array) -> tuple[int, float]:
    """Return the variable that gains most by rising, and the group's violation. `full` is infinite
    for a variable on its upper bound, `empty` for one on its lower bound, and both are 0
    elsewhere."""
    first, least, greatest = 0, np.inf, -np.inf
    for k in range(len(gradient)):
        if gradient[k] + full[k] < least:
            first, least = k, gradient[k] + full[k]
        if gradient[k] - empty[k] > greatest:
            greatest = gradient[k] - empty[k]
    return first, greatest - least


@loop(f"b1({MATRIX}, {STATE}, {INDICES}, f8, f8, i8)")
def pair_steps(
    hessian: Array,
    gradient: Array,
    x: Array,
    lower: Array,
    upper: Array,
    starts: Array,
    tolerance: float,
    flattest: float,
    steps: int,
) -> bool:
    """Take SMO steps, with the second-order choice of Fan, Chen and Lin, and return whether the
    violation came within the tolerance. The groups lie end to end, from `starts`."""
    diagonal, falls = np.diag(hessian).copy(), np.empty(len(x))
    full, empty = np.where(x < upper, 0.0, np.inf), np.where(x > lower, 0.0, np.inf)
    for _ in range(steps):
        i, worst, own = -1, tolerance, slice(0, 0)
        for number in range(len(starts) - 1):
            part = slice(starts[number], starts[number + 1])
            first, violation = _most_violating(gradient[part], full[part], empty[part])
            if violation > worst:
                i, worst, own = starts[number] + first, violation, part
        if i < 0:
            return True
        slopes, blocked, curvatures, row = gradient[own], empty[own], diagonal[own], hessian[i][own]
        least, base = gradient[i], diagonal[i]
        for k in range(len(slopes)):
            excess = max(slopes[k] - blocked[k] - least, 0.0)
            falls[k] = excess * excess / max(base + curvatures[k] - 2 * row[k], flattest)
        j, best = i, 0.0
        for k in range(len(slopes)):
            if falls[k] > best:
                j, best = own.start + k, falls[k]
        if j == i:
            return True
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
    return False


@loop(f"{MATRIX}({MATRIX}, {INDICES}, {INDICES})")
def reduced_hessian(hessian: Array, moving: Array, pivots: Array) -> Array:
    """Return the Hessian's upper triangle in the directions that raise a variable and lower its
    pivot."""
    reduced = np.zeros((len(moving), len(moving)))
    for a in range(len(moving)):
        own, other = hessian[moving[a]], hessian[pivots[a]]
        for b in range(a, len(moving)):
            j, p = moving[b], pivots[b]
            reduced[a, b] = (own[j] - other[j]) - (own[p] - other[p])
    return reduced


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


@loop(f"void({MATRIX}, {STATE}, {INDICES}, {INDICES}, i8)")
def newton_steps(
    factor: Array,
    descent: Array,
    x: Array,
    lower: Array,
    upper: Array,
    moving: Array,
    pivots: Array,
    steps: int,
) -> None:
    """Head for the minimum over the variables `moving`. One that meets a bound stays there, and
    the rest go on, until the minimum is reached or a pivot meets its bound."""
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
            return
        x[blocker] = upper[blocker] if change[blocker] > 0 else lower[blocker]
        gone = min(int(np.searchsorted(moving, blocker)), len(moving) - 1)
        if moving[gone] != blocker:
            return
        descent *= 1 - share
        descent[gone] = 0.0
        _delete(factor, gone)
