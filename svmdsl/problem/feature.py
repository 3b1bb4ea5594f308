"""What a solver must be able to do to take a problem."""

from enum import Enum


class Feature(Enum):
    """Something that a problem may have beyond a linear programme. Each value is its name in a
    message."""

    QUADRATIC = "a quadratic objective"
    CONES = "a norm or a quadratic constraint"
    EXPONENTIAL = "an exponential or a logarithm"
    POWER = "a power or a p-norm"
    SEMIDEFINITE = "a semidefinite matrix"
    INTEGERS = "integer variables"
    CHOICES = "min, max or abs the non-convex way"
    NONCONVEX = "a non-convex expression"


SEARCHED = frozenset({Feature.INTEGERS, Feature.CHOICES, Feature.NONCONVEX})
"""The features that need a search by branch and bound."""
