"""The decision of a two-class model on more classes, from those of its parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmdsl.data.parts import REST
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.results.decisions import DecisionFunction

DECISIONS = 1 << 22
"""Rows are taken in chunks that have about this many decisions, over all the parts."""


@dataclass(frozen=True, eq=False)
class Vote:
    """A vote among two-class fits. Each row of `sides` holds the codes of a fit's negative and
    positive class, and `parts` gives a column of decisions for each fit."""

    parts: DecisionFunction
    sides: Array
    classes: int
    rounding: float = 0.0
    """A part's decision this near 0 is 0."""

    @property
    def by_pairs(self) -> bool:
        return bool(self.sides[0, 0] != REST)

    def on(self, points: Any) -> Array:
        """Return a score for each class. By pairs it is SVC's: the class's votes, plus less than a
        third of a vote that grows with the sum of its decisions."""
        return np.vstack([self.scores_of(each) for each in self._decided(points)])

    def winners(self, scores: Array) -> Array:
        """Return each row's winning class, from 0. Of classes with equal votes, the first wins."""
        return np.argmax(np.rint(scores) if self.by_pairs else scores, axis=1)

    def leads(self, points: Any) -> Array:
        """Return scores that can be drawn, since they have no steps where one class beats all
        others. Each is half the class's least decision against another, and the winner's is the
        highest."""
        if not self.by_pairs:
            return self.on(points)
        found, signs = [], membership(self.sides, self.classes)
        for each in self._decided(points):
            against = ((each[:, own != 0] * own[own != 0]).min(axis=1) for own in signs.T)
            least = np.column_stack([*against]) / 2
            best = np.maximum(np.abs(least.max(axis=1)), ROUNDING * np.abs(least).max(axis=1))
            least[np.arange(len(each)), self.winners(self.scores_of(each))] = best
            found.append(least)
        return np.vstack(found)

    def _decided(self, points: Any) -> Iterator[Array]:
        for rows in list(chunks(points.shape[0], len(self.sides), DECISIONS)) or [slice(0, 0)]:
            yield self.parts.on(points[rows])

    def scores_of(self, decisions: Array) -> Array:
        signs = membership(self.sides, self.classes)
        sums = decisions @ signs
        if not self.by_pairs:
            return np.where(signs.any(axis=0), sums, decisions.min(axis=1, keepdims=True) - 1)
        votes = (decisions >= -self.rounding) @ signs + np.sum(signs < 0, axis=0)
        return votes + sums / (3 * (np.abs(sums) + 1))


def membership(sides: Array, classes: int) -> Array:
    """Return a row for each part, with +1 at its positive class and -1 at its negative one."""
    codes = np.arange(classes) + 1
    return (sides[:, 1:] == codes).astype(float) - (sides[:, :1] == codes)
