"""The exponential."""

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts, cones, ones


class Exp(Atom):
    """`exp(e)`, element by element."""

    name, usage = "exp", "exp(e)"
    meaning = "The exponential, element by element."
    curvature, monotonicity, is_smooth = "convex", ("increasing",), True
    conjugate = Conjugate("slope", lower=0, cost="u * log(u) - u", perspective="u * log(u / c) - u")
    ufunc, symbol, value_sign = "exp", r"\exp", "positive"

    def slopes(self, e: Array) -> tuple[Array, Array]:
        return (self.value(e),) * 2

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:

        graph.cones(graph.u, [*parts, ones(graph.u)], cones.EXPONENTIAL)


ATOM = Exp()
