"""A two-class model on more classes: a fit for each pair, and a vote, as SVC does it."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.multiclass import OneVsOneClassifier

from svmdsl.problem import Array
from svmdsl.sklearn.job import Job


class Pair(ClassifierMixin, BaseEstimator):
    """The fit to two classes, which the meta-estimator calls 0 and 1."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def fit(self, X: Any, y: Array, rows: Array) -> Self:
        self.result_ = self.job.solve(X, rows)
        return self

    def decision_function(self, X: Any) -> Array:
        return self.result_.decision_function(X)

    def predict(self, X: Any) -> Array:
        return (self.decision_function(X) >= 0).astype(int)


def fit_pairs(job: Job, X: Any) -> OneVsOneClassifier:
    """Each pair is told its rows, so that it can take its share of the job's further data."""
    with config_context(enable_metadata_routing=True):
        pair = Pair(job).set_fit_request(rows=True)
        return OneVsOneClassifier(pair).fit(X, job.y, rows=np.arange(len(job.y)))
