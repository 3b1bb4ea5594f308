"""The k-th largest entry of a known vector."""

from svmdsl.atoms.builders import Array
from svmdsl.atoms.smallest import Smallest


class Largest(Smallest):
    """`largest(v, k)`, which is `-smallest(-v, k)`."""

    name, usage = "largest", "largest(v, k)"
    meaning = "The k-th largest entry of a known vector."

    def value(self, *arguments: Array) -> Array:
        vectors, k = arguments
        return -super().value(-vectors, k)


ATOM = Largest()
