"""Exact reformulations, one a file, each with its way back."""

from svmdsl.rewrites.centre import centre
from svmdsl.rewrites.centre_rows import centre_rows
from svmdsl.rewrites.conic import conic
from svmdsl.rewrites.endless_margin import endless_margin
from svmdsl.rewrites.lift import lift
from svmdsl.rewrites.merge import merge
from svmdsl.rewrites.relax import relax
from svmdsl.rewrites.scale import scale
from svmdsl.rewrites.square import square
from svmdsl.rewrites.step import Rewrite, Step
from svmdsl.rewrites.strict import strict
from svmdsl.rewrites.substitute import substitute
from svmdsl.rewrites.unit_norm import unit_norm

__all__ = [
    "Rewrite",
    "Step",
    "centre",
    "centre_rows",
    "conic",
    "endless_margin",
    "lift",
    "merge",
    "relax",
    "scale",
    "square",
    "strict",
    "substitute",
    "unit_norm",
]
