"""The absolute value, which is `max(e, -e)`."""

from typing import Literal

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Epigraph, Parts
from svmdsl.atoms.typeset import Typeset, bars


class Abs(Atom):
    """`abs(e)`, element by element."""

    name, usage = "abs", "abs(e)"
    meaning = "The absolute value, element by element."
    curvature, monotonicity = "convex", ("with size",)
    value_sign = "of size"
    square_is: Literal["argument", "squares"] | None = "squares"
    conjugate = Conjugate("slope", -1, 1)
    ufunc, helper = "abs", "max"
    is_piecewise_linear = takes_quadratics = True

    def pieces(self, parts: Parts) -> Parts:
        ((part, owners),) = parts
        return [(part, owners), (-part, owners)]

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        ((part, owners),) = parts
        for side in (part, -part):
            # The row u >= -e² says nothing, and would be taken for a non-convex one.
            if not (side.products and (graph.floor(-side) >= 0).all()):
                graph.above(side, owners)

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        return Typeset(bars(arguments[0].text, "vert"))


ATOM = ABS = Abs()
