"""The square root: a norm if its argument is a sum of squares, and otherwise concave."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.norm import NORM
from svmdsl.atoms.real_power import RealPower
from svmdsl.atoms.typeset import POWER, Typeset
from svmdsl.errors import SvmError


class Sqrt(Atom):
    """`sqrt(e)`, which builds a norm or a power of 1/2."""

    name, usage = "sqrt", "sqrt(e)"
    meaning = "The square root, element by element."
    curvature, value_sign, square_is = "concave", "of size", "argument"
    ufunc, undefined = "sqrt", "sqrt needs a value of at least 0"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        (value,) = arguments
        if value.degree < 2:
            return builder.each(_ROOT if value.degree else self, value)
        try:
            return builder.root(NORM, value)
        except SvmError as not_a_norm:
            try:
                return builder.each(_ROOT, value)
            except SvmError:
                raise not_a_norm from None

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        return Typeset(rf"\sqrt{{{arguments[0].text}}}", POWER)


class SquaredRoot(Atom):
    """`sqrt(e)^2`, which is e, held at or above 0."""

    name, curvature = "squared_root", "affine"

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.not_negative(*arguments)


ATOM = SQRT = Sqrt()
SQUARED_ROOT = SquaredRoot()
_ROOT = RealPower(0.5)
