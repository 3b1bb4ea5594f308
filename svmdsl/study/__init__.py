"""Models, parameter values and solvers on the same data, side by side."""

from svmdsl.study.comparison import Comparison
from svmdsl.study.conduct import Interrupted, compare

__all__ = ["Comparison", "Interrupted", "compare"]
