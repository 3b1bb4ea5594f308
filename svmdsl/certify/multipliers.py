"""Making a solver's multipliers valid, so that the Lagrangian has a finite minimum.

With multipliers y, the reduced cost is r = gradient - Aᵀy. Where a variable has no curvature and
no bound in the direction -r, any r at all sends the minimum to -∞. Solvers leave about 1e-9 there,
and ignoring that lets wrong answers through, so it is removed by least squares on y.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Array, Flat

RESIDUAL = 1e-12
"""A reduced cost counts as zero at this share of the size of its terms."""

ROUNDS = 8
MAX_COLUMNS = 2000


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
    """One step of least squares, in which each multiplier moves in proportion to its room."""
    size = np.abs(y)
    size[flat.equal] = np.abs(y).max(initial=0) or 1.0
    moves = [batch.kind.dual_moves(y[batch.place], batch.owners) for batch in flat.cones]
    size = np.concatenate([size[: flat.plain], *(room for _, room in moves)])
    down, up = np.minimum(down, size), np.minimum(up, size)
    freest = np.argsort(-(np.minimum(down, up) + 1e-9 * size)[: flat.plain])
    freest = np.sort(freest[: 2 * len(columns) + 2000])
    rows = np.append(freest, np.arange(flat.plain, len(y)))
    directions = sparse.block_diag([sparse.eye_array(len(freest)), *(d for d, _ in moves)], "csr")
    block = directions.T @ flat.matrix.take(rows).dense(columns)
    down, up = down[rows], up[rows]
    step = _least_change(block, np.minimum(down, up), reduced)
    if np.any(np.abs(step) > np.minimum(down, up)) or not np.allclose(
        step @ block, reduced, 1e-3, 0
    ):
        # Too little room both ways: find which way each must go, and use the room on that side.
        step = _least_change(block, np.maximum(down, up), reduced)
        step = _least_change(block, np.where(step < 0, down, up), reduced)
    y = y.copy()
    y[rows] += directions @ step
    return flat.into_dual(y)


def _least_change(block: Array, weights: Array, target: Array) -> Array:
    """The step with `step @ block == target` that has the least Σ step² / weights."""
    root = np.sqrt(weights)
    weighted = (block * root[:, None]).T
    scale = np.linalg.norm(weighted, axis=1)
    scale[scale == 0] = 1
    return root * np.linalg.lstsq(weighted / scale[:, None], target / scale, rcond=1e-13)[0]
