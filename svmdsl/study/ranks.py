"""Methods ranked over several data sets, and whether they differ by more than chance.

The Friedman test asks whether any do. Wilcoxon's signed-rank test asks it of each pair, and Holm's
correction allows for the number of pairs.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmdsl.problem import Array
from svmdsl.study.criterion import DIGITS, Criterion

LEVEL = 0.05
LEAST_DATASETS = 5
"""With fewer, Friedman's statistic is far from the chi-squared that gives its p-value."""
MOST_PAIRED = 20
"""Methods. With more, the pairs are too many to test or to read."""


@dataclass(frozen=True, eq=False)
class Ranking:
    criterion: Criterion
    scores: Mapping[str, Mapping[str, float | None]]
    """By data set, then by method. None is a run with no score."""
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
        """From 1 for the best. Tied methods share the mean of their places."""
        from scipy.stats import rankdata

        return {
            name: dict(zip(self.methods, rankdata(-row).tolist(), strict=True))
            for name, row in zip(self.complete, self._merits, strict=True)
        }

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
        """Its p-value. It takes three methods or more."""
        from scipy.stats import friedmanchisquare

        if len(self.complete) < LEAST_DATASETS or len(self.methods) < 3:
            return None
        varies = np.ptp(self._merits, axis=1).any()
        return float(friedmanchisquare(*self._merits.T).pvalue) if varies else 1.0

    @cached_property
    def wilcoxon(self) -> dict[tuple[str, str], float]:
        """Each pair's two-sided p-value, after Holm's correction."""
        if len(self.complete) < LEAST_DATASETS or len(self.methods) > MOST_PAIRED:
            return {}
        found = [_signed_rank(*pair) for pair in itertools.combinations(self._merits.T, 2)]
        return dict(zip(itertools.combinations(self.methods, 2), holm(found), strict=True))

    def in_order(self, first: str, second: str) -> tuple[str, str]:
        """The better of the two, by the signed ranks of their differences, and then the other."""
        from scipy.stats import rankdata

        lead = np.subtract(*(self._merits[:, self.methods.index(m)] for m in (first, second)))
        return (first, second) if np.sign(lead) @ rankdata(abs(lead)) > 0 else (second, first)


def _signed_rank(first: Array, second: Array) -> float:
    from scipy.stats import wilcoxon

    # Differences that are equal must stay so, as they share a rank.
    differences = np.round((first - second) / (np.abs([first, second]).max() or 1), DIGITS - 2)
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    factors = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(factors * np.take(p_values, order))
    return np.minimum(adjusted, 1).tolist()
