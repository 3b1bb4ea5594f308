"""`log(1 + exp(e))`, the logistic loss of -e."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms import signs
from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Parts, ones
from svmdsl.atoms.signs import Possible


class Softplus(Atom):
    name, written = "softplus", "log(1 + exp(e))"
    curvature, monotonicity, is_smooth = "convex", ("increasing",), True
    conjugate = Conjugate(
        "slope",
        0,
        1,
        cost="u * log(u) + (1 - u) * log(1 - u)",
        perspective="u * log(u / c) + (c - u) * log((c - u) / c)",
    )

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.POSITIVE

    def value(self, *arguments: Array) -> Array:
        import numpy as np

        (e,) = arguments
        return np.maximum(e, 0) + np.log1p(np.exp(-np.abs(e)))

    def slopes(self, e: Array) -> tuple[Array, Array]:
        import numpy as np

        small = np.exp(-np.abs(e))
        share = 1 / (1 + small)
        return np.where(e > 0, share, small * share), small * share**2

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        from svmdsl.problem.cones import SOFTPLUS

        graph.cones(graph.u, [*parts, ones(graph.u)], SOFTPLUS)


ATOM = Softplus()
