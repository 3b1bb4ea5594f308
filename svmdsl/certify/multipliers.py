"""Making a solver's multipliers valid, so that the Lagrangian has a finite minimum.

With multipliers y, the reduced cost is r = gradient - Aᵀy. Where a variable has no curvature and
no bound in the direction -r, any r at all sends the minimum to -∞. Solvers leave about 1e-9 there,
and ignoring that lets wrong answers through, so it is removed by least squares on y. A Hessian
that is not diagonal helps: its tangent may be taken at any point, and that moves the gradient.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from svmdsl.certify.correction import NEAR, ROUNDS, Equations, Moves, correction, moved
from svmdsl.certify.systems import SMALL, block_of
from svmdsl.problem import Array, Flat
from svmdsl.problem.deadline import Deadline

RESIDUAL = 1e-12
"""A reduced cost counts as zero at this share of the size of its terms."""

SPARE_ROWS = 2000
"""Of many rows, only the freest move: two for each equation, and this many more."""

_SLACKS: WeakKeyDictionary[Flat, tuple[Array, Array, Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Dual:
    """Multipliers y, which are set against the objective's tangent at x plus the `shifts`."""

    flat: Flat
    y: Array
    x: Array
    shifts: tuple[Array, ...] = ()

    @cached_property
    def reduced(self) -> Array:
        """The reduced cost of each column."""
        gradient = self.flat.objective.gradient(sum(self.shifts, self.x))
        return gradient - self.flat.matrix.tdot(self.y)

    @cached_property
    def size(self) -> Array:
        """The size of the terms of each reduced cost."""
        hessian, x = self.flat.objective.hessian, sum(map(np.abs, self.shifts), np.abs(self.x))
        terms = np.abs(self.flat.objective.linear) + np.abs(hessian.diagonal) * x
        terms[hessian.columns] += hessian.matrix.absolute_dot(x[hessian.columns])
        return terms + self.flat.matrix.power_tdot(np.abs(self.y))


def slack_entries(flat: Flat) -> tuple[Array, Array, Array]:
    """Return the row, column and value of each entry of the matrix that belongs to a slack. A row's
    slacks are its one column that is in the fewest rows, and any that is in that row alone."""
    if flat not in _SLACKS:
        height, width = flat.matrix.shape
        entries = flat.matrix.sparse().tocoo()
        counts = np.bincount(entries.col, minlength=width).astype(float)
        counts[flat.objective.hessian.columns] = np.inf
        count = np.where(entries.row < flat.plain, counts[entries.col], np.inf)
        least = np.full(height, np.inf)
        np.minimum.at(least, entries.row, count)
        best = (count == least[entries.row]) & np.isfinite(count)
        alone = best & (np.bincount(entries.row[best], minlength=height)[entries.row] == 1)
        kept = (alone | (count == 1)) & (entries.data != 0)
        _SLACKS[flat] = entries.row[kept], entries.col[kept], entries.data[kept]
    return _SLACKS[flat]


def repair(dual: Dual, deadline: Deadline, pinned: Array | bool = False) -> Dual:
    """Return nearby multipliers with no reduced cost that sends the Lagrangian to -∞, and with none
    at all on the `pinned` columns."""
    flat = dual.flat
    straight = flat.objective.hessian.diagonal == 0
    signs = straight * (np.isinf(flat.upper).astype(float) - np.isinf(flat.lower))
    # A slack in several rows caps their sum. In a sparse matrix it can stay an equation.
    is_slack = np.bincount(slack_entries(flat)[1], minlength=len(signs)) > 0
    single = np.bincount(flat.matrix.sparse().indices, minlength=len(signs)) == 1
    capping = signs * (is_slack & (single | flat.has_dense_data))
    watched = straight & np.isinf(flat.lower) & np.isinf(flat.upper) | pinned & (capping == 0)
    signs = np.where(pinned, 0, signs)
    for rounds in range(ROUNDS):
        if (over := capping * dual.reduced < -RESIDUAL / 100 * dual.size).any():
            down, up = _room(dual, capping)
            dual = replace(dual, y=flat.into_dual(moved(dual.y, np.clip(0, -down, up))))
            # A cap that is still broken becomes an equation.
            capping[over & (capping * dual.reduced < -RESIDUAL / 10 * dual.size)] = 0
        watched |= (signs != 0) & (capping == 0) & (signs * dual.reduced <= NEAR * dual.size)
        columns, size = np.flatnonzero(watched), dual.size[watched]
        # Aᵀy must not pass the gradient, so these inequalities have the opposite of their signs.
        system = Equations(-dual.reduced[columns], -signs[columns], size, RESIDUAL / 10 * size)
        if system.is_settled(rounds, dual.size, deadline):
            break
        if (mended := _corrected(dual, columns, system, capping, deadline)) is None:
            break
        dual = mended
    return dual


def _room(dual: Dual, capping: Array) -> Array:
    """Return how far each multiplier can fall, and how far it can rise, before the reduced cost of
    a slack has the wrong sign. The room is negative if it already has. `capping` is +1 for a slack
    with no upper bound, -1 for one with no lower bound, and otherwise 0."""
    rows, columns, values = slack_entries(dual.flat)
    spare = np.where(capping == 0, np.inf, capping * dual.reduced)[columns] / np.abs(values)
    room = np.full((2, len(dual.y)), np.inf)
    np.minimum.at(room, (np.where(capping[columns] * values > 0, 1, 0), rows), spare)
    return room


def _corrected(
    dual: Dual, columns: Array, system: Equations, capping: Array, deadline: Deadline
) -> Dual | None:
    """Return the multipliers after one step of least squares on these columns."""
    flat, y = dual.flat, dual.y
    plain, hessian = flat.plain, flat.objective.hessian
    cones = [batch.kind.dual_moves(y[batch.place], batch.owners) for batch in flat.cones]
    size = np.concatenate([np.abs(y[:plain]), *(limit for _, limit in cones)])
    down, up = np.maximum(_room(dual, capping), 0)
    down, up[plain:] = np.where(flat.equal, down, np.minimum(down, size)), size[plain:]
    freedom = np.minimum(np.minimum(down, up), size) + 1e-9 * size
    freest = np.sort(np.argsort(-freedom[:plain])[: 2 * len(columns) + SPARE_ROWS])
    rows = np.append(freest, np.arange(plain, len(y)))
    block, directions = block_of(flat.matrix, rows, columns), None
    if cones:
        directions = sparse.block_diag([sparse.eye_array(len(freest)), *(d for d, _ in cones)])
        block = directions.T @ block
    parts = [Moves(block, down[rows], up[rows], size[rows], np.abs(y).max(initial=0) or 1.0)]
    curved = np.isin(columns, hessian.columns)
    if curved.any() and (curved.sum() ** 2 <= SMALL or not hessian.matrix.is_dense):
        square = hessian.sparse_block(columns)
        # A column with next to no terms would be swamped by the rounding of its neighbours' shift.
        clear = abs(square) @ (system.size <= RESIDUAL * system.size.max()) == 0
        coupled = np.flatnonzero(curved & clear & (square.diagonal() > 0))
        reach = system.size[coupled] / square.diagonal()[coupled]
        parts.append(Moves(-square[coupled], reach, reach, reach, reach))
    if (steps := correction(system, parts, deadline)) is None:
        return None
    change, shift = np.zeros(len(y)), np.zeros(len(dual.x))
    change[rows] = steps[0] if directions is None else directions @ steps[0]
    if len(steps) > 1:
        shift[columns[coupled]] = steps[1]
    return replace(dual, y=flat.into_dual(moved(y, change)), shifts=(*dual.shifts, shift))
