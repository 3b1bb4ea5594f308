"""Quadratics, as the atoms that no model calls by name."""

from svmdsl.atoms.atom import Atom, Conjugate
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V
from svmdsl.atoms.norm import NORM


class Quadratic(Atom):
    """A convex quadratic inside a function whose cone takes only affine arguments."""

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


class Square(Atom):
    """`e^2`, which is built as a product and so needs no helper."""

    name, written, ufunc = "square", "e^2", "square"
    is_smooth = has_exact_form = True
    curvature, monotonicity, value_sign = "convex", ("with size",), "of size"
    conjugate = Conjugate("slope", cost="u^2 / 4")

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        base = builder.affine(*arguments)
        return builder.product(base, base)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        return 2 * e, 2 * e**0


class Product(Atom):
    """The product of two unknowns, such as a term of the quadratic form `x @ Q @ x`."""

    name, written, arity, ufunc = "product", "e * f", (2, 2), "multiply"
    has_exact_form = takes_quadratics = True

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.product(*arguments)


class Root(Atom):
    """The root of a sum of squares and products, which rounding may take just below 0."""

    name, written = "root", "sqrt(e)"
    curvature, monotonicity, value_sign = "convex", ("increasing",), "not negative"
    has_exact_form = takes_quadratics = True

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        (squares,) = arguments
        return builder.root(NORM, squares) if squares.degree else builder.each(self, squares)

    def value(self, *arguments: Array) -> Array:
        return arguments[0].clip(min=0) ** 0.5


QUADRATIC, SQUARE, PRODUCT, ROOT = Quadratic(), Square(), Product(), Root()
