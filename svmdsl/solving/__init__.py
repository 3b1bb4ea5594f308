"""Choose rewrites and a backend, solve, check, and try again."""

from svmdsl.solving.solve import Outcome, solve

__all__ = ["Outcome", "solve"]
