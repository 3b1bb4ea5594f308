"""Newton's method on an augmented Lagrangian, which ends what coordinate descent begins.

With few columns, far more rows than columns lie near the margin, and single steps crawl. Drawing
each multiplier to its last value rounds off the kinks. What is left is piecewise quadratic in the
weights, and a few Newton steps minimise it. Then the multipliers move, and the pull weakens.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from svmdsl.backends.descent import loops
from svmdsl.backends.descent.form import Iterate, RidgeForm
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline

WIDEST, NARROWING, NARROWEST = 0.1, 4.0, 1e-5
"""The width over which a kink is rounded, as a share of a typical row's value."""

ROUNDS, STEPS, EASY, SEARCHES = 100, 30, 6, 30
"""The rounding narrows after a round of at most EASY steps."""

ROUGH = 0.1
"""A round ends when a step promises this share of what moving the multipliers gains."""

ROUGHLY_BALANCED = 1e-3
"""With more imbalance than this, the rows near a kink might be too few to take it up."""

NEAR = 1e-2
"""A line search finds its length to this share."""

RIDGE = 1e-13
"""On the Hessian's diagonal, as a share of it."""


def refine(form: RidgeForm, at: Iterate, deadline: Deadline) -> Iterator[tuple[Iterate, Array]]:
    """Ever better iterates, with their rows' values."""
    e, width = form.change(at.x) + form.constant, WIDEST
    caps = np.where(np.isfinite(form.upper), form.upper, np.abs(at.alpha).max() or 1.0)
    unit = np.where(form.softness > 0, 0, (np.abs(e).mean() or 1.0) / caps)
    for _ in range(ROUNDS):
        rows, alpha = form.active(at.alpha, e)[0], at.alpha.copy()
        if not form.is_balanced(alpha, ROUGHLY_BALANCED):
            rows = np.arange(len(alpha))
        part = form.restricted(rows, alpha)
        x, alpha[rows], steps = _round(part, at.x, alpha[rows], width * unit[rows], deadline)
        at, e = Iterate(x, alpha), form.change(x) + form.constant
        yield at, e
        if steps <= EASY:
            width = max(width / NARROWING, NARROWEST)


def _round(
    form: RidgeForm, x: Array, anchor: Array, pull: Array, deadline: Deadline
) -> tuple[Array, Array, int]:
    """The weights and multipliers that are best under this pull, and the steps that it took."""
    firmness, curved = 1 / (form.softness + pull), 1.0 * (np.arange(len(x)) < form.width)
    free = (form.change(x) + form.constant + pull * anchor) * firmness
    alpha, curvatures = np.zeros((2, len(anchor)))
    slope, half, length, done = form.slope.copy(), np.zeros((len(x), len(x))), 0.0, False
    for steps in range(STEPS + 1):
        old, alpha = (alpha, curvatures), np.minimum(np.maximum(free, form.lower), form.upper)
        curvatures = firmness * (alpha == free)
        exact = abs(length - 1) < NEAR and np.array_equal(curvatures, old[1])
        if exact or done or steps == STEPS or deadline.passed:
            break
        loops.accumulate(*form.compressed, alpha - old[0], curvatures - old[1], slope, half)
        gradient = slope + curved * x
        direction = _direction(half, curved, gradient)
        change = form.change(direction)
        line = float((form.slope + curved * x) @ direction), float(curved @ direction**2)
        length = _search(form, free, change, firmness, *line)
        x, free = x + length * direction, free + length * change * firmness
        done = not -gradient @ direction > ROUGH * pull @ (alpha - anchor) ** 2
    return x, alpha, steps


def _direction(half: Array, curved: Array, gradient: Array) -> Array:
    hessian = half + half.T
    diagonal = np.maximum(hessian.diagonal(), 0)
    np.fill_diagonal(hessian, diagonal * (1 + RIDGE) + np.where(curved, 1, RIDGE**0.5))
    _, direction, failed = lapack.dposv(hessian.T, -gradient, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError
    return direction


def _search(
    form: RidgeForm, free: Array, change: Array, firmness: Array, linear: float, curve: float
) -> float:
    """Where the slope along the line is 0, by Newton's method within a bracket."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(SEARCHES):
        slope, curvature = loops.along(free, change, firmness, form.lower, form.upper, length)
        slope, curvature = slope + linear + length * curve, curvature + curve
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - np.divide(slope, curvature)
        if abs(guess - length) <= NEAR * length:
            return float(guess)
        length = guess if low < guess < high else min((low + high) / 2, 2 * length)
    return low
