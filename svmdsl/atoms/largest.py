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

    def reduced_for_export(self, entries: Array, *settings: Array) -> Array:
        return -super().reduced_for_export(-entries, *settings)


ATOM = Largest()
