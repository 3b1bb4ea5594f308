"""The natural logarithm."""

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts, cones, ones


class Log(Atom):
    """`log(e)`, element by element. Its helper stands for `-log(e)`."""

    name, usage = "log", "log(e)"
    meaning = "The natural logarithm, element by element."
    curvature, monotonicity, is_smooth = "concave", ("increasing",), True
    domain = "implied"
    conjugate = Conjugate("slope", upper=0, cost="-1 - log(-u)", perspective="c * log(c / -u) - c")
    ufunc, symbol, undefined = "log", r"\log", "log needs a value above 0"

    def slopes(self, e: Array) -> tuple[Array, Array]:
        return -1 / e, 1 / e**2

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Hold u >= -log(e), which is the cone e >= exp(-u)."""
        ((e, owners),) = parts
        graph.cones(e, [(-graph.u, owners), ones(e)], cones.EXPONENTIAL)


ATOM = LOG = Log()
