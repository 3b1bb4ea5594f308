"""The hinge and its relatives: one score a row, and a conjugate that is a square on an interval."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.losses.base import Curvature, Loss, Step, at

NOISE = 1e-13
"""A multiplier is on its bound if it is within this share of the largest multiplier of it."""


@dataclass(frozen=True, eq=False)
class Hinge(Loss):
    """For each score z, the largest `u * z - softness * u² / 2` with `lower <= u <= upper`.

    | Loss            | lower | upper | softness  |
    |-----------------|-------|-------|-----------|
    | C * max(0, z)   | 0     | C     | 0         |
    | C * abs(z)      | -C    | C     | 0         |
    | C * max(0, z)^2 | 0     | inf   | 1 / (2 C) |
    | C * z^2         | -inf  | inf   | 1 / (2 C) |
    | huber(z, delta) | -δ    | δ     | 1         |
    | z <= 0          | 0     | inf   | 0         |
    | z == 0          | -inf  | inf   | 0         |

    Each field is a number, or has an entry for each score. The softness is 0 in all or in none.
    """

    lower: Array | float
    upper: Array | float
    softness: Array | float = 0.0

    @cached_property
    def is_kinked(self) -> bool:  # type: ignore[override]
        return not np.count_nonzero(self.softness)

    @cached_property
    def slope_size(self) -> float:
        width = np.subtract(self.upper, self.lower)
        sizes = width if self.is_kinked else np.minimum(width, 1 / self.softness)
        return float(sizes.mean() if sizes.ndim else sizes)

    @property
    def is_pinned(self) -> bool:
        """Whether the loss is a square or an equation, whose multipliers have no bounds."""
        return bool(np.all(np.isinf(self.lower) & np.isinf(self.upper)))

    @property
    def is_square(self) -> bool:  # type: ignore[override]
        return self.is_pinned and not self.is_kinked

    @cached_property
    def _is_hard(self) -> bool:
        return self.is_kinked and self.slope_size == np.inf

    def _best(self, z: Array, u: Array | float) -> Array:
        """Return the u that attains the maximum, or the given u where a hard constraint is
        violated."""
        if not self.is_kinked:
            return self.slopes(z, 0.0)
        if not self._is_hard:  # This is faster than `np.where`, whose branches are unpredictable.
            return self.upper * (z > 0) + self.lower * (z <= 0)
        best = np.where(z > 0, self.upper, self.lower)
        return np.where(np.isinf(best), u, best)

    def value(self, z: Array) -> float:
        u = self._best(z, 0.0)
        return float(u @ (z if self.is_kinked else z - self.softness * u / 2))

    def slopes(self, v: Array, step: Step) -> Array:
        u = v * step if self.is_kinked else v / self.softness
        return np.minimum(np.maximum(u, self.lower, out=u), self.upper, out=u)

    def curvature(self, v: Array, step: Step) -> Curvature:
        rate = step if self.is_kinked else 1 / self.softness
        u = v * rate
        return Curvature(rate * ((u > self.lower) & (u < self.upper)))

    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        """Return u within its bounds, and the gap. A violated hard constraint adds the violation
        times its multiplier."""
        u = np.clip(u, self.lower, self.upper)
        best = self._best(z, 2 * u)
        mean = z if self.is_kinked else z - self.softness * (best + u) / 2
        return u, float(np.abs((best - u) * mean).sum())

    def take(self, rows: Array) -> Hinge:
        return Hinge(at(self.lower, rows), at(self.upper, rows), at(self.softness, rows))

    def scaled(self, factor: float) -> Hinge:
        return Hinge(factor * self.lower, factor * self.upper, self.softness / factor)

    def neutral(self, size: int) -> Array:
        middle = np.add(self.lower, self.upper) / 2
        return np.zeros(size) + np.nan_to_num(middle, posinf=0, neginf=0)

    def misses(self, z: Array) -> Array | None:
        if not self._is_hard:
            return None
        return np.abs(z) * np.isinf(np.where(z > 0, self.upper, self.lower))

    def kink_distance(self, v: Array, step: Step) -> Array:
        width = 1 / step if self.is_kinked else self.softness
        return np.maximum(np.maximum(self.lower * width - v, v - self.upper * width), 0)

    def on_kink(self, u: Array) -> Array | None:
        noise = NOISE * np.abs(u).max(initial=0)
        return (u > self.lower + noise) & (u < self.upper - noise) if self.is_kinked else None

    def beyond(self, z: Array) -> Array | None:
        if np.any(self.lower) and np.any(self.upper):
            return None
        return np.where(np.equal(self.lower, self.upper), -np.inf, -z if np.any(self.lower) else z)
