"""The rows of a study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from svmdsl.data import Dataset
from svmdsl.language.tree import Task
from svmdsl.results import Result, Scores, Validation


@dataclass(frozen=True, eq=False)
class Run:
    """One model, with one value of each parameter, on one solver."""

    name: str
    """Its stem, then its solver if there are several."""
    result: Result
    solver: str
    """As it was asked for. The result names the solver that answered."""
    swept: Mapping[str, float]
    """Its values of the parameters that were given several."""
    predict_seconds: float | None = None
    """For the test rows if there are any, and otherwise for the training rows."""

    @property
    def stem(self) -> str:
        return stem_of(self.result.model, self.swept)

    @property
    def status(self) -> str:
        return "refused" if self.result.refused else self.result.status

    @property
    def task(self) -> Task | None:
        return self.result.program.task

    @property
    def train(self) -> Scores | None:
        return self.result.fit.train if self.result.fit else None

    @property
    def test(self) -> Scores | None:
        return self.result.fit.test if self.result.fit else None

    @property
    def cv(self) -> Validation | None:
        return self.result.cv

    @property
    def fit_seconds(self) -> float | None:
        return sum(self.result.seconds.values()) or None


@dataclass(frozen=True, eq=False)
class Baseline:
    """A predictor from scikit-learn, fitted and scored on the rows and folds of the models."""

    name: str
    task: Task
    method: str
    """What it does, as the end of a sentence."""
    params: Mapping[str, float]
    data: Dataset
    notes: tuple[str, ...]
    """What was left out of the training data and the test data."""
    cv: Validation | None
    train: Scores | None = None
    test: Scores | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    reason: str | None = None
    """Why it has no scores."""
    status = "baseline"


Row: TypeAlias = Run | Baseline


def stem_of(model: str, swept: Mapping[str, float]) -> str:
    """The model's name, then the swept values, with digits enough to tell any two apart."""
    return " ".join([model, *(f"{name}={value + 0.0:.15g}" for name, value in swept.items())])
