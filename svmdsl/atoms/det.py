"""The determinant of a known matrix."""

from dataclasses import dataclass

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, V, np
from svmdsl.errors import SvmError


@dataclass(unsafe_hash=True)
class Determinant(Atom):
    """`det(A)`. An unknown A is taken only inside a `log`, which is the atom `log_det`."""

    is_log: bool = False
    """Whether the value is the determinant's logarithm, which is found with no overflow."""

    name, usage, symbol = "det", "det(A) or log(det(A))", r"\det"
    meaning = "The determinant of a known matrix. log(det(A)) is concave on a semidefinite A."
    reduces, rank = True, 2
    monotonicity = ("increasing",)
    """The determinant rises with a semidefinite matrix. This lets the checker pass an unknown."""

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        if arguments[0].degree:
            fix = "write log(det(A)), which rises with det(A) and is concave"
            raise SvmError("the determinant of an unknown may stand only inside a log", help=fix)
        return builder.whole(self, *arguments)

    def value(self, *arguments: Array) -> Array:
        if not self.is_log:
            return np.linalg.det(*arguments)
        sign, size = np.linalg.slogdet(*arguments)
        if not np.all(sign > 0):
            raise SvmError("log needs a value above 0, and this determinant is not")
        return size


ATOM = Determinant()
