"""`e / f`. Dividing by an unknown is multiplying by its reciprocal."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms import signs
from svmdsl.atoms.atom import (
    Argument,
    Atom,
)
from svmdsl.atoms.builders import Builder, Epigraph, Parts, V
from svmdsl.atoms.signs import Possible
from svmdsl.errors import Span, SvmError


class Reciprocal(Atom):
    """`1 / e`, for an unknown e that cannot be negative."""

    name = ufunc = "reciprocal"
    curvature, monotonicity = "convex", ("decreasing",)
    misuse = (
        "dividing by an unknown makes this model non-convex",
        "the model gains when this is large",
        "to make 1 / e large, minimize e",
    )

    def sign(self, arguments: Sequence[Possible]) -> Possible:
        return signs.POSITIVE

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        if arguments[0].degree > 1:
            message = "dividing by a quadratic expression is outside the models that solve"
            raise SvmError(message, help=self.misuse[2])
        return builder.each(self, *arguments)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """u·e >= 1 is the cone u + e >= ‖(2, u - e)‖."""
        ((e, owners),) = parts
        if (graph.floor(e) < 0).any():
            message = "dividing by an unknown is convex only where it cannot be negative"
            raise SvmError(message, help="declare it with a lower bound, as in var M >= 0")
        graph.cones(graph.u + e, [(e.scaled(0.0) + 2, owners), (graph.u - e, owners)])


class Divide(Atom):
    name, arity, curvature = "/", (2, 2), "convex"
    ufunc, undefined = "divide", "division by zero"

    def degree(self, arguments: Sequence[Argument], span: Span) -> int:
        above, below = arguments
        if above.degree and below.degree:
            fix = f"if {below.text} is positive, multiply through by it"
            raise SvmError("cannot divide an unknown by an unknown", span, help=fix)
        return above.degree or 1

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        above, below = arguments
        if below.degree:
            return builder.product(above, RECIPROCAL.build(builder, [below]))
        return builder.quotient(above, below)


ATOM = DIVIDE = Divide()
RECIPROCAL = Reciprocal()
