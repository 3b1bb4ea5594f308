"""Several runs on the same data, side by side."""

from svmdsl.study.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
