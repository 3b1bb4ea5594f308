"""The estimators' errors, which are also the ValueError that scikit-learn's users catch."""

from __future__ import annotations

from svmdsl.errors import SvmError
from svmdsl.results import Result


class EstimatorError(SvmError, ValueError):
    """A model, parameter or array that the estimator cannot take."""


class FitError(EstimatorError):
    """The solve was infeasible, unbounded or unsolved. `result` holds the evidence."""

    result: Result
