"""The kinds of cone, one in each file. A new kind also needs a `Feature`, for solvers to
declare."""

from svmdsl.problem.cones.base import Cone
from svmdsl.problem.cones.choice import CHOICE
from svmdsl.problem.cones.exponential import EXPONENTIAL
from svmdsl.problem.cones.p_norm import PNorm
from svmdsl.problem.cones.power import Power
from svmdsl.problem.cones.second_order import SECOND_ORDER
from svmdsl.problem.cones.semidefinite import SEMIDEFINITE
from svmdsl.problem.cones.softplus import SOFTPLUS

__all__ = ["EXPONENTIAL", "SECOND_ORDER", "SEMIDEFINITE", "SOFTPLUS"]
__all__ += ["CHOICE", "Cone", "PNorm", "Power"]
