"""The largest entry of one array, or the largest of several element by element."""

from functools import reduce

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts, np
from svmdsl.atoms.signs import Possible


class Max(Atom):
    """`max`, as a reduction of one array or element by element of several."""

    name, usage = "max", "max(t), max(e, f) or max(e for i in n)"
    meaning = "The largest entry of one array, or the largest of several element by element."
    arity = (1, None)
    reduces = takes_loops = needs_entries = True
    curvature, monotonicity = "convex", ("increasing",)
    conjugate = Conjugate("share", lower=0, sums_to_one=True)
    ufunc, symbol = "maximum", r"\max"
    is_piecewise_linear = takes_quadratics = True

    def sign(self, arguments: list[Possible]) -> Possible:
        return reduce(lambda a, b: frozenset(max(x, y) for x in a for y in b), arguments)

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        return entries.max(-1)

    def helper_value(self, parts: Numbers, size: int) -> Array:
        largest = np.full(size, -np.inf)
        for numbers, owners in parts:
            np.maximum.at(largest, owners, numbers)
        return largest

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        return self.helper_value(floors, size)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        for part, owners in parts:
            if part.degree:  # the known parts are the variable's lower bound
                graph.above(part, owners)


ATOM = MAX = Max()
HINGE = Conjugate("hinge", 0, 1)
"""The conjugate of `max(0, e)`."""
