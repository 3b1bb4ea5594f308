"""The kinds of cone, one a file. A new one also needs a `Feature`, for solvers to declare."""

from svmdsl.problem.cones.base import Cone
from svmdsl.problem.cones.second_order import SECOND_ORDER

__all__ = ["SECOND_ORDER", "Cone"]
