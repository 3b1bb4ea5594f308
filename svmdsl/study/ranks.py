"""Methods ranked over several data sets, and whether they differ by more than chance.

The Friedman test asks whether any do. Wilcoxon's signed-rank test asks it of each pair, and Holm's
correction allows for the number of pairs.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It imports scipy.stats, which is slow, only when that is used.

from svmdsl.problem import Array
from svmdsl.study.criterion import DIGITS, Criterion

LEVEL = 0.05
LEAST_DATASETS = 5
"""With fewer data sets, Friedman's statistic is far from the chi-squared that gives its p-value."""
MOST_PAIRED = 20
"""With more methods than this, the pairs are too many to test or to read."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each method's score on each data set, with the ranks and tests that follow from them."""

    criterion: Criterion
    scores: Mapping[str, Mapping[str, float | None]]
    """The scores by data set, then by method. A run with no score has None."""
    methods: tuple[str, ...]

    @cached_property
    def complete(self) -> tuple[str, ...]:
        """The data sets on which every method has a score. Only these count."""
        return tuple(name for name, row in self.scores.items() if None not in row.values())

    @cached_property
    def _merits(self) -> Array:
        rows = (self.scores[name] for name in self.complete)
        found = [[self.criterion.merit(row[m] or 0.0) for m in self.methods] for row in rows]
        return np.array(found).reshape(-1, len(self.methods))

    @cached_property
    def ranks(self) -> dict[str, dict[str, float]]:
        """Each method's rank on each data set, from 1 for the best. Tied methods share the mean of
        their places."""
        ranks = scipy.stats.rankdata(-self._merits, axis=1).tolist()
        rows = (dict(zip(self.methods, row, strict=True)) for row in ranks)
        return dict(zip(self.complete, rows, strict=True))

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        rows = self.ranks.values()
        return {m: sum(row[m] for row in rows) / len(rows) for m in self.methods if rows}

    @property
    def needed(self) -> int:
        """The fewest data sets on which a pair could differ. One method that wins on all N has a
        p-value of 2 / 2^N, which Holm's correction multiplies by the number of pairs."""
        return math.ceil(math.log2(2 * math.comb(len(self.methods), 2) / LEVEL))

    @cached_property
    def friedman(self) -> float | None:
        """The p-value of Friedman's test, which takes three methods or more. A data set on which
        they all tie adds nothing to the statistic, so it does not count towards the five needed."""
        if len(self.complete) < LEAST_DATASETS or len(self.methods) < 3:
            return None
        if (telling := np.count_nonzero(np.ptp(self._merits, axis=1))) < LEAST_DATASETS:
            return None if telling else 1.0
        return float(scipy.stats.friedmanchisquare(*self._merits.T).pvalue)

    @cached_property
    def wilcoxon(self) -> dict[tuple[str, str], float]:
        """Each pair's two-sided p-value, after Holm's correction."""
        if len(self.complete) < LEAST_DATASETS or len(self.methods) > MOST_PAIRED:
            return {}
        pairs = list(itertools.combinations(self.methods, 2))
        found = [exact_p_value(self._signed_ranks(*pair)) for pair in pairs]
        return dict(zip(pairs, holm(found), strict=True))

    def in_order(self, first: str, second: str) -> tuple[str, str]:
        """Put the better of two methods first, by the signed ranks of their differences."""
        return (first, second) if self._signed_ranks(first, second).sum() > 0 else (second, first)

    def _signed_ranks(self, first: str, second: str) -> Array:
        """Rank the differences by size, leaving out the data sets on which the methods tie."""
        pair = self._merits[:, [self.methods.index(first), self.methods.index(second)]]
        # Differences that are equal must stay so, as they share a rank.
        lead = np.round((pair[:, 0] - pair[:, 1]) / (np.abs(pair).max() or 1), DIGITS - 2)
        return np.sign(lead[lead != 0]) * scipy.stats.rankdata(np.abs(lead[lead != 0]))


def exact_p_value(signed_ranks: Array) -> float:
    """Give the two-sided p-value of Wilcoxon's test, over all the ways to sign these ranks.

    Shared ranks are halves, so twice a rank is a whole number. The distribution of the sum of the
    positive ranks is then built up a rank at a time, which stays exact and quick with ties.
    """
    doubled = np.rint(2 * signed_ranks).astype(int)
    smaller = min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum())
    chances = np.eye(1, smaller + 1)[0]
    for rank in np.abs(doubled):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number, by Holm's step-down method."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    factors = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(factors * np.take(p_values, order))
    return np.minimum(adjusted, 1).tolist()
