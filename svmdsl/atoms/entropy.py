"""`e * log(e)`, and with a second argument `e * log(e / f)`. Both are 0 at e = 0."""

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts, cones, np, ones
from svmdsl.atoms.log import Log
from svmdsl.errors import SvmError


class Entropy(Atom):
    """The negative entropy of e, or its entropy relative to f."""

    name, written, arity = "entropy", "e * log(e)", (1, 2)
    curvature, monotonicity, is_smooth = "convex", (None, "decreasing"), True
    domain = "implied"
    conjugate = Conjugate("slope", cost="exp(u - 1)")
    undefined = Log.undefined

    def value(self, *arguments: Array) -> Array:
        e, f = *arguments[:1], arguments[1] if arguments[1:] else 1.0
        return e * np.log(np.where(e == 0, 1.0, e) / np.where(e == 0, 1.0, f))

    def derivatives(self, parts: Numbers, size: int) -> tuple[Array, Array, Array | None]:
        e = parts[0][0]
        return np.log(e / parts[1][0] if parts[1:] else e) + 1, 1 / e, None

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Hold u >= e·log(e / f), which is the cone f >= e·exp(-u / e)."""
        f, owners = parts[1] if parts[1:] else ones(graph.u)
        if (f.constant[f.term_counts() == 0] < 0).any():
            raise SvmError("in e * log(e / f), f must not be negative")
        graph.cones(f, [(-graph.u, owners), parts[0]], cones.EXPONENTIAL)


ATOM = Entropy()
