"""A loss with its kinks rounded off: each group's max becomes a softmax.

The temperature is set by how many groups it covers, which are those within a few temperatures of a
kink. Nothing here needs to be right: it only says which groups to keep.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem import Array, Flat, Point
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.structure import Loss
from svmdsl.solving.strategies.rows.aggregation import Aggregate
from svmdsl.solving.strategies.rows.selection import kink_distances, top_piece

TINY = 1e-300

WIDTH = 3
"""In temperatures. Further than this from a kink, the softmax is within 5% of flat."""

COLDEST = 1e-4
"""Against the largest distance from a kink, for when many groups lie exactly on one."""

NEAR = 1 / 6
"""Of the radius, for the move of a typical piece."""

UNDERFLOW = -60
"""The least exponent, as arithmetic on numbers that underflow is very slow."""

QUANTILE_SAMPLE, MEDIAN_SAMPLE = 200, 500
"""So many groups on the near side of a quantile, or in all, place it to within a tenth."""

HESSIAN_SAMPLE, HESSIAN_PER_VARIABLE = 2000, 20
"""So many groups give a Hessian that is good enough for a line search."""

SPARSE_WIDTH = 300
"""With more variables than this, rows that are mostly sparse are multiplied as sparse."""


class Smoothed:
    """At the present point, which `move` changes along the direction given to `aim`.

    Given an aggregate, only its kept groups are looked at again: the others stay on their pieces.
    That is only believed until a typical piece has moved by `radius`.
    """

    def __init__(
        self,
        loss: Loss,
        flat: Flat,
        values: Array,
        covered: float,
        least_covered: int,
        aggregate: Aggregate | None,
    ) -> None:
        self.flat, self.covered, self.least_covered = flat, covered, least_covered
        self.loss, self.values, self.aggregate = loss, values, aggregate
        self.budgets = np.zeros(len(flat.constant))
        for name, each in loss.budgets.items():
            self.budgets[flat.rows[name]] = each
        self.price = loss.cost
        self.outer_slope, self.outer_total, self.radius = np.zeros(len(flat.lower)), 0.0, np.inf
        if aggregate is not None:
            self.outer_slope = aggregate.weight * self._flat(loss.gradient(aggregate.shares()))
            if self.budgets.any():
                self.outer_total = aggregate.weight * float(aggregate.mix @ values.max(axis=0))
            self.loss, self.values = loss.take(aggregate.kept), values[:, aggregate.kept]
            self.radius = float(kink_distances(self.values).max())
        self.first_radius = self.radius
        self.cool(1)

    @property
    def has_stayed_near(self) -> bool:
        """Whether it has moved so little that hardly any aggregated group can have met a kink."""
        return self.aggregate is not None and self.radius > (1 - NEAR) * self.first_radius

    def written_into(self, values: Array) -> Array:
        """The values at the first point, with those of the kept groups brought up to date."""
        assert self.aggregate is not None
        values[:, self.aggregate.kept] = self.values
        return values

    def changed(self, values: Array) -> int:
        """How many aggregated groups are on other pieces after all."""
        if self.aggregate is None:
            return 0
        return int(np.sum((top_piece(values)[0] != self.aggregate.top) & (self.aggregate.mix > 0)))

    def cool(self, factor: float) -> None:
        self.covered = max(self.covered / factor, self.least_covered)
        sample = kink_distances(self.values[:, :: 1 + int(self.covered) // QUANTILE_SAMPLE])
        sample = np.sort(sample[np.isfinite(sample)])
        self.temperature = 1.0
        if len(sample):
            place = min(int(len(sample) * self.covered / self.loss.size), len(sample) - 1)
            self.temperature = max(sample[place], COLDEST * sample[-1], TINY) / WIDTH
        self.shares = self._shares(self.values)

    def _shares(self, values: Array) -> Array:
        """The slope of the loss in each piece."""
        if self.loss.squared:
            top, highest = top_piece(values)
            return self.loss.weight * highest * (top == np.arange(len(values))[:, None])
        shares = values - values.max(axis=0)
        shares *= 1 / self.temperature
        np.exp(np.maximum(shares, UNDERFLOW, out=shares), out=shares)
        shares *= self.loss.weight / shares.sum(axis=0)
        return shares

    def _flat(self, parts: Point) -> Array:
        total = np.zeros(len(self.flat.lower))
        for name, part in parts.items():
            total[self.flat.columns[name]] = part
        return total

    def gradient(self) -> Array:
        return self._flat(self.loss.gradient(self.shares)) + self.outer_slope

    def hessian(self) -> Array:
        weight, width = self.loss.weight, len(self.flat.lower)
        total = np.zeros((width, width))
        if self.loss.squared:
            groups = np.flatnonzero(self.shares[1:].any(axis=0))
            for place, shares in enumerate(self.shares[1:, groups], 1):
                total += _gram(self._rows(place, groups), (shares > 0) * weight[groups])
            return total
        # Groups are drawn in proportion to their curvature.
        curvature = weight - np.einsum("pg,pg->g", self.shares, self.shares) / (weight + TINY)
        wanted = max(HESSIAN_SAMPLE, HESSIAN_PER_VARIABLE * width)
        chance = np.clip(curvature * (wanted / max(curvature.sum(), TINY)), 0, 1)
        groups = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
        odds = self.shares[:, groups] / weight[groups]
        scale = weight[groups] / (chance[groups] * self.temperature)
        if len(odds) == 2:
            return _gram(self._rows(1, groups), scale * odds[0] * odds[1])
        mean = 0
        for place in range(1, len(odds)):
            rows = self._rows(place, groups)
            total += _gram(rows, scale * odds[place])
            mean = mean + sparse.diags_array(odds[place]) @ rows
        return total - _gram(mean, scale)

    def _rows(self, place: int, groups: Array) -> Any:
        """A piece's coefficients in these groups, with zeros where it has no row."""
        piece, width = self.loss.pieces[place - 1], len(self.flat.lower)
        places, inside = piece.within(groups)
        part = piece.affine.take(inside)
        dense = sum(block.shape[1] for block in part.linear.values() if block.is_dense)
        if width > SPARSE_WIDTH and 2 * dense < width:
            spread = sparse.eye_array(len(groups), format="csc")[:, places]
            return (spread @ Matrix.stacking([part], self.flat.columns).sparse()).tocsr()
        rows = np.zeros((len(groups), width))
        present = places if len(places) < len(groups) else slice(None)
        for name, block in part.linear.items():
            rows[present, self.flat.columns[name]] = block.dense()
        return rows

    def total(self) -> float:
        """What the budgets see."""
        if not self.budgets.any():
            return 0.0
        return float(self.loss.weight @ self.values.max(axis=0)) + self.outer_total

    def aim(self, direction: Array) -> None:
        self.start = self.values, self.outer_total
        self.change = self.loss.values(self.flat.point(direction), change=True)
        self.outer_change = float(self.outer_slope @ direction)
        sample = self.change[1:, :: 1 + self.loss.size // MEDIAN_SAMPLE]
        self.stride = max(float(np.median(np.abs(sample).max(axis=0))), TINY)

    def slope(self) -> float:
        return self.price * (float(np.vdot(self.shares[1:], self.change[1:])) + self.outer_change)

    def move(self, length: float) -> None:
        self.values = self.start[0] + length * self.change
        self.outer_total = self.start[1] + length * self.outer_change
        self.shares = self._shares(self.values)

    def shift(self) -> float:
        """How far the whole step moves a typical piece: in temperatures, or against the slacks."""
        return self.stride / ((self.values.max() or 1) if self.loss.squared else self.temperature)


def _gram(rows: Any, weights: Array) -> Array:
    if sparse.issparse(rows):
        return (rows.T @ (sparse.diags_array(weights) @ rows)).toarray()
    rooted = rows * np.sqrt(weights)[:, None]
    return rooted.T @ rooted
