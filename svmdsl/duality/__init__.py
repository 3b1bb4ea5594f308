"""The Lagrangian dual of a model, derived from its text alone, as another model."""

from svmdsl.duality.writing import dual

__all__ = ["dual"]
