"""Several solutions on the same data, and how they relate to each other."""

from svmdsl.comparing.runs import Baseline, Run
from svmdsl.comparing.study import Study

__all__ = ["Baseline", "Run", "Study"]
