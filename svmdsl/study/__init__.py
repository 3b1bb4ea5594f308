"""Models, parameter values and solvers on the same data, side by side."""

from svmdsl.study.comparison import Comparison
from svmdsl.study.runner import Interrupted, compare
from svmdsl.study.runs import Run
from svmdsl.study.study import Study

__all__ = ["Comparison", "Interrupted", "Run", "Study", "compare"]
