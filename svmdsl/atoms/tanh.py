"""The hyperbolic tangent."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array


class Tanh(Atom):
    """`tanh(e)`, which rises but is neither convex nor concave."""

    name, usage = "tanh", "tanh(e)"
    meaning = "The hyperbolic tangent, element by element."
    ufunc, symbol = "tanh", r"\tanh"
    monotonicity, value_sign = ("increasing",), "of argument"

    def slopes(self, e: Array) -> tuple[Array, Array]:
        value = self.value(e)
        return 1 - value**2, 2 * value * (value**2 - 1)


ATOM = TANH = Tanh()
