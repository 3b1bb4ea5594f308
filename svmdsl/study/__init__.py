"""Several runs on the same data, side by side."""

from svmdsl.study.comparison import Comparison, compare
from svmdsl.study.plan import Refused

__all__ = ["Comparison", "Refused", "compare"]
