"""The Euclidean norm of each group of scores, as in the group lasso."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array
from svmdsl.risk.losses.base import Curvature, Grouped, Step, renumbered


@dataclass(frozen=True, eq=False)
class Norm(Grouped):
    """The sum of each group's weight times its norm. The multipliers lie in balls."""

    weights: Array
    owners: Array

    is_kinked = True

    @property
    def slope_size(self) -> float:
        return float(self.weights.mean() * np.sqrt(len(self.weights) / len(self.owners)))

    def lengths(self, z: Array) -> Array:
        """Return the norm of each group."""
        return np.sqrt(np.bincount(self.owners, z * z, len(self.weights)))

    def _shrinkage(self, u: Array) -> Array:
        """Return, for each group, the factor that projects u on its ball."""
        lengths = self.lengths(u)
        return np.where(lengths > self.weights, self.weights / np.maximum(lengths, 1e-300), 1.0)

    def value(self, z: Array) -> float:
        return float(self.weights @ self.lengths(z))

    def slopes(self, v: Array, step: Step) -> Array:
        u = v * step
        return u * self._shrinkage(u)[self.owners]

    def curvature(self, v: Array, step: Step) -> Curvature:
        shrinkage = self._shrinkage(v * step)
        radial = np.where(shrinkage < 1, step * shrinkage / self.lengths(v) ** 2, 0)
        return Curvature.less_squares(step * shrinkage[self.owners], v, self.owners, radial)

    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        u = self.slopes(u, 1.0)
        return u, max(self.value(z) - float(u @ z), 0.0)

    def take(self, rows: Array) -> Norm:
        groups, owners = renumbered(self.owners[rows])
        return Norm(self.weights[groups], owners)

    def scaled(self, factor: float) -> Norm:
        return Norm(factor * self.weights, self.owners)

    def on_kink(self, u: Array) -> Array:
        return (self.lengths(u) < self.weights * (1 - 1e-9))[self.owners]
