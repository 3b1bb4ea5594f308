"""`norm(e, p)` for 1 < p < inf, other than 2."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from svmdsl.atoms import signs
from svmdsl.atoms.atom import Atom, Conjugate, fraction
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts
from svmdsl.atoms.max import MAX
from svmdsl.atoms.signs import Possible

ANY_NORM = Conjugate("slope", dual_norm="norm(u, 1 / (1 - 1 / p) if p > 1 else inf)")
"""That of a norm whose order p is not written as a number."""


@dataclass(frozen=True)
class PNorm(Atom):
    p: float

    name, written, reduces = "pnorm", "a norm", True
    curvature, monotonicity = "convex", ("with size",)

    def __post_init__(self) -> None:
        order = fraction(self.p / (self.p - 1))
        object.__setattr__(self, "conjugate", Conjugate("slope", dual_norm=f"norm(u, {order})"))

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.raised(arguments[0], 2)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        """In units of the largest entry, so that no power overflows."""
        import numpy as np

        ((e, owners),) = parts
        unit = np.maximum(MAX.helper_value([(abs(e), owners)], size), np.finfo(float).tiny)
        return unit * np.bincount(owners, (abs(e) / unit[owners]) ** self.p, size) ** (1 / self.p)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        from svmdsl.problem import cones

        graph.cones(graph.u, parts, cones.PNorm(self.p))
