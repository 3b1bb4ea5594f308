"""`Solution`: values by name, and the fitted function."""

from svmdsl.results.assembly import interpret
from svmdsl.results.conflict import Overlap
from svmdsl.results.fit import Fit
from svmdsl.results.function import FittedFunction
from svmdsl.results.scores import Scores
from svmdsl.results.solution import Solution
from svmdsl.results.validation import Fold, Spread, Validation

__all__ = [
    "Fit",
    "FittedFunction",
    "Fold",
    "Overlap",
    "Scores",
    "Solution",
    "Spread",
    "Validation",
    "interpret",
]
