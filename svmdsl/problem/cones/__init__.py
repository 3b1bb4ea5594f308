"""The kinds of cone. A new kind also needs a `Feature`, for solvers to declare."""

from svmdsl.problem.cones.base import Cone
from svmdsl.problem.cones.choice import CHOICE
from svmdsl.problem.cones.p_norm import SECOND_ORDER, PNorm
from svmdsl.problem.cones.perspective import EXPONENTIAL, SOFTPLUS, Power
from svmdsl.problem.cones.semidefinite import SEMIDEFINITE

__all__ = ["EXPONENTIAL", "SECOND_ORDER", "SEMIDEFINITE", "SOFTPLUS"]
__all__ += ["CHOICE", "Cone", "PNorm", "Power"]
