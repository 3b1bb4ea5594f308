"""The chance with which each row of a block enters the next working set.

Within each class, the rows are ranked by how much their slopes may change when the point moves. The
chance is level over as many rows as the next step may take across a kink, and then falls. It never
falls faster than `1 / rank`, so the working set also shows what a long step would meet. As the
steps shorten, the chance of the nearest rows reaches 1. No block sees another, so the ranks are
estimated from the last working set.

Rows that lie on a kink are ranked apart. Usually they are few, and all are kept. But if they are
many, as copies of one row are, they would otherwise crowd out the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.weights import class_places
from svmdsl.fitting.blocks.row_costs import EXACT, RowCost
from svmdsl.problem import Array

LEVELS, LEVELS_AN_OCTAVE = 600, 2
"""Rows are ranked by level: the logarithm of their importance, rounded to one of so many steps."""

TAIL = 0.1
"""The weight of the term `1 / rank` in the chance."""

USUAL_LEVERAGE = 4
"""A row with more leverage than this has a chance in proportion to the excess, whatever its rank.
It may be one of the few rows that show the curvature along some rare feature."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """The rule that gives a row its chance, which is the same in any block."""

    inverse_squares: Array
    """1 over the mean square of each feature, by which a row with a rare feature stands out."""
    near: float
    """The distance within which a score counts as on a kink."""
    share: float
    """The share of all the rows that a working set may hold."""
    steps: Sequence[Array]
    """The last step, and any that failed, each scaled so that it changes a typical score by 1. A
    row that they move far is more important than its distance from a kink suggests."""
    table: Array = field(default_factory=partial(np.ones, 0))
    """The chance at each of the `places`."""

    def chances(self, data: Dataset, terms: list[RowCost], x: Array) -> Array:
        places, leverage = self.places(data, 1.0, terms, x)
        least = np.minimum(1, (leverage - USUAL_LEVERAGE) * self.share / 2)
        return np.maximum(self.table[places], least)

    def places(
        self, data: Dataset, copies: Array | float, terms: list[RowCost], x: Array
    ) -> tuple[Array, Array]:
        """Return each row's place in a flat table, and its leverage, which is 1 on average. The
        table has an axis for the classes, one for whether a row is on a kink, and one for the
        levels.

        Each row stands for so many `copies`. Its importance is 1 over its distance from a kink, or
        else its curvature. Where a smooth loss is flat, the rows nearest to its bend come first.
        """
        matrix, weights = data.arrays[data.features or ""], np.asarray(data.weights)
        nearness, curvatures, moves = np.zeros((3, len(weights) + 1))
        for term in (each for each in terms if not each.is_linear):
            loss, z = term.cost.loss, term.cost.scores(x)
            by_row = partial(np.bincount, term.rows + 1, minlength=len(nearness))
            for step in self.steps:
                moves += by_row(term.cost.design.dot(step) ** 2)
            if loss.is_kinked:
                nearness += by_row(1 / np.maximum(loss.kink_distance(z, EXACT), self.near))
            else:
                nearness += by_row(1e-20 / (1 + loss.kink_distance(z, EXACT)))
                curvatures += by_row(loss.curvature(z, 0.0).diagonal)
        leverage = np.einsum("ij,ij,j->i", matrix, matrix, self.inverse_squares) / matrix.shape[1]
        importance = (
            (nearness[1:] * weights + curvatures[1:]) * (1 + leverage + 2 * moves[1:]) / copies
        )
        # The shift keeps round numbers, which many rows may share, away from the edge of a level.
        levels = LEVELS / 2 + 0.37 - LEVELS_AN_OCTAVE * np.log2(importance)
        strata = 2 * class_places(data) + (nearness[1:] >= 1 / self.near)
        return strata * LEVELS + np.nan_to_num(levels).clip(0, LEVELS - 1).astype(int), leverage


def chances_by_place(places: Array, copies: Array, wanted: Array, crossings: float) -> Array:
    """Return the chance at each place, with which about so many rows of each class are drawn, off a
    kink and on one. Rows at these places, with so many copies, stand for all the rows. So many
    `crossings` of a kink were made in the last step, or none if the losses are smooth."""
    total, wanted = wanted[:, 0].sum(), wanted.reshape(-1, 1)
    counts = np.bincount(places, copies, len(wanted) * LEVELS).reshape(-1, LEVELS)
    ranks = np.maximum(counts.cumsum(axis=1), 1)
    reach = np.maximum(2 * crossings * wanted / total, wanted / 4)
    reach[1::2] = ranks[1::2, -1:]  # Any of the rows on a kink may cross it.
    shape = TAIL / ranks + bool(crossings) * reach / (reach**2 + ranks**2)
    low, high = np.full_like(wanted, 1e-3), np.full_like(wanted, 1e3 * wanted.max())
    for _ in range(15):
        factor = np.sqrt(low * high)
        is_over = (counts * np.minimum(1, factor * shape)).sum(axis=1, keepdims=True) > wanted
        low, high = np.where(is_over, low, factor), np.where(is_over, factor, high)
    return np.minimum(1, low * shape).ravel()
