"""The compiled loops of `proximal`: coordinate descent on a model, and a sparse Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

MATRIX = "Tuple((u8[::1], u8[::1], u4[::1], f8[::1]))"
"""A compressed matrix: where each line starts and stops, and its entries' places and values. A
dense matrix has no places."""

STATE = f"Tuple((f8[::1], {3 * 'f8[:,::1],'} {3 * 'i8[::1],'} f8[::1], f8[::1]))"

SLOPE, RIDGE, LOWER, UPPER, RADIUS, CURVATURE, STRETCH = range(7)
"""The columns of the table that has a row for each variable. The model's slope in a variable is
`SLOPE + RIDGE * x + column @ u`. The variables of a group step together, each by its own CURVATURE.
The STRETCH in the group's first row shortens those steps, and grows when they overshoot."""

LEVEL = 1e-10
"""The free variables are damped by this share of their curvature. A softmax is level along the sum
of its intercepts, and any loss is level along a constant feature less the intercept."""

OVERSHOOT = 1.5
"""A group's step is taken back if it meets so many times the curvature that it allowed for."""


@inlined
def _length(wanted: Array, metric: Array, radius: float) -> float:
    """Return the length t of a group after its proximal step, at which `wanted / (metric * t +
    radius)` is a unit vector, or else 0. Newton's method rises to it from below."""
    t = 0.0
    for _ in range(30):
        square = rate = 0.0
        for k in range(len(wanted)):
            share = 1 / (metric[k] * t + radius)
            square += (wanted[k] * share) ** 2
            rate += (wanted[k] * share) ** 2 * share * metric[k]
        if square <= 1 + 1e-14:
            break
        t += square * (np.sqrt(square) - 1) / rate
    return t


@loop(f"UniTuple(f8,2)({MATRIX},{STATE},f8,f8,i8)")
def sweeps(matrix: Any, state: Any, first: float, share: float, most: int) -> tuple[float, float]:
    """Improve x a group at a time, and keep `u = weights * (B @ change in x)`, where B is given by
    columns. With no weights, B is the Hessian itself, and `u = B @ change in x`. `groups` has the
    first variable of each group, and `order` has the groups to visit.

    The `free` variables are in none of those, and follow each move so as to stay at their best.
    Gaussian elimination gives each a direction in which the earlier ones follow it, and they are
    due a `shift` along those. As a variable rises, the shift falls by its `means`, and its
    `entries` of the Hessian say how the shift changes its slope. The first call fills those in.

    Stop after the `most` sweeps, or once a sweep gains only this share of what the `first` did,
    which is 0 if there was none. Return the gains of the first sweep and of the last.
    """
    starts, stops, rows, values = matrix
    weights, table, entries, means, groups, order, free, x, u = state
    wanted, metric, before, changes = np.empty((4, len(x)))
    shift, random, is_formed = np.zeros(len(free)), 1, len(weights) < len(u)

    # Functions that took the arrays would count references to them, which doubles a sweep's time.
    def slope(j: int) -> float:
        start, total = starts[j], 0.0
        if is_formed:
            total = u[j]
        elif len(rows):
            for p in range(start, stops[j]):
                total += values[p] * u[rows[p]]
        else:
            for p in range(stops[j] - start):
                total += values[start + p] * u[p]
        for k in range(len(shift)):
            total += entries[j, k] * shift[k]
        return total

    def move(j: int, by: float) -> None:
        start, x[j] = starts[j], x[j] + by
        if is_formed:
            for p in range(stops[j] - start):
                u[p] += by * values[start + p]
        elif len(rows):
            for p in range(start, stops[j]):
                u[rows[p]] += by * values[p] * weights[rows[p]]
        else:
            for p in range(stops[j] - start):
                u[p] += by * values[start + p] * weights[p]
        for k in range(len(shift)):
            shift[k] -= by * means[j, k]

    for j in range(len(x) if first == 0 else 0):
        start, total = starts[j], values[starts[j] + np.uint64(j)] if is_formed else 0.0
        for p in range(start, start if is_formed else stops[j]):
            total += values[p] ** 2 * weights[rows[p] if len(rows) else p - start]
        table[j, CURVATURE] = before[j] = table[j, RIDGE] + total
    for k, own in enumerate(free if first == 0 else free[:0]):
        at = x[own]
        move(own, 1.0)
        pivot = max(slope(own), 0) + table[own, RIDGE] + LEVEL * before[own]
        for j in range(len(x)):
            entries[j, k] = pivot if j == own else slope(j)
            means[j, k] = entries[j, k] / pivot
            table[j, CURVATURE] -= entries[j, k] * means[j, k]
        x[own], u[:], shift[:] = at, 0, 0
    for k, j in enumerate(free):
        shift[k] = -(table[j, SLOPE] + table[j, RIDGE] * x[j] + slope(j)) / entries[j, k]
    for _ in range(most):
        for place in range(len(order)):  # NumPy's shuffle would take a third of the time.
            random = random * 48271 % (2**31 - 1)  # Park and Miller's generator
            other = random * (place + 1) >> 31
            order[place], order[other] = order[other], order[place]
        gain = 0.0
        for group in order:
            low, high = groups[group], groups[group + 1]
            radius, stretch = table[low, RADIUS], table[low, STRETCH]
            for j in range(low, high):
                before[j] = slope(j)
                metric[j] = stretch * max(table[j, CURVATURE], table[j, RIDGE], 1e-300)
                pull = (metric[j] - table[j, RIDGE]) * x[j] - table[j, SLOPE] - before[j]
                wanted[j] = pull - min(max(pull, table[j, LOWER]), table[j, UPPER])
            t = _length(wanted[low:high], metric[low:high], radius) if radius else 1.0
            expected = crossed = 0.0
            for j in range(low, high):
                changes[j] = wanted[j] * t / (metric[j] * t + radius) - x[j]
                if changes[j] != 0:
                    if j > low:
                        crossed += changes[j] * (slope(j) - before[j])
                    expected += metric[j] * changes[j] ** 2
                    move(j, changes[j])
            overshoot = min(1 / stretch + 2 * crossed / expected, high - low) if crossed else 0.0
            if overshoot > OVERSHOOT:
                table[low, STRETCH] = min(stretch * overshoot, high - low)
                for j in range(low, high):
                    move(j, -changes[j])
            gain += expected / max(overshoot, 1.0)
        first = first if first > 0 else gain
        if gain <= share * first:
            break
    for k in range(len(free) - 1, -1, -1):
        move(free[k], shift[k])
    return first, gain


@loop(f"f8[:,::1]({MATRIX},f8[::1],i8)")
def upper_gram(matrix: Any, weights: Array, width: int) -> Array:
    """Return the upper triangle of `B.T @ diag(weights) @ B`, which is all that a Cholesky
    factorisation reads. B is given by rows, in which the columns ascend."""
    (starts, stops, columns, values), total = matrix, np.zeros((width, width))
    for row in range(len(weights)):
        for p in range(starts[row], stops[row]):
            line, factor = total[columns[p]], weights[row] * values[p]
            for q in range(p, stops[row]):
                line[columns[q]] += factor * values[q]
    return total
