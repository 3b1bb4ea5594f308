"""The inverse of a known matrix."""

from contextlib import suppress

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, V, np
from svmdsl.atoms.typeset import POWER, SUBSCRIPT, Typeset
from svmdsl.errors import SvmError

SINGULAR = 1e13
"""A matrix counts as singular if its determinant moves by this many times any relative change in
the entries of one row. The measure does not depend on the units of the rows or the columns."""


class Inverse(Atom):
    """`inv(A)`, which takes only a known matrix."""

    name, usage, rank = "inv", "inv(A)", 2
    meaning = "The inverse of a known square matrix."

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        return builder.whole(self, *arguments)

    def value(self, *arguments: Array) -> Array:
        (matrices,) = arguments
        with suppress(np.linalg.LinAlgError):
            inverses = np.linalg.inv(matrices)
            if np.all(abs(matrices * inverses.mT).sum(axis=-1) < SINGULAR):
                is_symmetric = np.allclose(matrices, matrices.mT, rtol=1 / SINGULAR, atol=0)
                return (inverses + inverses.mT) / 2 if is_symmetric else inverses
        fix = "add a multiple of the identity, as in inv(S + 0.001 * I)"
        raise SvmError("this matrix is singular, so it has no inverse", help=fix)

    def latex(self, arguments: list[Typeset], rank: int) -> Typeset:
        return Typeset(arguments[0].within(SUBSCRIPT).text + "^{-1}", POWER)


ATOM = Inverse()
