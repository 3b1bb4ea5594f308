"""Scikit-learn's scorers, on predictions that are already made. Importing this is slow."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from svmdsl.errors import SvmError
from svmdsl.problem import Array

NAMES = tuple(get_scorer_names())


@dataclass(eq=False, repr=False)
class Answers(ClassifierMixin, BaseEstimator):
    """An estimator that gives a scorer these predictions, for any rows. Classes count from 0."""

    predicted: Array
    decisions: Array | None = None
    probabilities: Array | None = None
    classes: int = 2

    def __post_init__(self) -> None:
        self.classes_ = np.arange(self.classes)

    def predict(self, _: Any) -> Array:
        return self.predicted

    def decision_function(self, _: Any) -> Array | None:
        return self.decisions

    def predict_proba(self, _: Any) -> Array:
        if self.probabilities is None:
            raise SvmError("the fit has no probabilities")
        return self.probabilities

    def value(self, name: str, truth: Array, weights: Array | None) -> float:
        """Apply the scorer of this name. Raise an error if that gives no finite value."""
        with warnings.catch_warnings(record=True, action="always") as told:
            try:
                value = float(get_scorer(name)(self, None, truth, sample_weight=weights))
            except (ValueError, IndexError) as error:
                raise SvmError(_first_sentence(error)) from None
        if not math.isfinite(value):
            raise SvmError(_first_sentence(told[0].message) if told else f"it comes to {value}")
        return value


def _first_sentence(message: Exception | str) -> str:
    return str(message).split(". ")[0].removesuffix(".")
