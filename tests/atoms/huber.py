"""Huber's loss: `e^2 / 2` up to `abs(e) = 1`, and linear beyond."""

from svmdsl.atoms.atom import Atom, Conjugate


class Huber(Atom):
    name, usage = "example_huber", "example_huber(e)"
    curvature, monotonicity, value_sign = "convex", ("with size",), "not negative"
    conjugate = Conjugate("slope", -1, 1, cost="u^2 / 2")
    symbol = r"\operatorname{H}"

    def value(self, e):
        clipped = abs(e).clip(max=1)
        return clipped * (abs(e) - clipped / 2)

    def epigraph(self, graph, parts):
        """It is the least `s^2 / 2 + abs(e - s)`, and `r >= s^2 / 2` is a cone."""
        ((e, owners),) = parts
        s, r = graph.variable(), graph.variable()
        graph.cones(r + 0.5, [(s, owners), (r + -0.5, owners)])
        graph.above(r + e - s, owners)
        graph.above(r - e + s, owners)


ATOM = Huber()
