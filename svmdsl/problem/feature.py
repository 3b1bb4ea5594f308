"""What a solver must be able to do to take a problem."""

from enum import Enum


class Feature(Enum):
    """What a problem may have beyond a linear programme."""

    QUADRATIC = "a quadratic objective"
    CONES = "a norm or a quadratic constraint"
    INTEGERS = "integer variables"
    NONCONVEX = "a non-convex expression"
