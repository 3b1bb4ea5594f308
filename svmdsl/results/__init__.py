"""`Result`: values by name, and the fitted function."""

from svmdsl.results.assembly import interpret
from svmdsl.results.conflict import Overlap
from svmdsl.results.fit import Fit
from svmdsl.results.function import FittedFunction
from svmdsl.results.result import Result
from svmdsl.results.scores import Scores

__all__ = ["Fit", "FittedFunction", "Overlap", "Result", "Scores", "interpret"]
