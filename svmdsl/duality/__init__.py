"""The Lagrangian dual of a model, derived from its text alone, as another model."""

from svmdsl.duality.derivation import Derivation, derivation
from svmdsl.duality.writing import dual

__all__ = ["Derivation", "derivation", "dual"]
