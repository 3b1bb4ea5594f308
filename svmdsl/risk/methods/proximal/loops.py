"""The compiled loops of `proximal`: coordinate descent on a model, and a sparse Gram matrix."""

from __future__ import annotations

import numpy as np

from svmdsl.backends.compiled import inlined, loop
from svmdsl.problem import Array

SLOPE, RIDGE, LOWER, UPPER, RADIUS, CURVATURE, STRETCH = range(7)
"""The columns of the table that has a row for each variable. The model's slope in a variable is
`SLOPE + RIDGE * x + column @ u`. The variables of a group step together, each by its own CURVATURE.
The STRETCH in the group's first row shortens those steps, and grows when they overshoot."""

OVERSHOOT = 1.5
"""A group's step is taken back if it meets so many times the curvature that it allowed for."""


@inlined
def _dot(starts: Array, rows: Array, values: Array, column: int, u: Array) -> float:
    total = 0.0
    for p in range(starts[column], starts[column + 1]):
        total += values[p] * u[rows[p]]
    return total


@inlined
def _move(
    starts: Array, rows: Array, values: Array, s: Array, j: int, by: float, x: Array, u: Array
) -> None:
    x[j] += by
    for p in range(starts[j], starts[j + 1]):
        u[rows[p]] += by * values[p] * s[rows[p]]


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


@loop("UniTuple(f8,2)(u8[::1],u4[::1],f8[::1],f8[::1],f8[:,::1],i8[::1],f8[::1],f8[::1],f8,f8,i8)")
def sweeps(
    starts: Array,
    rows: Array,
    values: Array,
    weights: Array,
    table: Array,
    groups: Array,
    x: Array,
    u: Array,
    first: float,
    share: float,
    most: int,
) -> tuple[float, float]:
    """Improve x a group at a time, and keep `u = weights * (B @ change in x)`, where B is given by
    columns. `groups` has the first variable of each group.

    Stop after the `most` sweeps, or once a sweep gains only this share of what the `first` did,
    which is 0 if there was none. Return the gains of the first sweep and of the last.
    """
    wanted, metric, before, changes = np.empty((4, len(x)))
    order = np.arange(len(groups) - 1)
    np.random.seed(0)
    for j in range(len(x) if first == 0 else 0):
        for p in range(starts[j], starts[j + 1]):
            table[j, CURVATURE] += values[p] ** 2 * weights[rows[p]]
    for _ in range(most):
        np.random.shuffle(order)
        gain = 0.0
        for group in order:
            low, high = groups[group], groups[group + 1]
            radius, stretch = table[low, RADIUS], table[low, STRETCH]
            for j in range(low, high):
                before[j] = _dot(starts, rows, values, j, u)
                metric[j] = stretch * max(table[j, CURVATURE], table[j, RIDGE], 1e-300)
                pull = (metric[j] - table[j, RIDGE]) * x[j] - table[j, SLOPE] - before[j]
                wanted[j] = pull - min(max(pull, table[j, LOWER]), table[j, UPPER])
            t = _length(wanted[low:high], metric[low:high], radius) if radius else 1.0
            expected = crossed = 0.0
            for j in range(low, high):
                changes[j] = wanted[j] * t / (metric[j] * t + radius) - x[j]
                if changes[j] != 0:
                    if j > low:
                        crossed += changes[j] * (_dot(starts, rows, values, j, u) - before[j])
                    expected += metric[j] * changes[j] ** 2
                    _move(starts, rows, values, weights, j, changes[j], x, u)
            overshoot = min(1 / stretch + 2 * crossed / expected, high - low) if crossed else 0.0
            if overshoot > OVERSHOOT:
                table[low, STRETCH] = min(stretch * overshoot, high - low)
                for j in range(low, high):
                    _move(starts, rows, values, weights, j, -changes[j], x, u)
            gain += expected / max(overshoot, 1.0)
        first = first if first > 0 else gain
        if gain <= share * first:
            break
    return first, gain


@loop("f8[:,::1](u8[::1],u4[::1],f8[::1],f8[::1],i8)")
def upper_gram(starts: Array, columns: Array, values: Array, weights: Array, width: int) -> Array:
    """Return the upper triangle of `B.T @ diag(weights) @ B`, which is all that a Cholesky
    factorisation reads. B is given by rows, in which the columns ascend."""
    total = np.zeros((width, width))
    for row in range(len(weights)):
        for p in range(starts[row], starts[row + 1]):
            line, factor = total[columns[p]], weights[row] * values[p]
            for q in range(p, starts[row + 1]):
                line[columns[q]] += factor * values[q]
    return total
