"""Exact reformulations, one a file, each with its way back."""

from svmdsl.rewrites.square import square
from svmdsl.rewrites.step import Rewrite, Step
from svmdsl.rewrites.strict import strict
from svmdsl.rewrites.unit_norm import unit_norm

__all__ = ["Rewrite", "Step", "square", "strict", "unit_norm"]
