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

from svmdsl.certify.correction import NEAR, ROUNDS, Moves, correction, is_hopeless, moved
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
    """From the point to where the tangent is taken. None if there is no objective."""


def exposed(flat: Flat, reduced: Array) -> Array:
    """The columns with no bound on the side to which their reduced cost pulls."""
    return (reduced > 0) & np.isinf(flat.lower) | (reduced < 0) & np.isinf(flat.upper)


def repair(
    slacks: Slacks, dual: Dual, deadline: Deadline, pinned: Array | None = None
) -> tuple[Dual, Array]:
    """Multipliers nearby that leave no reduced cost on exposed columns without curvature, nor on
    those `pinned`; and the size of each column's terms."""
    flat = slacks.flat
    straight = (flat.objective.hessian.diagonal == 0) | (dual.shift is None)
    signs = straight * (np.isinf(flat.upper).astype(float) - np.isinf(flat.lower))
    # A slack in several rows caps their sum. In a sparse matrix it can stay an equation.
    entries = np.bincount(slacks.columns, minlength=len(signs))
    capping = signs * (entries > 0 if flat.matrix.panels else _is_singleton(flat, entries))
    watched = straight & np.isinf(flat.lower) & np.isinf(flat.upper)
    if pinned is not None:
        watched |= pinned & (capping == 0)
        signs = np.where(pinned, 0, signs)
    size = dual.terms + flat.matrix.power_tdot(np.abs(dual.y))
    for rounds in range(ROUNDS):
        before, reduced = dual, dual.gradient - flat.matrix.tdot(dual.y)
        if (over := capping * reduced < -RESIDUAL / 100 * size).any():
            dual = replace(dual, y=slacks.capped(dual.y, reduced, over))
            reduced = dual.gradient - flat.matrix.tdot(dual.y)
            # Where no cut will do, a multiplier has to rise.
            capping[over & (capping * reduced < -RESIDUAL / 10 * size)] = 0
        margins = np.maximum(signs * reduced, 0)
        excess = reduced - signs * margins
        watched |= (signs != 0) & (capping == 0) & (margins <= NEAR * size)
        if is_hopeless(rounds, excess[watched], size, deadline):
            break
        if np.any(np.abs(excess[watched]) > RESIDUAL / 10 * size[watched]):
            columns = np.flatnonzero(watched)
            places = np.flatnonzero(signs[columns])
            usual = size[columns[places]]
            usual = np.where(usual > 0, usual, size.max())
            spare = Moves.margins(
                len(columns), places, -signs[columns[places]], margins[columns[places]], usual
            )
            room = slacks.room(reduced, capping)
            dual = _corrected(flat, dual, columns, excess, size, room, spare, deadline)
        if dual is before:
            break
        size = dual.terms + flat.matrix.power_tdot(np.abs(dual.y))
    return dual, size


def _is_singleton(flat: Flat, entries: Array) -> Array:
    return (entries == 1) & (np.bincount(flat.matrix.rest.indices, minlength=len(entries)) == 1)


def _corrected(
    flat: Flat,
    dual: Dual,
    columns: Array,
    excess: Array,
    terms: Array,
    room: tuple[Array, Array],
    spare: Moves,
    deadline: Deadline,
) -> Dual:
    """After one step of least squares on these columns."""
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
    parts = [Moves(block, down[rows], up[rows], size[rows], usual), spare]
    coupled = np.flatnonzero(np.isin(columns, hessian.columns))
    cheap = not hessian.matrix.is_dense or len(coupled) ** 2 <= SMALL
    if dual.shift is not None and len(coupled) and cheap:
        square = hessian.sparse_block(columns)
        coupled = coupled[square.diagonal()[coupled] > 0]
        reach = terms[columns[coupled]] / square.diagonal()[coupled]
        parts.append(Moves(-square[coupled], reach, reach, reach, reach))
    steps = correction(parts, excess[columns], RESIDUAL / 10 * terms[columns], deadline)
    if steps is None:
        return dual
    change = np.zeros(len(y))
    change[rows] = steps[0] if directions is None else directions @ steps[0]
    dual = replace(dual, y=flat.into_dual(moved(y, change)))
    if dual.shift is None or len(steps) == 2:
        return dual
    shift = np.zeros(len(terms))
    shift[columns[coupled]] = steps[2]
    return replace(dual, gradient=dual.gradient + hessian.dot(shift), shift=dual.shift + shift)
