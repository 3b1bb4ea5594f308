"""Plan the rewrites and the solvers, solve, certify, and try again."""

from svmdsl.solving.plan import Plan, Route, plan
from svmdsl.solving.solve import Outcome, solve

__all__ = ["Outcome", "Plan", "Route", "plan", "solve"]
