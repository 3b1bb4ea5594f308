"""Making a solver's multipliers valid, so that the Lagrangian has a finite minimum.

With multipliers y, the reduced cost is r = gradient - Aᵀy. Where a variable has no curvature and
no bound in the direction -r, any r at all sends the minimum to -∞. Solvers leave about 1e-9 there,
and ignoring that lets wrong answers through, so it is removed by least squares on y. A Hessian
that is not diagonal helps: its tangent may be taken at any point, and that moves the gradient.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmdsl.certify.correction import NEAR, ROUNDS, Equations, Moves, correction, moved
from svmdsl.certify.slacks import Slacks
from svmdsl.certify.systems import SMALL, block_of
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

RESIDUAL = 1e-12
"""A reduced cost counts as zero at this share of the size of its terms."""

SPARE_ROWS = 2000
"""Of many rows, only the freest move: two for each equation, and this many more."""


@dataclass(frozen=True, eq=False)
class Dual:
    """Multipliers, and the tangent of the objective that they are set against."""

    y: Array
    gradient: Array
    terms: Array
    """The size of the terms of each entry of the gradient."""
    shift: Array | None
    """The step from the point to where the tangent is taken, or None if there is no objective."""


def exposed(flat: Flat, reduced: Array) -> Array:
    """Return which columns have no bound in the direction in which the Lagrangian falls."""
    return (reduced > 0) & np.isinf(flat.lower) | (reduced < 0) & np.isinf(flat.upper)


def repair(
    slacks: Slacks, dual: Dual, deadline: Deadline, pinned: Array | None = None
) -> tuple[Dual, Array]:
    """Return nearby multipliers that leave no reduced cost on the exposed columns without
    curvature, nor on those `pinned`. Also return the size of each column's terms."""
    flat = slacks.flat
    straight = (flat.objective.hessian.diagonal == 0) | (dual.shift is None)
    signs = straight * (np.isinf(flat.upper).astype(float) - np.isinf(flat.lower))
    # A slack in several rows caps their sum. In a sparse matrix it can stay an equation.
    entries = np.bincount(slacks.columns, minlength=len(signs))
    single = np.bincount(flat.matrix.sparse().indices, minlength=len(signs)) == 1
    capping = signs * ((entries > 0) & (single | flat.has_dense_data))
    watched = straight & np.isinf(flat.lower) & np.isinf(flat.upper)
    if pinned is not None:
        watched |= pinned & (capping == 0)
        signs = np.where(pinned, 0, signs)
    size, sized = _sizes(flat, dual), dual
    for rounds in range(ROUNDS):
        reduced = dual.gradient - flat.matrix.tdot(dual.y)
        if (over := capping * reduced < -RESIDUAL / 100 * size).any():
            dual = replace(dual, y=slacks.capped(dual.y, reduced, over))
            reduced = dual.gradient - flat.matrix.tdot(dual.y)
            # Where no cut will do, a multiplier has to rise.
            capping[over & (capping * reduced < -RESIDUAL / 10 * size)] = 0
        margins = np.maximum(signs * reduced, 0)
        watched |= (signs != 0) & (capping == 0) & (margins <= NEAR * size)
        columns = np.flatnonzero(watched)
        # Aᵀy must not pass the gradient, so these inequalities have the opposite of their signs.
        tolerance = RESIDUAL / 10 * size[columns]
        system = Equations(-reduced[columns], -signs[columns], size[columns], tolerance)
        if system.is_met or system.is_hopeless(rounds, size.max(), deadline):
            break
        mended = _corrected(flat, dual, columns, system, slacks.room(reduced, capping), deadline)
        if mended is None:
            break
        dual = mended
        if not flat.has_dense_data:  # only in a sparse column can every term fall to nothing
            size, sized = _sizes(flat, dual), dual
    return dual, size if dual is sized else _sizes(flat, dual)


def _sizes(flat: Flat, dual: Dual) -> Array:
    return dual.terms + flat.matrix.power_tdot(np.abs(dual.y))


def _corrected(
    flat: Flat,
    dual: Dual,
    columns: Array,
    system: Equations,
    room: tuple[Array, Array],
    deadline: Deadline,
) -> Dual | None:
    """Return the multipliers after one step of least squares on these columns."""
    y, plain, hessian = dual.y, flat.plain, flat.objective.hessian
    cones = [batch.kind.dual_moves(y[batch.place], batch.owners) for batch in flat.cones]
    size = np.concatenate([np.abs(y[:plain]), *(limit for _, limit in cones)])
    down, up = np.where(flat.equal, room[0], np.minimum(room[0], size)), room[1].copy()
    up[plain:] = size[plain:]
    freedom = np.minimum(np.minimum(down, up), size) + 1e-9 * size
    freest = np.sort(np.argsort(-freedom[:plain])[: 2 * len(columns) + SPARE_ROWS])
    rows = np.append(freest, np.arange(plain, len(y)))
    block, directions = block_of(flat.matrix, rows, columns), None
    if cones:
        directions = sparse.block_diag([sparse.eye_array(len(freest)), *(d for d, _ in cones)])
        block = directions.T @ block
    usual = np.full(len(rows), np.abs(y).max(initial=0) or 1.0)
    parts = [Moves(block, down[rows], up[rows], size[rows], usual)]
    count = np.isin(columns, hessian.columns).sum()
    if dual.shift is not None and count and (count**2 <= SMALL or not hessian.matrix.is_dense):
        square = hessian.sparse_block(columns)
        # A column with next to no terms would be swamped by the rounding of its neighbours' shift.
        clear = abs(square) @ (system.size <= RESIDUAL * system.size.max()) == 0
        coupled = np.flatnonzero(clear & (square.diagonal() > 0))
        reach = system.size[coupled] / square.diagonal()[coupled]
        parts.append(Moves(-square[coupled], reach, reach, reach, reach))
    steps = correction(system, parts, deadline)
    if steps is None:
        return None
    change = np.zeros(len(y))
    change[rows] = steps[0] if directions is None else directions @ steps[0]
    dual = replace(dual, y=flat.into_dual(moved(y, change)))
    if dual.shift is None or len(steps) == 1:
        return dual
    shift = np.zeros(len(dual.terms))
    shift[columns[coupled]] = steps[1]
    terms = dual.terms.copy()
    terms[hessian.columns] += hessian.matrix.absolute_dot(shift[hessian.columns])
    return Dual(dual.y, dual.gradient + hessian.dot(shift), terms, dual.shift + shift)
