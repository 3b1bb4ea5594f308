"""The rows of a comparison."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from svmdsl.data import Dataset
from svmdsl.results import Result, Scores, Validation


@dataclass(frozen=True, eq=False)
class Run:
    """One model, with one value of each parameter, on one solver."""

    name: str
    """The model's name, then the swept values, then the solver if there are several."""
    solution: Result
    solver: str
    """As it was asked for. The solution names the solver that answered."""
    swept: Mapping[str, float]
    """Its values of the parameters that were given several."""
    predict_seconds: float | None = None
    """For the test rows if there are any, and otherwise for the training rows."""

    @property
    def stem(self) -> str:
        """Its name without the solver."""
        return self.name.removesuffix(f" on {self.solver}")

    @property
    def status(self) -> str:
        return "refused" if self.solution.refused else self.solution.status


@dataclass(frozen=True, eq=False)
class Baseline:
    """A predictor from scikit-learn, fitted and scored on the rows and folds of the models."""

    name: str
    params: Mapping[str, float]
    data: Dataset
    train: Scores | None = None
    test: Scores | None = None
    cv: Validation | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    reason: str | None = None
    """Why it has no scores."""
