"""The normal form: a model as sums of indexed monomials, however it is spelt. It needs no data."""

from svmdsl.normal.margins import divided_by_margin
from svmdsl.normal.pieces import as_array
from svmdsl.normal.problem import expanded
from svmdsl.normal.squares import in_squares

__all__ = ["as_array", "divided_by_margin", "expanded", "in_squares"]
