"""The estimators' errors, which are also the ValueError that scikit-learn's users catch."""

from collections.abc import Iterator
from contextlib import contextmanager

from svmdsl.errors import SvmError
from svmdsl.fitting.pairs import title
from svmdsl.results import Result
from svmdsl.wording import in_python


class EstimatorError(SvmError, ValueError):
    """A model, parameter or array that the estimator cannot take."""


class FitError(EstimatorError):
    """The solve was infeasible, unbounded or unsolved. `result` holds the evidence."""

    result: Result


def check_fitted(result: Result) -> None:
    """Raise an error unless the result can predict."""
    if not result.solved:
        failed = next((p for p in result.pairs or () if p.status == result.status), None)
        where, result = (f"on {title(failed.data)}", failed) if failed else ("on this data", result)
        message = f"{result.model} is {result.status} {where}, so nothing was fitted"
        error = FitError(message, help=result.reason)
        error.result = result
        raise error
    result.fitted()


@contextmanager
def estimator_errors() -> Iterator[None]:
    """Make any stage's error an `EstimatorError`, whose advice names keywords and not flags."""
    try:
        with in_python():
            yield
    except EstimatorError:
        raise
    except SvmError as error:
        raise EstimatorError(*error.args) from None
