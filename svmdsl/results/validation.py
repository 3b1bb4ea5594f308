"""How a model scored on each held-out fold of its data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from svmdsl.results.metrics import Scores

FAILED = "failed"
"""The status of a fold that gave no score for a reason other than its solve's status."""
UNFINISHED = "unfinished"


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


@dataclass(frozen=True)
class Spread:
    """A score's mean and standard deviation over the folds."""

    mean: float
    std: float
    """The standard deviation over the folds, as `numpy.std` gives it."""


@dataclass(frozen=True)
class Validation:
    """A cross-validation. A score is None unless every fold has it, so no failure is hidden."""

    folds: tuple[Fold, ...]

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
        found = [fold.scores.metrics if fold.scores else {} for fold in self.folds]
        names = dict.fromkeys(name for each in found for name in each)
        return {name: _spread([each.get(name) for each in found]) for name in names}

    def spread(self, metric: str) -> Spread | None:
        return _spread([getattr(fold.scores, metric, None) for fold in self.folds])


def _spread(values: list[float | None]) -> Spread | None:
    if None in values:
        return None
    numbers = np.array(values, dtype=float)
    return Spread(float(numbers.mean()), float(numbers.std()))
