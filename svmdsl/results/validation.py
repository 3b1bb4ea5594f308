"""How a model scored on each held-out fold of its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.problem import Array
from svmdsl.results.metrics import Scores

FAILED = "failed"
"""The status of a fold that gave no score for a reason other than its solve's status."""
UNFINISHED = "unfinished"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a fit gave for rows that it had not seen. Labels and predictions are codes."""

    rows: Array
    """The rows' numbers in their file, from 1."""
    truth: Array | None
    predicted: Array
    decisions: Array
    probabilities: Array | None

    def take(self, k: int) -> HeldOut:
        """Keep only the row at this position."""
        return replace(self, **{n: e[k : k + 1] for n, e in vars(self).items() if e is not None})

    @staticmethod
    def joined(parts: Sequence[HeldOut]) -> HeldOut:
        """Put the parts' rows end to end."""
        names = [name for name, each in vars(parts[0]).items() if each is not None]
        return replace(parts[0], **{n: np.concatenate([vars(e)[n] for e in parts]) for n in names})


@dataclass(frozen=True)
class Fold:
    """How a fit to the other folds did on this one. There are scores only if it was solved."""

    status: str | None
    scores: Scores | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    """The warnings about the fold's own fit, and not those about the data."""
    params: Mapping[str, float] | None = None
    """The parameters that were tuned on the fold's training rows."""
    held_out: HeldOut | None = field(default=None, compare=False, repr=False)
    refitted: bool = True
    """False if the fit to all the rows was known to be this fold's fit too."""


@dataclass(frozen=True)
class Spread:
    """A score's mean and standard deviation over the folds."""

    mean: float
    std: float | None
    """The standard deviation over the folds, as `numpy.std` gives it. A pooled score has none."""


@dataclass(frozen=True)
class Validation:
    """A cross-validation. A score is None unless every fold has it, so no failure is hidden."""

    folds: tuple[Fold, ...]
    is_pooled: bool = False
    """Whether each fold holds one row, so that a score is that of all their rows together."""
    pooled: Scores | None = None
    warnings: tuple[str, ...] = ()
    """Why any pooled score has no value."""

    @property
    def failed(self) -> tuple[int, ...]:
        """The folds with no scores, from 1."""
        return tuple(k for k, fold in enumerate(self.folds, 1) if fold.scores is None)

    @property
    def accuracy(self) -> Spread | None:
        return self.spread("accuracy")

    @property
    def rmse(self) -> Spread | None:
        return self.spread("rmse")

    @property
    def r2(self) -> Spread | None:
        return self.spread("r2")

    @property
    def outlier_share(self) -> Spread | None:
        return self.spread("outlier_share")

    @property
    def metrics(self) -> dict[str, Spread | None]:
        """The spread of each metric that the folds have by name."""
        found = [each.metrics if each else {} for each in self._scores]
        names = dict.fromkeys(name for each in found for name in each)
        return {name: self._spread([each.get(name) for each in found]) for name in names}

    def spread(self, metric: str) -> Spread | None:
        return self._spread([getattr(each, metric, None) for each in self._scores])

    @property
    def _scores(self) -> list[Scores | None]:
        return [self.pooled] if self.is_pooled else [fold.scores for fold in self.folds]

    def _spread(self, values: list[float | None]) -> Spread | None:
        if None in values:
            return None
        numbers = np.array(values, dtype=float)
        return Spread(float(numbers.mean()), None if self.is_pooled else float(numbers.std()))
