"""`log(1 + exp(e))`, the logistic loss of -e."""

from collections.abc import Callable

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts, cones, np, ones

_COST = "u * log(u) + (1 - u) * log(1 - u)"
_PERSPECTIVE = "u * log(u / c) + (c - u) * log((c - u) / c)"


class Softplus(Atom):
    """`log(1 + exp(e))`, computed so that it cannot overflow."""

    name, written, value_sign = "softplus", "log(1 + exp(e))", "positive"
    curvature, monotonicity, is_smooth = "convex", ("increasing",), True
    conjugate = Conjugate("slope", 0, 1, cost=_COST, perspective=_PERSPECTIVE)

    def value(self, *arguments: Array) -> Array:
        (e,) = arguments
        small = _small(e)
        return np.add(np.log1p(small, out=small), np.maximum(e, 0), out=small)

    def for_export(self) -> Callable[..., Array]:
        return lambda e: np.logaddexp(0, e)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        small = _small(e)
        share = 1 / (1 + small)
        return np.maximum(small, e > 0) * share, small * share * share

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:

        graph.cones(graph.u, [*parts, ones(graph.u)], cones.SOFTPLUS)


def _small(e: Array) -> Array:
    """Compute `exp(-|e|)` with just one new array."""
    small = np.copysign(e, -1.0, out=np.empty(np.shape(e)))
    return np.exp(small, out=small)


ATOM = Softplus()
