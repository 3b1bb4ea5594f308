"""`e / f`. An unknown f may divide a known value, or a sum of squares."""

from svmdsl.atoms.atom import Argument, Atom
from svmdsl.atoms.builders import Array, Builder, Epigraph, Numbers, Parts, V, np
from svmdsl.atoms.real_power import RealPower
from svmdsl.errors import Span, SvmError

_RATIOS = "an unknown may divide a known value, or a square as in norm(e)^2 / u"


class Reciprocal(RealPower):
    """`1 / e`, for an unknown e that cannot be negative."""

    name = "reciprocal"

    def __init__(self) -> None:
        super().__init__(-1.0)
        self.written, self.value_sign = "1 / e", "positive"


class QuadraticOverLinear(Atom):
    """`norm(e)^2 / u`."""

    name, written, arity = "quadratic_over_linear", "e^2 / u", (2, 2)
    curvature, monotonicity = "convex", ("with size", "decreasing")
    domain, value_sign = "declared", "not negative"

    def value(self, *arguments: Array) -> Array:
        e, below = arguments
        return e**2 / (below + (e == 0) * (below == 0))

    def helper_value(self, parts: Numbers, size: int) -> Array:
        (e, owners), (below, _) = parts
        squares = np.bincount(owners, e**2, size)
        return squares / np.where(squares == 0, 1.0, below)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Hold u·f >= ‖e‖², which is the cone u + f >= ‖(2e, u - f)‖."""
        (e, owners), (f, each) = parts
        graph.cones(graph.u + f, [(e.scaled(2), owners), (graph.u - f, each)])


class Ratio(Atom):
    """Any other `e / f` of two unknowns, which only a local solve takes."""

    name, written, arity, ufunc = "ratio", "e / f", (2, 2), "divide"


class Divide(Atom):
    """The operator `/`, which builds the atom that suits the degrees of its two sides."""

    name, arity, curvature = "/", (2, 2), "convex"
    ufunc, undefined = "divide", "division by zero"

    def degree(self, arguments: list[Argument], span: Span) -> int:
        above, below = arguments
        return 1 if below.degree else above.degree

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        above, below = arguments
        if not below.degree:
            return builder.quotient(above, below)
        if not above.degree:
            return builder.product(above, builder.each(RECIPROCAL, below))
        if above.degree == 1:
            fix = f"if the divisor is positive, multiply through by it; {_RATIOS}"
            message = "cannot divide an unknown by an unknown: it cannot be shown to be convex"
            raise SvmError(message, help=fix)
        return builder.of_squares(QUADRATIC_OVER_LINEAR, above, below)


ATOM = DIVIDE = Divide()
RATIO, RECIPROCAL = Ratio(), Reciprocal()
QUADRATIC_OVER_LINEAR = QuadraticOverLinear()
