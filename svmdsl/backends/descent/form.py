"""The problem that the method solves, its dual, and the gap between them.

    minimise  ½‖w‖² + slope·(w, b) + Σ φᵢ(eᵢ),     e = matrix·w + levels·b + constant,
    φᵢ(e) = the largest  α·e - softnessᵢ·α²/2  over  lowerᵢ <= α <= upperᵢ.

Multipliers α give w = -slope - matrixᵀα, and a bound if they balance: levelsᵀα = -slope.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem import Array

BALANCED = 1e-13
"""Of the size of its terms. The certifier takes ten times this for zero."""


@dataclass(frozen=True, eq=False)
class Iterate:
    x: Array
    """w, then b."""
    alpha: Array


@dataclass(frozen=True, eq=False)
class RidgeForm:
    matrix: csr_array
    levels: Array
    constant: Array
    lower: Array
    upper: Array
    softness: Array
    slope: Array
    offset: float
    units: Array
    """The size of a unit of each of w and b, in the problem's own terms."""

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def compressed(self) -> tuple[Array, Array, Array, Array]:
        """The rows as the loops take them. An unsigned index needs no test for being negative."""
        starts, columns = self.matrix.indptr.astype(np.uint64), self.matrix.indices
        columns = np.require(columns, np.int32, ["C", "W"]).view(np.uint32)
        return starts, columns, np.require(self.matrix.data, float, ["C", "W"]), self.levels

    def change(self, x: Array) -> Array:
        total = self.matrix @ x[: self.width]
        for level, b in zip(self.levels.T, x[self.width :], strict=True):
            total += level * b
        return total

    def pull(self, alpha: Array) -> Array:
        """The slope of the Lagrangian's linear part."""
        return self.slope + np.append(alpha @ self.matrix, alpha @ self.levels)

    def iterate(self, alpha: Array, b: Array) -> Iterate:
        alpha = np.clip(alpha, self.lower, self.upper)
        w = -(self.pull(alpha) if alpha.any() else self.slope)[: self.width]
        return Iterate(np.append(w, b), alpha)

    def active(self, alpha: Array, e: Array) -> tuple[Array, float]:
        """The largest violation, after the rows that have no more than that to spare."""
        slope = e - self.softness * alpha
        spare = np.where(alpha <= self.lower, -slope, -np.abs(slope))
        spare = np.where(alpha >= self.upper, slope, spare)
        worst = max(float(-spare.min()), 0.0)
        return np.flatnonzero(spare <= worst), worst

    def restricted(self, rows: Array, alpha: Array) -> RidgeForm:
        """To these rows, with the other multipliers held where they are."""
        held = alpha.copy()
        held[rows] = 0
        fields = "matrix", "levels", "constant", "lower", "upper", "softness"
        return replace(self, slope=self.pull(held), **{f: getattr(self, f)[rows] for f in fields})

    @cached_property
    def _hard(self) -> Array:
        return np.flatnonzero(np.isinf(self.upper) & (self.softness == 0))

    @cached_property
    def _firmness(self) -> Array:
        return 1 / np.maximum(self.softness, np.finfo(float).tiny)

    def row_gap(self, at: Iterate, e: Array) -> tuple[float, float]:
        """The objective, and the rows' part of the gap. A side constraint that is missed counts for
        its miss as a share of the objective."""
        alpha, hard, w = at.alpha, self._hard, at.x[: self.width]
        best = np.clip(e * self._firmness, self.lower, self.upper)
        best[hard] = alpha[hard]
        cost = best @ (e - self.softness * best / 2)
        gap = cost - alpha @ (e - self.softness * alpha / 2) + np.abs(alpha[hard] * e[hard]).sum()
        value = float(cost + w @ w / 2 + self.slope @ at.x + self.offset)
        missed = np.where(self.lower[hard] < 0, np.abs(e[hard]), e[hard]).max(initial=0)
        return value, float(gap + abs(value) * missed / (np.abs(e).mean() or 1.0))

    def gap(self, at: Iterate, e: Array) -> float:
        """As a share of the objective. It is infinite unless the multipliers balance."""
        if not self.is_balanced(at.alpha):
            return np.inf
        value, gap = self.row_gap(at, e)
        left = (self.pull(at.alpha) + at.x)[: self.width]
        gap += left @ left / 2
        return float(np.divide(gap, abs(value))) if gap else 0.0

    def imbalance(self, alpha: Array) -> Array:
        return self.slope[self.width :] + alpha @ self.levels

    def is_balanced(self, alpha: Array, share: float = BALANCED) -> bool:
        size = np.abs(alpha) @ np.abs(self.levels) + np.abs(self.slope[self.width :])
        return bool(np.all(np.abs(self.imbalance(alpha)) <= share * size))

    def balanced(self, at: Iterate) -> Iterate:
        """With the imbalance shared out among the multipliers, by the room that each has."""
        alpha = at.alpha
        room = np.minimum(np.minimum(alpha - self.lower, self.upper - alpha), np.abs(alpha))
        free = np.flatnonzero(room)
        moves = self.levels[free] * room[free, None]
        imbalance = self.imbalance(alpha)
        if not moves.size or not np.isfinite(imbalance).all():
            return at
        alpha = alpha.copy()
        alpha[free] -= (
            moves @ np.linalg.lstsq(self.levels[free].T @ moves, imbalance, rcond=None)[0]
        )
        return Iterate(at.x, np.clip(alpha, self.lower, self.upper))
