"""`Result`: values by name, the predictor and its metrics; and saved fits."""

from svmdsl.results.applying import Predictions
from svmdsl.results.conflict import Overlap
from svmdsl.results.fit import Fit
from svmdsl.results.metrics import Scores
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result
from svmdsl.results.validation import Fold, Spread, Validation

__all__ = [
    "Fit",
    "Fold",
    "Overlap",
    "Predictions",
    "Predictor",
    "Result",
    "Scores",
    "Spread",
    "Validation",
]
