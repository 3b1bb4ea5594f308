"""A convex quadratic inside a function whose cone takes only affine arguments."""

from __future__ import annotations

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts


class Quadratic(Atom):
    name, written = "quadratic", "a quadratic such as e^2"
    curvature, monotonicity = "convex", ("increasing",)
    takes_quadratics = True

    def value(self, *arguments: Array) -> Array:
        return arguments[0]

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        return floors[0][0] if floors else super().helper_floor(floors, size)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        return e**0, 0 * e

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        graph.above(*parts[0])


QUADRATIC = Quadratic()
