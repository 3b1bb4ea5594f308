"""The interface that the methods and the gap use for a loss. A penalty is a loss of the weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from svmdsl.problem import Array

Step: TypeAlias = Array | float
"""The curvature of the Moreau envelope at a kink, which is the penalty of the augmented Lagrangian.
It may differ from score to score."""


@dataclass(frozen=True, eq=False)
class Curvature:
    """A Hessian in the scores: `diag(diagonal)`, plus `V.T @ diag(weights) @ V` for each pair of
    a sparse matrix V and its weights in `low_rank`."""

    diagonal: Array
    low_rank: tuple[tuple[sparse.csr_array, Array], ...] = ()

    def times(self, z: Array) -> Array:
        """Return the change in the slopes for this change in the scores."""
        return sum((weights * (mix @ z) @ mix for mix, weights in self.low_rank), self.diagonal * z)

    def less(self, other: Curvature) -> Curvature:
        """Return the difference, without the terms of low rank that the two have alike. Those are
        told by the two matrices' products with one irregular vector."""
        low_rank = []
        if self.low_rank or other.low_rank:
            probe = 2 + np.cos(np.arange(len(self.diagonal)))
            is_changed = self.times(probe) != other.times(probe)
            for sign, each in (1, self), (-1, other):
                for mix, weights in each.low_rank:
                    rows = np.flatnonzero(abs(mix) @ is_changed)
                    low_rank.append((mix[rows], sign * weights[rows]))
        return Curvature(self.diagonal - other.diagonal, tuple(low_rank))

    @staticmethod
    def less_squares(diagonal: Array, v: Array, owners: Array, weights: Array) -> Curvature:
        """Return a diagonal, less `weights[g] * outer(v, v)` on the scores of each group g."""
        rows = np.flatnonzero(v * weights[owners] != 0)
        groups, places = renumbered(owners[rows])
        matrix = sparse.csr_array((v[rows], (places, rows)), (len(groups), len(v)))
        return Curvature(diagonal, ((matrix, -weights[groups]),))


class Loss(ABC):
    """A convex function f of a vector of scores z. A hard constraint is the function that is 0
    where the constraint holds and infinite elsewhere.

    Newton's method rounds each kink. For a function with kinks, `slopes` and `curvature` are those
    of its Moreau envelope, the least `f(p) + step / 2 * |v - p|²` over p. The slope of that
    envelope is the proximal step of the conjugate of f, so it is always a valid multiplier.
    """

    is_kinked = False
    is_square = False
    """Whether the loss is a plain sum of squares."""

    @property
    @abstractmethod
    def slope_size(self) -> float:
        """The size of a typical slope, which is infinite for a hard constraint."""

    @abstractmethod
    def value(self, z: Array) -> float:
        """Return f(z), counting a hard constraint as met."""

    @abstractmethod
    def slopes(self, v: Array, step: Step) -> Array:
        """Return the gradient at v of the loss, or of its envelope if it has kinks."""

    @abstractmethod
    def curvature(self, v: Array, step: Step) -> Curvature:
        """Return the Hessian at v of the loss, or of its envelope if it has kinks."""

    @abstractmethod
    def gap(self, z: Array, u: Array) -> tuple[Array, float]:
        """Return multipliers near u at which the conjugate f* is finite, and their Fenchel-Young
        gap `f(z) + f*(u) - u·z`. The gap is never negative, and is 0 only if u is a subgradient at
        z."""

    @abstractmethod
    def take(self, rows: Array) -> Loss:
        """Return the loss of these scores alone, whose numbers ascend."""

    @abstractmethod
    def scaled(self, factor: float) -> Loss:
        """Return the loss times a positive number."""

    def centred(self, z: Array, u: Array, step: Step) -> Array:
        """Return the point at which the augmented Lagrangian with multipliers u takes the
        envelope."""
        return z + u / step if self.is_kinked else z

    def neutral(self, size: int) -> Array:
        """Return the multipliers midway between a kink's two slopes, or 0 if one of those is
        infinite."""
        return np.zeros(size)

    def misses(self, z: Array) -> Array | None:
        """Return each score's violation of the hard constraint, or None if the loss is not one."""
        return None

    def examples(self, size: int) -> int:
        """Return the number of terms in the loss, if it has `size` scores. A sample takes all the
        scores of a term or none."""
        return size

    def scores_of(self, examples: Array, size: int) -> Array:
        """Return the numbers of the scores in these terms, where there are `size` in all."""
        return examples

    def kink_distance(self, v: Array, step: Step) -> Array:
        """Return how far each score can move from v with no change in any slope of the envelope."""
        return np.zeros(len(v))

    def completed(self, rows: Array, size: int) -> Array:
        """Return these of `size` scores, with any others that their loss cannot do without."""
        return rows

    def held(self, z: Array, u: Array, kept: Array) -> tuple[Array, Curvature]:
        """Return the slopes and the curvature of the part of the loss that is not in the kept
        scores, where that part lies far from any kink and has the multipliers u."""
        slopes = u.copy()
        slopes[kept] = 0
        return slopes, Curvature(np.zeros(0))

    def on_kink(self, u: Array) -> Array | None:
        """Mark the scores that must be exactly 0 for the multipliers u to be a subgradient. Return
        None if the loss does not say."""
        return None

    def beyond(self, z: Array) -> Array | None:
        """Return how far each score lies past the edge at which the loss begins to have a slope, or
        None for a loss that has a slope nearly everywhere."""
        return None


class Grouped(Loss):
    """A loss with a term for each group of scores."""

    owners: Array
    """The group of each score. Every group has a score."""

    def examples(self, size: int) -> int:
        return int(self.owners.max(initial=-1)) + 1

    def scores_of(self, examples: Array, size: int) -> Array:
        return members(self.owners, examples)


def at(values: Array | float, rows: Array) -> Array | float:
    """Return these entries of a vector, or the number that stands for all its entries."""
    return values[rows] if isinstance(values, np.ndarray) else values


def renumbered(numbers: Array) -> tuple[Array, Array]:
    """Return the different numbers in order, and each number's place among them. It gives what
    `np.unique` does with `return_inverse`, without sorting."""
    is_used = np.bincount(numbers.ravel()) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[numbers]


def members(owners: Array, groups: Array) -> Array:
    """Return the numbers of the scores that are in these groups."""
    return np.flatnonzero(np.isin(owners, groups, kind="table"))
