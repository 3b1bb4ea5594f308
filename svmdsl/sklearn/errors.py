"""The estimators' errors, which are also the ValueError that scikit-learn's users catch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from svmdsl.errors import SvmError
from svmdsl.results import Result
from svmdsl.wording import in_python


class EstimatorError(SvmError, ValueError):
    """A model, parameter or array that the estimator cannot take."""


class FitError(EstimatorError):
    """The solve was infeasible, unbounded or unsolved. `result` holds the evidence."""

    result: Result


@contextmanager
def estimator_errors() -> Iterator[None]:
    """Any stage's error becomes one of these, and its advice names keywords and not flags."""
    try:
        with in_python():
            yield
    except EstimatorError:
        raise
    except SvmError as error:
        raise EstimatorError(*error.args) from None
