"""The logarithm of a weight in a sum of exponentials, where a weight of 0 gives -inf."""

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Builder, V, np
from svmdsl.errors import SvmError


class NotAWeight(SvmError):
    """The sum is not one of positive terms, so it must be worked out as it was written."""


class LogWeight(Atom):
    """The logarithm of a known weight, which raises `NotAWeight` for a negative or unknown one."""

    name = "log_weight"

    def value(self, *arguments: Array) -> Array:
        if np.any(arguments[0] < 0):
            raise NotAWeight("a weight in this sum of exponentials is negative")
        with np.errstate(divide="ignore"):
            return np.log(arguments[0])

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        if arguments[0].degree:
            raise NotAWeight("a weight in this sum of exponentials is not known")
        return builder.each(self, *arguments)


ATOM = LogWeight()
