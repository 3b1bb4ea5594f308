"""A model as sums of indexed monomials, in which its spellings are one. No data is needed."""

from svmdsl.normal.arrays import as_array
from svmdsl.normal.margins import divided_by_margin
from svmdsl.normal.problem import expanded
from svmdsl.normal.squares import in_squares

__all__ = ["as_array", "divided_by_margin", "expanded", "in_squares"]
