"""Plan the rewrites and the solvers, solve, certify, and try again."""

from svmdsl.solving.isolation import solve
from svmdsl.solving.plan import Plan, Route, plan
from svmdsl.solving.solve import Outcome

__all__ = ["Outcome", "Plan", "Route", "plan", "solve"]
