"""The convex functions that a risk adds up. Each serves as a loss or as a penalty."""

from svmdsl.risk.losses.base import Curvature, Loss, Step
from svmdsl.risk.losses.composed import Composed
from svmdsl.risk.losses.hinge import Hinge
from svmdsl.risk.losses.largest import Largest
from svmdsl.risk.losses.norm import Norm
from svmdsl.risk.losses.smooth import Smooth, SmoothGroups

__all__ = [
    "Composed",
    "Curvature",
    "Hinge",
    "Largest",
    "Loss",
    "Norm",
    "Smooth",
    "SmoothGroups",
    "Step",
]
