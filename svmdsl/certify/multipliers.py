"""Making a solver's multipliers valid, so that the Lagrangian has a finite minimum.

With multipliers y, the reduced cost is r = gradient - Aᵀy. Where a variable has no curvature and
no bound in the direction -r, any r at all sends the minimum to -∞. Solvers leave about 1e-9 there,
and ignoring that lets wrong answers through, so it is removed by least squares on y.
"""

from __future__ import annotations

import numpy as np

from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Array, Flat

RESIDUAL = 1e-12
"""A reduced cost counts as zero at this share of the size of its terms."""

ROUNDS = 8
MAX_COLUMNS = 2000


def project(flat: Flat, y: Array) -> Array:
    """Multipliers with the signs, and within the cones, that the rows call for."""
    free = flat.equal.copy()
    free[flat.tails] = True
    y = np.where(free, y, np.maximum(y, 0))
    y[flat.heads] = np.maximum(y[flat.heads], flat.tail_norms(y))
    return y


def exposed(flat: Flat, reduced: Array) -> Array:
    """The columns with no bound on the side to which their reduced cost pulls."""
    return (reduced > 0) & np.isinf(flat.lower) | (reduced < 0) & np.isinf(flat.upper)


def repair(
    slacks: Slacks,
    gradient: Array,
    y: Array,
    straight: Array,
    size: Array,
    also: Array | None = None,
) -> Array:
    """Multipliers near y that leave no reduced cost on exposed `straight` columns, or `also`.

    `size` is the size of each column's terms.
    """
    flat = slacks.flat
    one_sided = np.isinf(flat.upper).astype(float) - np.isinf(flat.lower)
    private = np.bincount(slacks.columns, minlength=len(gradient)) > 0
    capping = np.where(straight & private, one_sided, 0)
    pinned = straight & np.isinf(flat.lower) & np.isinf(flat.upper)
    if also is not None:
        pinned |= also & (capping == 0)
    for _ in range(ROUNDS):
        reduced = gradient - flat.matrix.tdot(y)
        over = capping * reduced < -RESIDUAL / 100 * size
        if over.any():
            y = slacks.capped(y, reduced, over)
            reduced = gradient - flat.matrix.tdot(y)
        large = np.abs(reduced) > RESIDUAL / 10 * size
        pinned |= straight & large & exposed(flat, reduced)
        if not (pinned & large).any() or pinned.sum() > MAX_COLUMNS:
            break
        columns = np.flatnonzero(pinned)
        y = _corrected(flat, y, columns, reduced[columns], *slacks.room(reduced, capping))
    return y


def _corrected(
    flat: Flat, y: Array, columns: Array, reduced: Array, down: Array, up: Array
) -> Array:
    """One step of least squares, in which each multiplier moves in proportion to its room.

    A cone's head is held as ‖tail‖ plus a spare part, so that the step stays on the cone.
    """
    norms = flat.tail_norms(y)
    values, size = y.copy(), np.abs(y)
    values[flat.heads] = size[flat.heads] = np.maximum(y[flat.heads] - norms, 0)
    size[flat.tails] = y[flat.heads][flat.owners]
    size[flat.equal] = np.abs(y).max(initial=0) or 1.0
    down, up = np.minimum(down, size), np.minimum(up, size)
    count = min(len(y), 2 * len(columns) + 2000)
    freest = np.argsort(-(np.minimum(down, up) + 1e-9 * size))[:count]
    rows = np.union1d(freest, np.concatenate([flat.heads, flat.tails]))
    block = flat.matrix.take(rows).dense(columns)
    heads, tails = np.searchsorted(rows, flat.heads), np.searchsorted(rows, flat.tails)
    unit = y[flat.tails] / np.where(norms > 0, norms, 1)[flat.owners]
    block[tails] += unit[:, None] * block[heads[flat.owners]]
    down, up = down[rows], up[rows]
    step = _least_change(block, np.minimum(down, up), reduced)
    if np.any(np.abs(step) > np.minimum(down, up)) or not np.allclose(
        step @ block, reduced, 1e-3, 0
    ):
        # Too little room both ways: find which way each must go, and use the room on that side.
        step = _least_change(block, np.maximum(down, up), reduced)
        step = _least_change(block, np.where(step < 0, down, up), reduced)
    values[rows] += step
    values[flat.heads] = np.maximum(values[flat.heads], 0) + flat.tail_norms(values)
    return project(flat, values)


def _least_change(block: Array, weights: Array, target: Array) -> Array:
    """The step with `step @ block == target` that has the least Σ step² / weights."""
    root = np.sqrt(weights)
    weighted = (block * root[:, None]).T
    scale = np.linalg.norm(weighted, axis=1)
    scale[scale == 0] = 1
    return root * np.linalg.lstsq(weighted / scale[:, None], target / scale, rcond=1e-13)[0]
