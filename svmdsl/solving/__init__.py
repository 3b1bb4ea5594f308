"""Choose rewrites and a backend, solve, certify, and try again."""

from svmdsl.solving.solve import Outcome, first_route, solve

__all__ = ["Outcome", "first_route", "solve"]
